"""A policy, once its file has been read. Durations are in seconds."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal
from uuid import uuid4

Then = Literal["allow", "ask", "deny"]


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    when: str
    then: Then
    reason: str = ""

    # For `ask`. Teams and people are in lower case, and any one of them will do.
    approvals: int = 1
    teams: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    not_requester: bool = False
    browser_only: bool = False
    remind_after: float | None = None
    escalate_after: float | None = None
    escalate_to: str = ""
    expires_after: float | None = None

    # For `allow`. A denial or an incident suspends an earned rule. `sample` is the share that still asks.
    earned: bool = False
    sample: float = 0


@dataclass(frozen=True, slots=True)
class Limits:
    calls_per_run: int | None = None
    cost_per_run: Decimal | None = None
    errors_in_a_row: int | None = None
    denials_per_run: int | None = None
    calls_per_minute: int | None = None


NO_LIMITS = Limits()


@dataclass(frozen=True, eq=False)
class Policy:
    rules: tuple[Rule, ...] = ()
    # Where no rule matches.
    reads: Literal["allow", "ask"] = "allow"
    unlisted_tools: Literal["ask", "deny"] = "ask"
    limits: Limits = NO_LIMITS
    # By the agent's name in lower case. Each is whole: it includes what it takes over from `limits`.
    agent_limits: dict[str, Limits] = field(default_factory=dict)
    # Unlike its address, this survives being sent to another process, whose caches then recognise it.
    identity: int = field(default_factory=lambda: uuid4().int, init=False, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)

    def limits_of(self, agent: str) -> Limits:
        return self.agent_limits.get(agent.lower(), self.limits)


DEFAULT = Policy()
