"""Loads `programs/*.toml`. docs/teaching-programs.md describes the format."""

import re
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, NamedTuple

from effects.analysis import VERBS

_FIELDS = {
    "does",
    "flags",
    "shared_flags",
    "operands",
    "default",
    "when",
    "prints",
    "secret",
    "warn",
    "style",
}
_FIELDS |= {"handler", "about", "shared_about", "where", "like"}
_VARIANT_FIELDS = {"does", "also", "operands", "default", "prints", "secret", "warn"}
_DOES = re.compile(r"(\w+)(!?): ([^\[]*)\[(.+)\](.*)")
_STYLES = ("getopt", "posix", "words", "raw")
_READING_ROLES = {"text", "list", "inspect", "read", "search", "source"}
_WRITING_ROLES = {"path", "create", "write", "output", "append", "edit"}


class Option(NamedTuple):
    # The role of its value; "" if it takes none.
    role: str = ""
    # Its value, if any, must be attached, as in -i.bak
    attached_only: bool = False


class Does(NamedTuple):
    verb: str
    lasting: bool
    before: str
    target: str
    after: str


class Alternative(NamedTuple):
    """One test in a condition: an option (with a pattern for its value), or `args`, `arg` or a position."""

    subject: str
    pattern: str


@dataclass(frozen=True)
class Behaviour:
    """The fields that a `when` can replace."""

    does: tuple[Does, ...] = ()
    also: tuple[Does, ...] = ()
    operands: tuple[str, ...] | None = None
    default: str | None = None
    prints: str | None = None
    secret: str | None = None
    warn: str | None = None
    # All of these groups must hold. A group is (whether it is negated, its alternatives).
    condition: tuple[tuple[bool, tuple[Alternative, ...]], ...] = ()


@dataclass
class Program:
    name: str
    parent: "Program | None"
    table: dict[str, Any] = field(default_factory=dict)
    subcommands: "dict[str, Program]" = field(default_factory=dict)

    def find(self, name: str) -> "Program | None":
        return self.subcommands.get(name) or next(
            (each for pattern, each in self._patterns if fnmatchcase(name, pattern)), None
        )

    @cached_property
    def _patterns(self) -> "list[tuple[str, Program]]":
        """The most specific first."""
        patterns = [(name, each) for name, each in self.subcommands.items() if "*" in name]
        return sorted(patterns, key=lambda pair: -len(pair[0]))

    @cached_property
    def fields(self) -> dict[str, Any]:
        model = _top()
        for name in self.table["like"].split() if "like" in self.table else ():
            model = model.subcommands[name]
        fields = model.fields | self.table if "like" in self.table else self.table
        if unknown := fields.keys() - _FIELDS:
            raise ValueError(f"{self.name}: unknown fields {sorted(unknown)}")
        return fields

    @cached_property
    def style(self) -> str:
        style: str = self.fields.get("style") or (self.parent.style if self.parent else "getopt")
        if style not in _STYLES:
            raise ValueError(f"{self.name}: unknown style {style!r}")
        return style

    @cached_property
    def base(self) -> Behaviour:
        return _behaviour(self.fields)

    @cached_property
    def variants(self) -> list[Behaviour]:
        tables: dict[str, dict[str, Any]] = self.fields.get("when", {})
        if unknown := {name for table in tables.values() for name in table} - _VARIANT_FIELDS:
            raise ValueError(f"{self.name}: unknown fields {sorted(unknown)} in a `when`")
        return [_behaviour(table, condition) for condition, table in tables.items()]

    @cached_property
    def _shared(self) -> dict[str, Option]:
        return (self.parent._shared if self.parent else {}) | _options(self.fields.get("shared_flags", ""))

    @cached_property
    def _tested(self) -> dict[str, Option]:
        tests = [each for variant in self.variants for _, group in variant.condition for each in group]
        return {
            each.subject: Option("text" if each.pattern else "")
            for each in tests
            if each.subject.startswith("-")
        }

    @cached_property
    def options(self) -> dict[str, Option]:
        """`*` stands for any other option, and `-#` for a number such as -20."""
        return self._tested | self._shared | _options(self.fields.get("flags", ""))

    @cached_property
    def telling_options(self) -> list[str]:
        """Those that change what the program does."""
        return [
            name
            for name, option in self.options.items()
            if name in self._tested or option.role not in ("", "text")
        ]

    @cached_property
    def only_reads(self) -> bool:
        """Whether it reads and no more, whatever its arguments are."""
        takes_anything = "*" in self.options and any(
            role.endswith("...") for role in self.base.operands or ()
        )
        return takes_anything and self._stays_within(_READING_ROLES, {"read"})

    @cached_property
    def only_writes(self) -> bool:
        """Whether it is a write that none of its options makes worse."""
        is_plain_write = not self.is_sensitive and "handler" not in self.fields
        return is_plain_write and self._stays_within(_READING_ROLES | _WRITING_ROLES, {"read", "write"})

    def _stays_within(self, allowed_roles: set[str], verbs: set[str]) -> bool:
        behaviours = [self.base, *self.variants]
        roles = {option.role or "text" for option in self.options.values()}
        roles |= {role.removesuffix("...") for each in behaviours for role in each.operands or ()}
        sentences = [does for each in behaviours for does in (*each.does, *each.also)]
        return (
            not self.subcommands and roles <= allowed_roles and all(does.verb in verbs for does in sentences)
        )

    @cached_property
    def is_sensitive(self) -> bool:
        """Whether it is a read that a stray option could turn into more."""
        roles = {role.removesuffix("...") for role in self.base.operands or ()}
        return all(does.verb == "read" for does in self.base.does) and not roles & {
            "delete",
            "write",
            "create",
        }

    @cached_property
    def runs_code(self) -> bool:
        return any(does.verb == "run" for does in self.base.does)

    @cached_property
    def about(self) -> set[str]:
        """Options that, given alone, only print help or a version."""
        runs_code = self.runs_code or self.style in ("raw", "posix")
        is_guess = "*" in self.name  # a pattern also matches subcommands that we have never heard of
        usual = "--help" if " " in self.name else "--help --version"  # a subcommand may ignore --version
        usual += f" {self.parent.fields.get('shared_about', '')}" if self.parent else ""
        return set(self.fields.get("about", "" if runs_code or is_guess else usual).split())


