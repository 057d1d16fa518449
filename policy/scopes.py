"""What a remembered approval covers. Each kind of scope holds its test and its wording side by side."""

import hashlib
import hmac
import re
from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from common import exactjson
from effects import paths
from effects.analysis import SEVERITY
from effects.masking import MASK
from effects.tools.fields import is_number
from policy.facts import Facts, Gist, View

FILE_TOOLS = ("Edit", "NotebookEdit", "Write")
# The rest of a shell call's input, such as whether it leaves the sandbox, must stay as it was.
SHELL_FIELDS = ("command", "description", "timeout", "timeout_ms", "run_in_background")

_WORD = re.compile(r"[^\s;&|()<>=,:]+")
_QUOTING = re.compile(r"""['"\\]""")
_SHORT_OPTION = re.compile(r"^-[A-Za-z]+")
# A change of folder, an expansion or a pattern that could lead anywhere.
_GOES_SOMEWHERE = re.compile(
    r"\b(?:cd|pushd|popd)\b(?![ \t]+[\w./])|\$(?!\?|\(cat <<)|`|\{[^{}\s,]*+,|(?<![\w.-])\.[*?\[]"
)


class Remembered(NamedTuple):
    """A grant of the call's agent that is in force for the call's run."""

    id: int
    scope_json: str


class Scope(msgspec.Struct, frozen=True):
    # Random for each grant, and never shown: what must stay the same is kept only as a hash under it.
    key: str
    same: str

    def holds(self, facts: Facts, gist: Gist, whole: View, part: View) -> bool:
        raise NotImplementedError

    def is_same(self, fingerprint: bytes) -> bool:
        return self.same == keyed(self.key, fingerprint)


class Exact(Scope, frozen=True, tag="exact"):
    # What the agent reports beside the input can make the same call worse.
    risk: str

    def holds(self, facts: Facts, gist: Gist, whole: View, part: View) -> bool:
        return SEVERITY[gist.risk] <= SEVERITY[self.risk] and self.is_same(fingerprint_without(facts, ()))

    def words(self, summary: str) -> str:
        return f"The same tool, input and working folder: {summary}"


class Command(msgspec.Struct, frozen=True):
    """One subcommand, and all that it may do beyond reading."""

    name: str
    risk: str
    runs: bool
    writes_files: bool
    # Its other effects, as the sentences that the reviewer read.
    does: tuple[str, ...]

    @classmethod
    def of(cls, part: View) -> "Command":
        runs = writes_files = False
        does: dict[str, None] = {}
        for effect in part.effects:
            if effect["verb"] == "run" and f"{effect['target']} ".startswith(f"{part.subcommand} "):
                runs = True
            elif is_plain_write(effect):
                writes_files = True
            elif effect["verb"] != "read":
                does[effect["text"]] = None
        return cls(part.subcommand, part.risk, runs, writes_files, tuple(does))

    def includes(self, other: "Command") -> bool:
        return (
            self.name == other.name
            and SEVERITY[other.risk] <= SEVERITY[self.risk]
            and other.runs <= self.runs
            and other.writes_files <= self.writes_files
            and all(text in self.does for text in other.does)
        )

    def words(self) -> str:
        may = ["run with any arguments"] * self.runs + ["write files there"] * self.writes_files
        may += [f"do this: “{text}”" for text in self.does]
        only = "" if self.runs else "only "
        return f"“{self.name}”, which may {only}{' and '.join(may) or 'read'}"


class Subcommands(Scope, frozen=True, tag="subcommand"):
    commands: tuple[Command, ...]

    def holds(self, facts: Facts, gist: Gist, whole: View, part: View) -> bool:
        return (
            any(each.name == part.subcommand for each in self.commands)
            and self.is_same(fingerprint_without(facts, SHELL_FIELDS))
            and _stays_in(facts.cwd, whole.input.get("command"))
            and not any(each["verb"] != "read" and each.get("configures") for each in part.effects)
            and any(each.includes(Command.of(part)) for each in self.commands)
        )

    def words(self, cwd: str) -> str:
        return (
            f"In {cwd}, and naming no path outside it: {'; '.join(each.words() for each in self.commands)}."
        )


