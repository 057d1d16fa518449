"""git: revisions and paths share their places, and settings can name programs."""

import re
from dataclasses import replace

from effects.findings import LONGEST_TARGET
from effects.shell import files
from effects.shell.handlers.printing import lines_starting_with
from effects.shell.handlers.searching import check_sweep
from effects.shell.invocation import ROLES, Given, Invocation, handler, role
from effects.shell.words import NUMBER, Certainty, Field, Word, pattern, picked_from

MOST_PATHS = 20
_HARMLESS_SETTING = re.compile(
    r"(color|advice|column|i18n|grep|status|blame)\.[\w.]+|user\.(name|email)|init\.defaultbranch|gc\.auto|safe\.directory"
    r"|core\.(quotepath|abbrev|autocrlf|eol|safecrlf|filemode|ignorecase|longpaths|whitespace|preloadindex|untrackedcache)"
    r"|diff\.(renames|renamelimit|noprefix|mnemonicprefix|algorithm|context|colormoved|ignoresubmodules|relative)"
    r"|log\.(date|decorate|follow|abbrevcommit|mailmap)|(pull|rebase)\.(rebase|ff|autostash|autosquash)"
    r"|push\.(default|autosetupremote)|merge\.(ff|conflictstyle)|fetch\.prune|protocol\.version|http\.postbuffer"
    r"|branch\.(sort|.*\.(remote|merge|rebase))|tag\.sort"
)
_SWITCHED_OFF = re.compile(
    r"(core\.pager|pager\.[\w-]+)=(cat|false|)|(core|sequence)\.editor=(true|:)"
    r"|((commit|tag)\.gpgsign|core\.fsmonitor|log\.showsignature)=false"
)
_SECRET_SETTING = re.compile(r"credential|extraheader|token|pass(word)?$|^https?\b", re.IGNORECASE)
_EXCLUDED = re.compile(r":[!^]|:\([^)]*exclude")
_MAGIC = re.compile(r"^:(\([^)]*\)|/)")
_REMOTE_NAME = re.compile(r"\w[\w.-]*")
_LOOKS_LIKE_A_FILE = re.compile(
    r"^(\.|/|~|:)|[*?]|/$|\.(?!x$)[A-Za-z]\w*$"
    r"|(^|/)(\w*[a-z]file|README|LICENSE|CHANGELOG|src|lib|tests?|docs)$"
)
_SHOWS_CHANGES = re.compile(
    r"-[pucmUW]|--(patch|unified|cc|dd|binary|(word-|remerge-)?diff(?!-filter)|color-words|function)"
)
# Revisions such as $(git merge-base HEAD main)..HEAD. None holds a path: rev-parse would print it back.
_FOUND_BY_GIT = re.compile(r"(?:[\w./^~-]|\$\(git(?: (?:--?(?!show-top))?\w[\w/^~=-]*+)++\))++")
_REVISION = Word("the commits found", Certainty.NAME, 0, is_revision=True)
# These choose commits, and leave alone how each is printed.
_CHOOSES = set(
    """-# -n -i -S -G --max-count --skip --all --reverse
--max-parents --min-parents --branches --tags --remotes --not --topo-order --date-order --ancestry-path
--no-merges --merges --first-parent --author --grep --since
--until --after --before --follow --diff-filter --format --pretty --oneline""".split()
)
_STRATEGIES = {"ort", "recursive", "resolve", "octopus", "ours", "subtree"}
# For each command that can print bare file names: the options that make it do so, and those that keep it so.
_NAMES_ONLY = {
    "ls-files": "-z -c -d -m -o -i --cached --deleted --modified --others --ignored --exclude-standard",
    "grep": "-l -L -z -i -w -E -F -P -I -e --files-with-matches --name-only --cached --untracked",
    "diff": "-z --name-only --cached --staged --relative --diff-filter --no-renames",
}


def _is_harmless(key: str, value: str | None) -> bool:
    return bool(_HARMLESS_SETTING.fullmatch(key.lower()) or _SWITCHED_OFF.fullmatch(f"{key.lower()}={value}"))


@role("git_setting")
def setting(call: Invocation, word: Word) -> None:
    """KEY=VALUE, for this one command."""
    key, equals, value = word.text[: word.fixed].partition("=")
    if not ((equals or word.exact) and _is_harmless(key, value if word.exact and equals else None)):
        call.findings.add(
            "run", "Runs git with the setting {}, which may name a program", word.text, known=word.exact
        )


@role("git_key")
def key(call: Invocation, word: Word) -> None:
    if _SECRET_SETTING.search(word.text):
        call.findings.secret(f"The git setting {word.text} may hold secrets.")