def _options(text: str) -> dict[str, Option]:
    options: dict[str, Option] = {}
    for word in text.split():
        if word.startswith("@"):
            options |= _options(_tables()[word])
        else:
            name, kind, role = re.split(r"(?<=..)([=?])|$", word, maxsplit=1)
            options[name] = Option(role or "text", kind == "?") if kind else Option()
    return options


def _sentences(value: str | list[str]) -> tuple[Does, ...]:
    sentences = []
    for text in [value] if isinstance(value, str) else value:
        found = _DOES.fullmatch(text)
        if not found or found[1] not in VERBS:
            raise ValueError(f"{text!r} is not like 'delete: Deletes [the branch {{1}}]'")
        sentences.append(Does(found[1], bool(found[2]), found[3], found[4], found[5]))
    return tuple(sentences)


def _behaviour(table: dict[str, Any], condition: str = "") -> Behaviour:
    groups = []
    for group in filter(None, map(str.strip, condition.split("&"))):
        tests = [re.split(r"[=:>]|$", word, maxsplit=1) for word in group.removeprefix("!").split()]
        groups.append((group.startswith("!"), tuple(Alternative(*test) for test in tests)))
    return Behaviour(
        _sentences(table.get("does", [])),
        _sentences(table.get("also", [])),
        tuple(table["operands"].split()) if "operands" in table else None,
        table.get("default"),
        table.get("prints"),
        table.get("secret"),
        table.get("warn"),
        tuple(groups),
    )


@cache
def _tables() -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for file in sorted((files("effects.shell") / "programs").iterdir(), key=lambda file: file.name):
        if file.name.endswith(".toml"):
            loaded = tomllib.loads(file.read_text(encoding="utf-8"))
            if repeated := tables.keys() & loaded.keys():
                raise ValueError(f"{file.name} repeats {sorted(repeated)}")
            tables |= loaded
    return tables


@cache
def _top() -> Program:
    top = Program("", None)
    for key, table in _tables().items():
        if key.startswith("@"):
            continue
        level = [top]
        for names in key.split():
            level = [
                parent.subcommands.setdefault(name, Program(f"{parent.name} {name}".strip(), parent))
                for parent in level
                for name in names.split("|")
            ]
        for program in level:
            if program.table:
                raise ValueError(f"{program.name} is described twice")
            program.table = table
    return top


def find_program(name: str) -> Program | None:
    return _top().find(name)


def every_program() -> list[Program]:
    programs = [_top()]
    for program in programs:
        programs += program.subcommands.values()
    return programs[1:]
