"""Local programs whose arguments have a grammar of their own."""

import re

from effects.shell import files
from effects.shell.handlers.builtins import SHOWS_ENVIRONMENT
from effects.shell.invocation import ROLES, Invocation, handler, role
from effects.shell.running import SYSTEM_FOLDERS
from effects.shell.words import Certainty, Word, unknown

_DD_SETTINGS = {
    "bs",
    "ibs",
    "obs",
    "cbs",
    "count",
    "skip",
    "seek",
    "iseek",
    "oseek",
    "conv",
    "iflag",
    "oflag",
    "status",
}
_DATE_AS_NUMBER = re.compile(r"\+(%[YymdHMSsjNuw])+")
_DATE_AS_NAME = re.compile(r"\+%[YymdHMSsjFT](%[YymdHMSsjFTN]|[\w:.-])*+")
_PAGER_START = re.compile(r"\+(\d*[gG]?|F|/[\w .-]*)")
_SUBSTITUTION = re.compile(r"(s|y|tr)/(?:[^/\\@{(]|\\.|\((?![?*]))*+/(?:[^/\\@{\[]|\\.)*+/[gi]*;?")


@handler("dd")
def dd(call: Invocation) -> None:
    for word in call.operands:
        name, equals, _ = word.text[: word.fixed].partition("=")
        if word.splits or not equals or name not in (*_DD_SETTINGS, "if", "of"):
            call.unexplained.append(word)
        elif name in ("if", "of"):
            call.touch("read" if name == "if" else "write", word.after(3))


@handler("date")
def date(call: Invocation) -> None:
    """An operand that is no +FORMAT sets the clock."""
    times = [word for word in call.operands if not word.text[: word.fixed].startswith("+")]
    if times := call.values("-s", "--set") or ([] if call.has("-j") else times):
        call.findings.add(
            "write", ("Sets the clock to ", call.scope.where), times[0].text, known=times[0].exact
        )
    elif len(call.operands) == 1 and call.operands[0].exact and not call.has("-f", "--file"):
        if _DATE_AS_NUMBER.fullmatch(call.operands[0].text):
            call.output = (unknown("a number", Certainty.NUMBER),)
        elif _DATE_AS_NAME.fullmatch(call.operands[0].text):
            call.output = (unknown("the date", Certainty.NAME),)


@handler("ps")
def ps(call: Invocation) -> None:
    """An e among options without a dash, or BSD's -E, shows each process's environment."""
    shows = call.has("-E") or any("env" in word.text.lower() for word in call.values("-o", "-O", "--format"))
    for before, word in zip(call.words, call.words[1:], strict=False):
        is_value = before is not call.words[0] and re.fullmatch(
            r"--(sort|format|user|p?pid)|-?[a-zA-Z]*[oOkpCGU]|-[a-zA-Z]*u", before.text
        )
        if is_value:
            shows = shows or word.splits or "environ" in word.text
        else:
            shows = shows or word.may_be_option or bool(re.match(r"[^-oOkU,]*e", word.text) and word.exact)
    if shows:
        call.findings.secret(SHOWS_ENVIRONMENT)


@handler("kill")
def kill(call: Invocation) -> None:
    words = call.operands
    first = words[0].text if words and words[0].exact else ""
    if first in ("-l", "-L", "--list") and all(word.is_tame for word in words[1:]):
        call.findings.add("read", ("Lists ", call.scope.where), "signal names")
        return
    is_named = first in ("-s", "-n", "--signal")
    targets = [word for word in words[2 if is_named else first.startswith("-") :] if word.text != "--"]
    if first == "-0" or (is_named and words[1:] and words[1].text == "0"):
        call.findings.add("read", ("Checks whether ", call.scope.where), "a process is running")
        if len(targets) > 1 or any(word.many for word in targets):  # one of them could name another signal
            call.unexplained += [word for word in targets if not word.is_tame or word.text.startswith("-")]
        return
    known = all(word.exact for word in targets)
    what = (
        f"process {', '.join(word.text for word in targets)}"
        if known
        else "processes that are chosen as it runs"
    )
    if any(word.text == "-1" for word in targets):
        what = "every process"
    only_signals = any(re.search("HUP|USR|CONT|WINCH", word.text.upper()) for word in words[:2] if word.exact)
    says = "Signals " if only_signals else "Stops ", call.scope.where
    call.findings.add("write", says, what, known=known, lasting=not only_signals)


@handler("rename")
def rename(call: Invocation) -> None:
    """util-linux takes two texts and then files. Perl's rename takes code, and runs it even in a trial."""
    if not call.operands:
        return
    first, *rest = call.operands
    is_substitution = _SUBSTITUTION.fullmatch(first.code() or "")
    if not (is_substitution or (len(rest) > 1 and re.fullmatch(r"\.\w+|[_ -]", first.code() or ""))):
        ROLES["code"](call, first)
    kind = files.Touch("write", "Renames {}", lasting=True)
    if (
        call.has("-n", "--no-act", "--nono", "--dry-run")
        and call.words[1].text.startswith("-")
        and "n" in call.words[1].text
    ):
        kind = files.Touch("read", "Shows how it would rename {}")
    for word in (rest if is_substitution else rest[1:]) or [unknown("the files named in its input")]:
        files.touch(call.walker, call.scope, "path", word, kind)


@handler("ldd")
def ldd(call: Invocation) -> None:
    for word in call.operands:
        place = files.locate(call.scope, word)
        if place.known and place.text.rpartition("/")[0] in SYSTEM_FOLDERS:
            call.touch("inspect", word)
        else:
            kind = files.Touch("run", "Lists the libraries of {}, which can start it")
            files.touch(call.walker, call.scope, "script", word, kind)


@handler("exiftool")
def exiftool(call: Invocation) -> None:
    """Any -NAME=VALUE sets a tag."""
    call.unexplained += [word for word in call.words if "=" in word.text]


@handler("tmux")
def tmux(call: Invocation) -> None:
    call.unexplained += [
        word for word in call.words if word.code() is None or re.search(r"#\(|#\{[ET]|;$", word.text)
    ]


@role("paged")
def paged(call: Invocation, word: Word) -> None:
    """A file for a pager, or with a + its first command, which may start a shell."""
    if not word.text.startswith("+"):
        call.touch("read", word)
    elif not _PAGER_START.fullmatch(word.code() or ""):
        call.unexplained.append(word)


@role("binary")
def binary(call: Invocation, word: Word) -> None:
    """A file for binutils, to which @FILE means the options in that file."""
    if word.text.startswith("@"):
        call.unexplained.append(word)
    else:
        call.touch("read", word)


@role("local_file")
def local_file(call: Invocation, word: Word) -> None:
    """A file that is read, where a URL or host:path would be fetched."""
    if re.match(r"[^/]*:", word.text) or not word.is_placed:
        call.unexplained.append(word)
    else:
        call.touch("read", word)


@role("media")
def media(call: Invocation, word: Word) -> None:
    """A picture or a film, for programs to which |COMMAND, @LIST and KIND:ADDRESS mean more."""
    if re.search(r"[|@=]|^\+", word.text):
        call.unexplained.append(word)
    else:
        local_file(call, word)


@role("manual")
def manual(call: Invocation, word: Word) -> None:
    """A topic or, with a slash, a file."""
    if "/" in word.text:
        call.touch("read", word)


@role("finger_user")
def finger_user(call: Invocation, word: Word) -> None:
    if "@" in word.text or word.certainty == Certainty.ANYTHING:
        call.findings.add(
            "fetch", ("Asks another machine about ", call.scope.where), word.text, known=word.exact
        )