@handler("git_config")
def config(call: Invocation) -> None:
    is_read = call.has("--get", "--get-all", "--get-regexp", "--get-urlmatch", "--unset", "--unset-all")
    if (
        len(call.operands) > 1
        and not is_read
        and not _is_harmless(call.operands[0].text, call.operands[1].code())
    ):
        call.findings.warn(f"The setting {call.operands[0].text} may make git run a program later.")


@role("git_strategy")
def strategy(call: Invocation, word: Word) -> None:
    """Any but git's own is a program."""
    if word.code() not in _STRATEGIES:
        ROLES["program"](call, word)


@role("git_origin")
def origin(call: Invocation, word: Word) -> None:
    """Where commits come from or go to. HELPER::ADDRESS runs that helper."""
    if re.match(r"\w+::", word.text):
        ROLES["program"](call, word)


@role("git_remote")
def remote(call: Invocation, word: Word) -> None:
    """Asking a remote that the repository already names is a read. Asking any other address is not."""
    origin(call, word)
    if not _REMOTE_NAME.fullmatch(word.code() or ""):
        call.findings.add("fetch", ("Contacts ", call.scope.where), word.text, known=word.exact)


def _own_options(call: Invocation) -> list[Given]:
    """Without those that git itself takes, before the subcommand."""
    return [
        each for each in call.options if each.role not in ("dir", "git_setting") and each.name != "--no-pager"
    ]


def _as_path(word: Word) -> Word:
    """git expands wildcards itself, also in quotes."""
    return pattern(_MAGIC.sub("", word.text) or ".") if word.exact and not word.quoted_tilde else word


def _check_content(call: Invocation, word: Word) -> None:
    """A revision, a path, or REVISION:PATH."""
    if _EXCLUDED.match(word.text):
        return
    if ":" in word.text and not _MAGIC.match(word.text) and word.certainty != Certainty.ANYTHING:
        # What follows a colon is a path even if the revision before it is unknown.
        after = word.text.rpartition(":")[2]
        word = Word(after or ".") if "$" not in after else word
    elif word.certainty == Certainty.NAME and (word.is_revision or _FOUND_BY_GIT.fullmatch(word.text)):
        word = Word(word.text)
    files.check(call.walker, call.scope, _as_path(word), "read", "tree")


@role("git_search")
def search(call: Invocation, word: Word) -> None:
    if ":" in word.text:
        _check_content(call, word)
    else:
        call.touch("search", _as_path(word))


@handler("git_content")
def content(call: Invocation) -> None:
    """Commands that can show what is in files."""
    is_history = call.names[1] in ("log", "shortlog", "rev-list", "reflog")
    shows_changes = any(_SHOWS_CHANGES.match(option.name) for option in _own_options(call))
    if shows_changes or not is_history:
        for word in call.operands:
            _check_content(call, word)
    for word in call.values("-L"):
        if ":" in word.text:
            _check_content(call, word)
    if call.names[1] == "stash":  # after an option, "list" and "show" are files to set aside
        place = next(n for n, word in enumerate(call.words) if word.text == "stash")
        if call.words[place + 1].text != call.names[2]:
            call.unexplained.append(call.words[place + 1])
    names(call)
    if is_history:
        _follow_commits(call)


def _follow_commits(call: Invocation) -> None:
    if call.names[1] not in ("log", "rev-list") or call.unexplained:
        return
    given = {option.name for option in _own_options(call)}
    layouts = [word.code() or "" for word in call.values("--format", "--pretty")]
    if call.names[1] == "rev-list" and given - _CHOOSES == {"--count"}:
        call.output = (Word("[a number]", Certainty.NUMBER, 0, outline=NUMBER),)
    elif not given <= _CHOOSES or any(word.may_start_with_dash for word in call.operands):
        return
    elif "--oneline" in given:
        if not given & {"--format", "--pretty"}:
            call.output = lines_starting_with(Field(" ", _REVISION))
    elif call.names[1] == "rev-list":
        if not given & {"--format", "--pretty"}:
            call.output = (_REVISION,)
    elif (
        len(layouts) == sum(each.name in ("--format", "--pretty") for each in call.options) == 1
    ) and re.fullmatch(r"(t?format:)?%[Hh]", layouts[0]):
        call.output = (_REVISION,)


@handler("git_refs")
def refs(call: Invocation) -> None:
    """A tag from a stranger could be named like an option, so short names count only for branches."""
    layouts = [word.code() for word in call.values("--format")]
    are_branches = call.names[1] == "branch" or (
        call.operands and all(word.text.startswith(("refs/heads", "refs/remotes")) for word in call.operands)
    )
    allowed = ["%(refname)", "%(objectname)", *(["%(refname:short)"] if are_branches else [])]
    options = {"--format", "--sort", "--count", "--merged", "--no-merged", "--contains", "-r", "-a"}
    if (
        len(layouts) == 1
        and layouts[0] in allowed
        and all(each.name in options for each in _own_options(call))
    ) and all(word.is_tame for word in call.operands):
        call.output = (_REVISION,)


