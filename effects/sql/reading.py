"""What one way of reading a text found. Several readings are compared before any becomes findings."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from effects.analysis import SEVERITY, VERBS
from effects.findings import shown
from effects.sql.syntax import Statement, Tokens

if TYPE_CHECKING:
    from effects.sql.grammar import Grammar

LONGEST_QUOTE = 80


class Act(NamedTuple):
    verb: str
    before: str
    target: str
    after: str = ""
    lasting: bool = False
    # What the target is, where that matters: "table", "file", "url", "call" (of a function), or "syntax" for
    # a statement that is only opaque because it is not well formed.
    about: str = ""

    @property
    def severity(self) -> int:
        return SEVERITY[VERBS[self.verb][0]]


@dataclass
class Reading:
    text: str
    grammar: "Grammar"
    acts: list[Act] = field(default_factory=list)
    # Each statement, with how many of the acts there were after it.
    statements: list[tuple[Statement, int]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    in_transaction: bool = False
    # It defines or runs code between dollar quotes, which only some databases accept at all.
    has_quoted_body: bool = False
    depth: int = 0

    def add(
        self, verb: str, says: str, target: str, more: str = "", *, lasting: bool = False, about: str = ""
    ) -> None:
        """`says` has `{}` for the target. `more` follows it, and may quote the SQL."""
        before, _, after = says.rpartition("{}")
        self.acts.append(Act(verb, before, target, after + more, lasting, about))

    def unknown(self, tokens: Tokens, about: str = "") -> None:
        self.add("run", "Runs SQL that Signoff can't follow: {}", self.quote(tokens), about=about)

    def normal_form(self, tokens: Tokens) -> str:
        """Without comments, and with one space wherever there was any."""
        pieces, end = [], tokens[0].start if tokens else 0
        for token in tokens:
            text = (
                f"({self.normal_form(token.inner)})"
                if token.kind == "group"
                else self.text[token.start : token.end]
            )
            pieces.append(f" {text}" if token.start > end else text)
            end = token.end
        return "".join(pieces)

    def quote(self, tokens: Tokens) -> str:
        if not tokens:
            return "…"
        start = tokens[0].start
        return shown(self.text[start : min(tokens[-1].end, start + 20 * LONGEST_QUOTE)], LONGEST_QUOTE)
