"""The shape of a shell command, as `parsing` and `lexing` deliver it."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


class Unreadable(Exception):
    """We can't be sure how a shell reads this. The message says what, in a few words."""


class Text(NamedTuple):
    text: str
    quoted: bool


class Variable(NamedTuple):
    source: str
    quoted: bool
    name: str
    # What stands between the name and the closing brace, such as ":-" and "default".
    operator: str = ""
    argument: "Parts" = ()


class Substitution(NamedTuple):
    source: str
    quoted: bool
    body: "Block"


class Arithmetic(NamedTuple):
    source: str
    expression: "Parts"


Parts: TypeAlias = tuple[Text | Variable | Substitution | Arithmetic, ...]
# A plain string is a word with nothing to expand.
RawWord: TypeAlias = str | Parts


class Redirect(NamedTuple):
    descriptor: str
    # For a heredoc or a herestring this is "<<", and the target is the text.
    operator: str
    target: RawWord


@dataclass(slots=True)
class Command:
    redirects: list[Redirect] = field(default_factory=list, kw_only=True)


@dataclass(slots=True)
class Simple(Command):
    words: list[RawWord]


@dataclass(slots=True)
class Test(Command):
    """`[[ … ]]`, or `(( … ))` as its one word."""

    words: list[RawWord]


@dataclass(slots=True)
class Group(Command):
    body: "Block"
    subshell: bool


@dataclass(slots=True)
class Choice(Command):
    """`if` or `case`: blocks of which any may or may not run."""

    words: list[RawWord]
    branches: "list[Block]"


@dataclass(slots=True)
class Loop(Command):
    body: "Block"
    # For `for`: the variable and its values, which are the script's arguments if None.
    variable: str = ""
    values: list[RawWord] | None = None


@dataclass(slots=True)
class Function(Command):
    name: str
    body: "Block"


@dataclass(slots=True)
class Unclear(Command):
    """A stretch that can't be read. What stands around it still can."""

    source: str
    cause: str


@dataclass(slots=True)
class Pipeline:
    # "&&" or "||", and "" for the first of a chain.
    joined_by: str
    commands: list[Command] = field(default_factory=list)
    negated: bool = False


@dataclass(slots=True)
class Chain:
    pipelines: list[Pipeline]
    background: bool = False


Block: TypeAlias = list[Chain]
