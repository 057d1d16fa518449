"""Programs that pick files by name."""

import re
from dataclasses import replace

from effects.searches import Syntax, check_search
from effects.shell import files
from effects.shell.arguments import sort_arguments
from effects.shell.handlers.printing import number_lines
from effects.shell.handlers.wrappers import with_item
from effects.shell.invocation import Invocation, handler, role
from effects.shell.words import UNKNOWN_OUTPUT, Certainty, Word, picked_from, unknown

MOST_NAMES = 20
_BRACES = re.compile(r"([^{}]*)\{([^{}]*)\}([^{}]*)")
_ONLY_NAMES = """
-l -L -c -q --files-with-matches --files-without-match --files-without-matches --count --quiet
--files --name-only
""".split()
_KINDS = """
--cc --cpp --css --go --html --java --js --markdown --php --python --ruby --rust --ts --json --yaml
--shell --perl
""".split()
_FD_RUNS = {"-x": False, "--exec": False, "-X": True, "--exec-batch": True}
_FD_PLACEHOLDER = re.compile(r"\{(/|//|\.|/\.)\}")


def check_name(call: Invocation, word: Word) -> None:
    """A name or pattern that picks the files whose content is shown, wherever they lie."""
    if not word.is_placed:
        call.findings.secret(
            f"Which files {word.text} stands for is only known when it runs. They may hold secrets."
        )
        return
    braces = _BRACES.fullmatch(word.text)
    names = (
        [braces[1] + each + braces[3] for each in braces[2].split(",", MOST_NAMES)] if braces else [word.text]
    )
    if any(
        "{" in name or "," in name or call.findings.is_secret(name.lstrip("/").replace("\\", ""), glob=True)
        for name in names
    ):
        call.findings.secret(f"Reads files named {word.text}, which may hold secrets.")


@handler("name_filters")
def name_filters(call: Invocation) -> None:
    """grep's --include, rg's --glob and their like."""
    names = call.values("--include", "--glob", "--iglob", *(["-g"] if call.names[0] == "rg" else []))
    names += [replace(word, text=word.text.partition(":")[2]) for word in call.values("--type-add")]
    names += [Word(f"*.{word.text}") for word in call.values("-t", "--type") if word.text == "env"]
    for word in call.values("--file-search-regex", *(["-G"] if call.names[0] == "ag" else [])):
        names.append(replace(word, text=word.text.strip("^$")))
    for word in names:
        if not word.text.startswith("!"):
            check_name(call, word)
    check_sweep(call)
    if call.names[0] in ("grep", "egrep", "fgrep"):
        number_lines(call)


def check_sweep(call: Invocation) -> None:
    """A search of whole folders that prints what it finds."""
    program = call.names[0]
    folders = [
        word for how, word in call.paths if how == "search" or (word.picked and word.text.endswith("**"))
    ]
    # To rg, -L follows links.
    if not folders or call.has(*(each for each in _ONLY_NAMES if (program, each) != ("rg", "-L"))):
        return
    if program == "rg" and call.scope.piped and not any(word is folders[0] for word in call.words):
        return
    patterns = call.values("-e", "--regexp", "--match") or call.operands[:1]
    texts = [
        "" if word.certainty == Certainty.ANYTHING and re.fullmatch(r"\$\{?\w+\}?", word.text) else word.text
        for word in patterns
    ]
    names = [
        word.text for word in call.values("--include", "--glob", "--iglob", "-g") if word.text[:1] != "!"
    ]
    names += [f"*.{word.text}" for word in call.values("-t", "--type")]
    names += [
        f"*.{each.name[2:]}" for each in call.options if program in ("ag", "ack") and each.name in _KINDS
    ]
    filters = [
        each.name for each in call.options if each.name in ("--include", "--exclude", "--exclude-from")
    ]
    if filters[:1] not in ([], ["--include"]) or call.has("--type-add"):
        names = []  # after an --exclude, grep also searches what no filter names
    is_basic = program in ("grep", "ggrep", "git") and not call.has(
        "-E", "-P", "--extended-regexp", "--perl-regexp"
    )
    syntax: Syntax = (
        "fixed"
        if program == "fgrep" or call.has("-F", "--fixed-strings")
        else "basic"
        if is_basic
        else "extended"
    )
    inverted = call.has("-v", "--invert-match", "--passthru", "-f", "--file", "--null-data")
    for folder in folders[:MOST_NAMES]:
        place = files.locate(call.scope, folder).text
        if not folder.picked or folder.text.endswith("*"):
            check_search(
                call.findings, place, texts[:MOST_NAMES], names=names, syntax=syntax, inverted=inverted
            )


@role("compared")
def compared(call: Invocation, word: Word) -> None:
    """A file, or a folder whose files are compared."""
    files.touch(call.walker, call.scope, "read", word, files.Touch("read", "Compares {}", "tree"))


@handler("tree")
def tree(call: Invocation) -> None:
    """In -Lo, tree takes the o for another option, not for the value of -L."""
    call.unexplained += [
        word for word in call.words[1:] if re.match(r"-[a-zA-Z]*?[LPIHT]\d*[a-zA-Z]", word.text[:200])
    ]


@handler("fd")
def fd(call: Invocation) -> None:
    """All that follows -x is a command, so the options before it are sorted out apart."""
    words = call.operands
    end = next((n for n, word in enumerate(words) if word.exact and word.text in _FD_RUNS), len(words))
    search = Invocation(
        call.walker,
        call.scope,
        call.stdin,
        call.program.subcommands["OPTIONS"],
        call.words[: end + 1],
        call.names,
    )
    sort_arguments(search)
    call.unexplained += search.unexplained
    starts = search.operands[1:] or [Word(".")]
    for start in starts:
        call.touch("list", start)
    found = _found(search, starts)
    if not search.has("-l", "--list-details", "--format"):
        call.output = tuple(found)
    if command := words[end + 1 :]:
        # A ; would end the command, and let further options follow.
        call.unexplained += [word for word in command if word.text == ";" or not word.is_placed]
        command = [unknown(word.text) if _FD_PLACEHOLDER.search(word.text) else word for word in command]
        if not any("{}" in word.text for word in command):
            command.append(Word("{}"))
        for item in found:
            call.run(
                [with_item(word, "{}", replace(item, many=_FD_RUNS[words[end].text])) for word in command]
            )
        call.output = UNKNOWN_OUTPUT


def _found(search: Invocation, starts: list[Word]) -> list[Word]:
    wanted = [*search.operands[:1], *search.values("--and")]
    extensions = search.values("-e", "--extension")
    if len(starts) + len(extensions) > MOST_NAMES or not all(
        word.is_placed for word in (*starts, *wanted, *extensions)
    ):
        return list(UNKNOWN_OUTPUT)
    names = [f"/*.{word.text.lstrip('.')}" for word in extensions] or [""]
    # A pattern matches any part of a name. It counts here only if it seems to be after secrets.
    for word in wanted[:MOST_NAMES]:
        name = word.text.strip("^$").replace("\\", "")
        guesses = (name, f".{name}") if name.strip(".*") else ()
        names += [f"/{each}" for each in guesses if search.findings.is_secret(each, glob=True)][:1]
    return [picked_from(f"{start.text.rstrip('/')}/**{name}") for start in starts for name in names]
