"""What a command does to a file, put into words."""

import re
from typing import TYPE_CHECKING, NamedTuple

from effects import paths
from effects.findings import CHANGES, Exposes
from effects.settings_paths import configures
from effects.shell.scope import Scope
from effects.shell.words import Word
from effects.summary import EVERYTHING_IN, FILES_IN, PICKED_FROM

if TYPE_CHECKING:
    from effects.shell.walker import Walker


class Touch(NamedTuple):
    verb: str
    says: str
    exposes: Exposes = "name"
    # It may destroy what was there.
    lasting: bool = False
    # What is copied or moved to it.
    sources: tuple[Word, ...] = ()


TOUCHES = {
    "list": Touch("read", "Lists {}"),
    "inspect": Touch("read", "Looks at {}"),
    "read": Touch("read", "Reads {}", "content"),
    "redirect_in": Touch("read", "Reads {}", "content"),
    "search": Touch("read", "Searches {}", "tree"),
    "create": Touch("write", "Creates {}"),
    "write": Touch("write", "Writes {}", lasting=True),
    "output": Touch("write", "Writes {}", lasting=True),
    "append": Touch("write", "Appends to {}"),
    "edit": Touch("write", "Edits {} in place", lasting=True),
    "wipe": Touch("overwrite", "Overwrites {}"),
    "delete": Touch("delete", "Deletes {}"),
    "delete_tree": Touch("delete", "Deletes {} and everything in it"),
    "upload": Touch("send", "Uploads {}", "tree"),
    "script": Touch("run", "Runs {}"),
}
_WRITES = {"write", "output", "append"}
_DASH_IS_A_STREAM = {"read", "inspect", "search", "output", "upload"}
_NO_FILE = {"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/1", "/dev/fd/2"}
_SOCKET = re.compile(r"/dev/(tcp|udp)/")
_CLIMBS_AFTER_WILDCARD = re.compile(r"[*?\[].*/\.\.(/|$)|(^|/)\.[*?\[]/")


class Place(NamedTuple):
    text: str
    known: bool


def locate(scope: Scope, word: Word, cwd: str | None = None) -> Place:
    """Absolute where that can be told, and otherwise as it was written."""
    text, cwd = f"./{word.text}" if word.quoted_tilde else word.text, cwd or scope.cwd
    is_absolute = text.startswith(("/", "~"))
    if not word.is_placed or (word.glob and len(text) < 4096 and _CLIMBS_AFTER_WILDCARD.search(text)):
        return Place(
            f"{cwd}/{text}" if word.fixed and cwd and cwd != "." and not is_absolute else text, False
        )
    if cwd is None and not is_absolute:
        return Place(f"(an unknown folder)/{text.removeprefix('./')}", False)
    return Place(paths.resolve(text, cwd or "/"), True)


def touch(walker: "Walker", scope: Scope, how: str, word: Word, kind: Touch | None = None) -> None:
    """Records that the path is touched in one of the `TOUCHES` ways, or in the given `kind` of way."""
    findings, kind = walker.findings, kind or TOUCHES[how]
    walker.spend()
    if word.exact and ((word.text == "-" and how in _DASH_IS_A_STREAM) or not word.text):
        return
    if word.pipe is not None and (kind.verb == "read" or how in _WRITES):
        return
    path, known = locate(scope, word)
    if path in _NO_FILE and (kind.verb == "read" or how in _WRITES) and word.exact:
        return
    if _SOCKET.match(path):
        findings.add("send", "Opens a network connection to {}", path[9:].replace("/", ":"), known=known)
        return
    if kind.verb == "write" and paths.is_disk(path) and (how in _WRITES or kind.lasting):
        kind = TOUCHES["wipe"]
    before, _, after = kind.says.partition("{}")
    if word.glob and known:
        after = after.replace(" and everything in it", "" if word.is_all else " and everything in them")
        if word.picked and kind.verb != "read":
            before += EVERYTHING_IN if word.is_all else PICKED_FROM
        elif word.picked and path.endswith("/**"):
            before += FILES_IN
    findings.add(
        kind.verb,
        (before, after + scope.where),
        path,
        known=known,
        lasting=kind.lasting,
        path=known and not scope.where and not (scope.other_cwds and not word.text.startswith(("/", "~"))),
        configures=kind.verb in CHANGES and _may_configure(walker, scope, word, path, kind),
    )
    check(walker, scope, word, kind.verb, kind.exposes)
    if known and not scope.where:
        if kind.verb == "delete" and not word.picked:
            findings.deletes.append(path)
        elif kind.verb == "run" and word.exact:
            findings.scripts.append(path)
    if kind.verb == "run" and (path in walker.downloads or any(line.downloaded for line in word.pipe or ())):
        findings.warn(FROM_THE_NETWORK)


def _may_configure(walker: "Walker", scope: Scope, word: Word, likeliest: str, kind: Touch) -> bool:
    for path in (likeliest, *(locate(scope, word, cwd).text for cwd in scope.other_cwds)):
        if configures(path, glob=word.glob, hidden_too=word.picked):
            return True
        # The working folder as a whole, with its .git.
        takes_all = kind.lasting or kind.verb != "write"
        if takes_all and not kind.sources and paths.is_inside(walker.findings.cwd, path):
            return True
    # A source keeps its name in a folder, `folder/.` brings all that is in it, and a move takes it away.
    return any(
        not source.is_placed
        or source.text.rstrip("/").rpartition("/")[2] in (".", "..")
        or configures(locate(scope, source).text, glob=source.glob, hidden_too=source.picked)
        for source in kind.sources
    )


FROM_THE_NETWORK = "Runs code straight from the network. Nobody has seen it."


def check(walker: "Walker", scope: Scope, word: Word, verb: str, exposes: Exposes) -> None:
    """The warnings about a path, without an effect."""
    findings = walker.findings
    path, known = locate(scope, word)
    findings.check_path(verb, path, exposes, glob=word.glob, local=known and not scope.where)
    if word.outline:  # the number may be missing
        without = locate(scope, Word(word.code("") or ".")).text
        findings.check_path(
            verb, without, "name" if exposes == "name" else "content", glob=word.glob, local=False
        )
    if verb == "read" and exposes != "name":
        if not known:
            findings.secret(
                f"Which files {path} stands for is only known when it runs. They may hold secrets."
            )
        elif scope.privileged:
            findings.secret(f"Reads {path} with raised privileges, so it may hold secrets.")
    elif not known and verb not in ("read", "run"):
        findings.warn(f"What {path} stands for is only known when it runs.")
    for cwd in scope.other_cwds if known and not word.text.startswith("/") else ():
        instead = locate(scope, word, cwd).text
        findings.check_path(verb, instead, exposes, glob=word.glob, local=False)
        if instead != path and verb in ("delete", "overwrite") and cwd == scope.other_cwds[-1]:
            findings.warn(f"If an earlier step fails, {instead} is hit instead of {path}.")