@handler("git_names")
def names(call: Invocation) -> None:
    """Follows the output where it is nothing but the names of files."""
    command = call.names[1]
    if command == "grep":
        check_sweep(call)
    allowed = _NAMES_ONLY.get(command, "").split()
    is_asked = command == "ls-files" or call.has("-l", "-L", "--files-with-matches", "--name-only")
    if (
        command not in _NAMES_ONLY
        or not is_asked
        or any(option.name not in allowed for option in _own_options(call))
    ):
        return
    operands = call.operands[command == "grep" and not call.has("-e") :]
    if len(operands) > MOST_PATHS or any(word.certainty == Certainty.ANYTHING for word in operands):
        return
    wanted = [_as_path(word).text for word in operands if not _EXCLUDED.match(word.text)]
    if command == "ls-files" and wanted and all(word.is_placed for word in operands):
        call.output = tuple(picked_from(f"**/{text}" if "*" in text else f"{text}/**") for text in wanted)
    else:
        secrets = [f"./**/{text}" for text in wanted if call.findings.is_secret(text, glob=True)]
        call.output = tuple(picked_from(text) for text in ("**", *secrets))


@handler("git_checkout")
def checkout(call: Invocation) -> None:
    """Whether a lone name is a branch or a file is up to the repository, so this goes by its looks."""
    findings, where, operands = call.findings, call.scope.where, call.operands
    created = call.value("-b", "-B", "--orphan")
    if call.before_dashes is not None:
        count = call.before_dashes
    elif created or call.has("--detach", "-d", "-t", "--track"):
        count = len(operands)
    else:
        takes_files = call.has("--ours", "--theirs", "-2", "-3", "-p", "--patch")
        count = int(
            bool(operands)
            and not (takes_files or _LOOKS_LIKE_A_FILE.search(operands[0].text) or operands[0].picked)
        )
    revisions, chosen = operands[:count], operands[count:]
    says = "Discards uncommitted changes in {}"
    if revisions:
        says = f"Overwrites {{}} with its version from {revisions[0].text[:LONGEST_TARGET]}"
    for word in chosen:
        files.touch(call.walker, call.scope, "path", word, files.Touch("overwrite", says))
    if created:
        doing = "Creates or resets" if call.has("-B") else "Creates"
        says_of_branch = f"{doing} the branch ", f" and switches to it{where}"
        findings.add("write", says_of_branch, created.text, known=created.exact, lasting=call.has("-B"))
    elif not chosen:
        branch = revisions[0] if revisions else Word("the current branch")
        name = "the previous branch" if branch.text == "-" else branch.text
        findings.add("write", ("Switches to ", where), name, known=branch.exact)
    if not chosen and call.has("-f", "--force", "-p", "--patch", "--pathspec-from-file"):
        findings.add("overwrite", ("Discards ", where), "uncommitted changes")


@handler("git_push")
def push(call: Invocation) -> None:
    findings, where = call.findings, call.scope.where
    destination = call.operands[0] if call.operands else call.value("--repo") or Word("the remote")
    origin(call, destination)
    if call.has("-n", "--dry-run"):
        findings.add("fetch", ("Asks ", f" what a push would change{where}"), destination.text)
        return
    is_forced = call.has("-f", "--force", "--force-with-lease")
    on, to = f" on {destination.text}{where}", f" to {destination.text}{where}"
    if call.has("--mirror", "--prune"):
        findings.add("delete", ("Deletes ", on), "branches that this repository lacks")
    specs = call.operands[1:]
    for word in specs:
        source, colon, target = word.text.removeprefix("+").partition(":")
        branch = replace(word, text=target or ("the current branch" if source == "HEAD" else source))
        if call.has("-d", "--delete") or (colon and target and not source):
            findings.add("delete", ("Deletes ", on), branch.text, known=word.exact)
        elif is_forced or word.text.startswith("+"):
            findings.add("overwrite", ("Overwrites the history of ", on), branch.text, known=word.exact)
        else:
            findings.add("send", ("Pushes ", to), branch.text, known=word.exact)
        if word.may_be_option:
            findings.warn(
                f"{word.text} is only known when it runs. It could force the push, or delete a branch."
            )
    if specs and not call.has("--tags"):
        return
    what = (
        "every branch"
        if call.has("--all", "--branches", "--mirror")
        else "all tags"
        if call.has("--tags")
        else ""
    )
    if not (is_forced or call.has("--mirror")):
        findings.add("send", ("Pushes ", to), what or "the current branch")
    elif what or call.operands:
        findings.add("overwrite", ("Overwrites the history of ", on), what or "the current branch")
    else:
        findings.add("overwrite", ("Overwrites ", where), "the remote branch's history")