class Folder(Scope, frozen=True, tag="folder"):
    """Not for the shell, where a write can also be a link out of the folder or a change of permissions."""

    folder: str

    def holds(self, facts: Facts, gist: Gist, whole: View, part: View) -> bool:
        return (
            facts.tool in FILE_TOOLS
            and self.is_same(fingerprint_of(facts.cwd))
            and bool(part.effects)
            and all(
                is_plain_write(each) and paths.is_inside(each["target"], self.folder) for each in part.effects
            )
        )

    def words(self) -> str:
        return (
            f"Writing and editing any file under {self.folder} with the file tools, "
            "except files that configure hooks, git or the agent."
        )


class Amount(Scope, frozen=True, tag="amount"):
    field: str
    most: str
    # Fields that may hold any text.
    free: tuple[str, ...]
    risk: str

    def holds(self, facts: Facts, gist: Gist, whole: View, part: View) -> bool:
        amount: Any = whole.input.get(self.field)
        return (
            is_amount(amount)
            and amount <= Decimal(self.most)
            and SEVERITY[gist.risk] <= SEVERITY[self.risk]
            and all(isinstance(whole.input.get(name), str) for name in self.free)
            and self.is_same(fingerprint_without(facts, (self.field, *self.free)))
        )

    def words(self, tool: str, currency: str) -> str:
        free = f", with any text as {' and '.join(f'“{name}”' for name in self.free)}" if self.free else ""
        return (
            f"“{tool}” with “{self.field}” from 0 to {self.most}{currency and f' ({currency})'}{free}. "
            "Every other field must be as in this call. The limit is for each call, not for their total."
        )


_decode = lru_cache(4096)(msgspec.json.Decoder(Exact | Subcommands | Folder | Amount).decode)


def covers(grant: Remembered, facts: Facts, gist: Gist, whole: View, part: View) -> bool:
    scope: Scope = _decode(grant.scope_json)
    return (isinstance(scope, Exact) or is_plain(gist, part)) and scope.holds(facts, gist, whole, part)


def is_plain(gist: Gist, part: View) -> bool:
    """Anything else is remembered exactly or not at all."""
    return (
        gist.risk != "destructive"
        and not (gist.touches_secrets or gist.doubtful)
        and all(effect["known"] for effect in part.effects)
    )


def is_plain_write(effect: dict[str, Any]) -> bool:
    return effect["verb"] == "write" and bool(effect.get("inside")) and not effect.get("configures")


def is_whole(shown: str) -> bool:
    """Two different texts can look the same once they are masked or cut short."""
    return MASK not in shown and "…" not in shown


def is_amount(value: Any) -> bool:
    return is_number(value) and value >= 0


def keyed(key: str, fingerprint: bytes) -> str:
    return hmac.new(key.encode(), fingerprint, "sha256").hexdigest()


def fingerprint_of(*values: Any) -> bytes:
    return hashlib.sha256(exactjson.canonical(values)).digest()


def fingerprint_without(facts: Facts, free: Collection[str]) -> bytes:
    return _fingerprint(facts.tool, facts.input_json, facts.cwd, tuple(free))


# Both are asked for every grant and every part, and read the whole input.
@lru_cache(8)
def _fingerprint(tool: str, input_json: str, cwd: str | None, free: tuple[str, ...]) -> bytes:
    input = exactjson.loads(input_json)
    return fingerprint_of(tool, cwd, {name: value for name, value in input.items() if name not in free})


def _stays_in(cwd: str | None, command: Any) -> bool:
    return bool(cwd) and isinstance(command, str) and _names_nothing_outside(cwd, command)


@lru_cache(1)
def _names_nothing_outside(cwd: str, command: str) -> bool:
    """An option such as `--prefix` moves a program elsewhere without any effect to say so."""
    folder, command = paths.resolve(cwd, "."), _QUOTING.sub("", command)
    words = {_SHORT_OPTION.sub("", word) for word in _WORD.findall(command.replace("://", ":"))}
    return not _GOES_SOMEWHERE.search(command) and all(
        word == "/dev/null" or paths.is_inside(paths.resolve(word, folder), folder)
        for word in words
        if word.startswith(("/", "~")) or ".." in word
    )
