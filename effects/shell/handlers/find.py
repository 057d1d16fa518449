"""find: starting points, then an expression whose actions may write, delete or run."""

import re
from dataclasses import replace

from effects.shell.files import locate
from effects.shell.handlers.wrappers import with_item
from effects.shell.invocation import Invocation, handler
from effects.shell.words import UNKNOWN_OUTPUT, Certainty, Word, picked_from, unknown

_LEADING = re.compile(r"-[HLPEXdsx]+|-O\d|--")
_WITHOUT_VALUE = set(
    """
( ) ! , -a -and -o -or -not -print -print0 -prune -quit -true -false -empty -depth -d -xdev -mount -daystart
-follow -noleaf -nouser -nogroup -readable -writable -executable -ignore_readdir_race -noignore_readdir_race
-warn -nowarn -ls -acl -xattr -sparse
""".split()
)
_WITH_VALUE = re.compile(
    r"-(i?(name|lname|path|wholename|regex)|regextype|x?type|m(ax|in)depth|[acmB](time|min|newer)|newer([aBcm][aBcmt])?"
    r"|used|size|perm|user|group|[ug]id|inum|links|samefile|fstype|context|flags|xattrname|printf)"
)
_WRITES = {"-fprint": 1, "-fprint0": 1, "-fls": 1, "-fprintf": 2}
_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}
MOST_STARTS = 20


@handler("find")
def find(call: Invocation) -> None:
    waiting = call.operands[::-1]
    while waiting and waiting[-1].exact and _LEADING.fullmatch(waiting[-1].text):
        waiting.pop()
    starts = []
    while waiting and not (waiting[-1].text.startswith("-") or waiting[-1].text in ("(", "!")):
        starts.append(waiting.pop())
    for start in (starts := starts or [Word(".")]):
        _check(call, start)
        call.touch("list", start)

    # A name narrows what is found only while every test so far must hold.
    name, narrows, prints_paths = "", True, True
    is_all = not any(word.text == "-maxdepth" for word in waiting)
    while waiting:
        word = waiting.pop()
        text = word.text if word.exact else ""
        takes_all, is_all = is_all, is_all and _passes_all(text, waiting)
        narrows = narrows and text not in ("(", "!", "-not", ",")
        if text in ("-o", "-or", ","):
            name, narrows = "", False
        if text in _WITHOUT_VALUE:
            prints_paths = prints_paths and text != "-ls"
            if text == "-depth" and waiting and re.fullmatch(r"[-+]?\d+", waiting[-1].code() or ""):
                waiting.pop()  # BSD's
            if text in ("-print", "-print0") and not name:
                narrows = False
        elif _WITH_VALUE.fullmatch(text) and waiting:
            value = waiting.pop()
            if not (value.many and value.is_tame and not value.glob and _may_shift(waiting)):
                _check(call, value, is_value=True)
            prints_paths = prints_paths and text != "-printf"
            if text in ("-name", "-iname") and narrows and not name and value.certainty == Certainty.EXACT:
                name = value.text
            if value.certainty == Certainty.EXACT and text.endswith(("name", "path")) and value.text != name:
                call.paths.append(("mentioned", value))
        elif text in _WRITES and len(waiting) >= _WRITES[text]:
            file, *_layout = (waiting.pop() for _ in range(_WRITES[text]))
            call.touch("write", file)
        elif text == "-delete":
            for found in _found(starts, name, is_all=takes_all):
                call.touch("delete", found)
        elif text in _RUNS:
            items = _found(starts, name, is_all=takes_all) + _mentioned(call)
            _execute(call, waiting, items, in_their_folder=text.endswith("dir"))
            prints_paths = False
        else:
            call.unexplained.append(word)
    call.output = tuple(_found(starts, name) + _mentioned(call)) if prints_paths else UNKNOWN_OUTPUT


def _passes_all(test: str, waiting: list[Word]) -> bool:
    value = waiting[-1].text if waiting else ""
    return test in ("-depth", "-xdev", "-mount", "-print", "-print0") or (test, value) == ("-mindepth", "1")


def _check(call: Invocation, word: Word, *, is_value: bool = False) -> None:
    if word.splits or (word.may_be_option and not is_value) or (is_value and word.many and not word.glob):
        call.unexplained.append(word)
    elif word.may_start_with_dash and not (is_value and re.search(r"\.\w+$", word.text)):
        call.findings.doubt(f"find would take a file in {word.text} whose name starts with - for an option.")


def _may_shift(rest: list[Word]) -> bool:
    """If a value turns out to be missing, the words after it play other parts. Whether that is harmless."""
    if len(rest) > MOST_STARTS or any(
        word.may_be_option or word.text in ("-delete", *_WRITES) for word in rest
    ):
        return False
    return sum(word.text in _RUNS for word in rest) <= 1


def _found(starts: list[Word], name: str, *, is_all: bool = False) -> list[Word]:
    if len(starts) > MOST_STARTS or not all(start.is_placed for start in starts):
        tame = all(start.is_tame for start in starts)
        return [unknown(f"what is found in {starts[0].text}", Certainty.NAME if tame else Certainty.ANYTHING)]
    found = [picked_from(f"{start.text.rstrip('/')}/**/{name}".removesuffix("/")) for start in starts]
    return [replace(each, is_all=True) for each in found] if is_all else found


def _mentioned(call: Invocation) -> list[Word]:
    """Names of secrets in an expression too intricate to narrow the search by."""
    names = [word.text for role, word in call.paths if role == "mentioned"]
    return [
        picked_from(f"./**/{name}")
        for name in names[:MOST_STARTS]
        if call.findings.is_secret(name, glob=True)
    ]


def _execute(call: Invocation, waiting: list[Word], found: list[Word], *, in_their_folder: bool) -> None:
    command: list[Word] = []
    together = False
    while waiting and not together and waiting[-1].text != ";":
        word = waiting.pop()
        together = word.text == "+" and bool(command) and command[-1].text == "{}"
        if word.certainty == Certainty.ANYTHING or (word.glob and word.fixed == 0 and not word.picked):
            call.unexplained.append(word)  # it could be the ; that ends the command
        command += [] if together else [word]
    if waiting and not together:
        waiting.pop()
    scope = call.scope.subshell()
    if in_their_folder:
        found = [
            replace(each, text=place.text) if (place := locate(scope, each)).known else each for each in found
        ]
        scope.cwd = None
    for item in found if command else ():
        call.run([with_item(word, "{}", replace(item, many=together)) for word in command], scope.subshell())
