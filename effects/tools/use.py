"""One call while it is being analysed."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from effects.findings import Findings


class Confirmed(NamedTuple):
    """What an admin has said of a tool that Signoff does not know."""

    risk: str
    sentence: str = ""


@dataclass(slots=True)
class Use:
    findings: Findings
    tool: str
    # A copy of the input with its defaults, which analysers normalize. It is masked at the end.
    values: dict[str, Any]
    # What the agent's machine reports, in any shape at all.
    observed: dict[str, Any]
    # Fields that are unknown or of the wrong type.
    unusable: frozenset[str] = frozenset()
    labels: dict[str, str] = field(default_factory=dict)
    languages: dict[str, str] = field(default_factory=dict)
    reported: list[str] = field(default_factory=list)
    # These two must be masked already. The summary replaces the one made from the effects.
    diff: str | None = None
    summary: str | None = None

    def get(self, name: str) -> Any:
        """The field's value, if it has the type that the tool's schema gives it."""
        return None if name in self.unusable else self.values.get(name)
