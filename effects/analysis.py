from dataclasses import dataclass, field
from typing import Any, Literal

Risk = Literal["read", "write", "opaque", "external_message", "destructive"]


@dataclass(frozen=True, slots=True)
class Effect:
    verb: str
    target: str
    reversible: bool | None = None


@dataclass(slots=True)
class Analysis:
    risk: Risk
    summary: str
    parameters: dict[str, Any]
    effects: list[Effect]
    warnings: list[str] = field(default_factory=list)
    touches_secrets: bool = False
