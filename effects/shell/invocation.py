"""One program with its arguments sorted out, as roles and handlers see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from effects.findings import Findings
from effects.shell import files
from effects.shell.knowledge import Program
from effects.shell.scope import Scope
from effects.shell.words import UNKNOWN_OUTPUT, Stream, Word

if TYPE_CHECKING:
    from effects.shell.walker import Walker


class Given(NamedTuple):
    name: str
    role: str = ""
    value: Word | None = None


@dataclass(slots=True)
class Invocation:
    walker: "Walker"
    scope: Scope
    stdin: Stream
    program: Program
    # All words, the program's name first.
    words: list[Word]
    # The program's name and its subcommands, as written.
    names: list[str]
    options: list[Given] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)
    # How many operands stood before `--`, if there was one.
    before_dashes: int | None = None
    # Arguments that we can't account for. Each makes the command opaque.
    unexplained: list[Word] = field(default_factory=list)
    # The words that were taken for paths, with their roles.
    paths: list[tuple[str, Word]] = field(default_factory=list)
    output: Stream = UNKNOWN_OUTPUT

    @property
    def findings(self) -> Findings:
        return self.walker.findings

    @property
    def line(self) -> str:
        return " ".join(
            word.text if word.text and " " not in word.text else f"'{word.text}'" for word in self.words
        )

    def has(self, *names: str) -> bool:
        return any(option.name in names for option in self.options)

    def values(self, *names: str) -> list[Word]:
        return [option.value for option in self.options if option.name in names and option.value is not None]

    def value(self, *names: str) -> Word | None:
        return next(reversed(self.values(*names)), None)

    def touch(self, how: str, word: Word) -> None:
        self.paths.append((how, word))
        files.touch(self.walker, self.scope, how, word)

    def run(self, words: list[Word], scope: Scope | None = None) -> None:
        """Runs another program, whose output becomes this one's."""
        self.output = self.walker.run(words, scope or self.scope.subshell(), self.stdin)


Role = Callable[[Invocation, Word], None]
Handler = Callable[[Invocation], None]
ROLES: dict[str, Role] = {}
HANDLERS: dict[str, Handler] = {}


def role(name: str) -> Callable[[Role], Role]:
    """Registers what it means that an argument has this role."""
    return lambda function: ROLES.setdefault(name, function)


def handler(name: str) -> Callable[[Handler], Handler]:
    """Registers code that runs after a program's roles and sentences."""
    return lambda function: HANDLERS.setdefault(name, function)
