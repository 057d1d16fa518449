"""Whose approvals a call needs. Each matching ask rule makes one demand, and all of them hold."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

ANYONE = "anyone"


class Ballot(NamedTuple):
    """An approval by someone who is still a reviewer. Teams are in lower case."""

    email: str
    teams: frozenset[str]
    channel: str


class Demand(msgspec.Struct, frozen=True, omit_defaults=True):
    """Its fields are its rule's (see `rules.Rule`). Times are seconds after `since`, a Unix time."""

    rule: str
    approvals: int = 1
    teams: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    # The person for whom the run acts, if the rule keeps them from approving.
    excluded: str = ""
    browser_only: bool = False
    remind_after: float | None = None
    escalate_after: float | None = None
    escalate_to: str = ""
    expires_after: float | None = None
    since: float = 0
    # The rule would keep that person from approving, but nobody is known.
    requester_unknown: bool = False

    def is_escalated(self, now: float) -> bool:
        return self.escalate_after is not None and now >= self.since + self.escalate_after

    def teams_at(self, now: float) -> tuple[str, ...]:
        return (*self.teams, self.escalate_to) if self.is_escalated(now) else self.teams

    def admits(self, ballot: Ballot, now: float) -> bool:
        if not (self.teams or self.people):
            return True
        return ballot.email in self.people or not ballot.teams.isdisjoint(self.teams_at(now))

    def whom(self, now: float) -> str:
        if not (self.teams or self.people):
            return "any reviewer"
        return " or ".join([*(f"team {name}" for name in dict.fromkeys(self.teams_at(now))), *self.people])


decoded = msgspec.json.Decoder(list[Demand]).decode


def encoded(demands: Sequence[Demand]) -> str | None:
    return msgspec.json.encode(demands).decode() if demands else None


def barred(demands: Sequence[Demand], ballot: Ballot, now: float) -> str:
    """Why this approval would count for nothing. Empty if it counts."""
    for demand in demands:
        if ballot.email == demand.excluded:
            return f"This run acts for you, so the rule “{demand.rule}” keeps you from approving its call."
    if demands and not any(demand.admits(ballot, now) for demand in demands):
        whom = " and ".join(dict.fromkeys(demand.whom(now) for demand in demands))
        return f"Policy sends this call to {whom}."
    for demand in demands:
        if demand.browser_only and ballot.channel != "browser":
            return f"The rule “{demand.rule}” takes approvals only in the browser, on the review page."
    return ""


def unmet(demands: Sequence[Demand], ballots: Iterable[Ballot], now: float) -> list[tuple[Demand, int]]:
    """The demands that lack approvals, and how many each lacks."""
    counting = {ballot.email: ballot for ballot in ballots if not barred(demands, ballot, now)}.values()
    lacking = [(each, each.approvals - sum(each.admits(one, now) for one in counting)) for each in demands]
    return [(demand, count) for demand, count in lacking if count > 0]


def in_words(lacking: Sequence[tuple[Demand, int]], now: float) -> str:
    """Such as "1 more approval from team finance"."""
    needs = (
        f"{count} {'more ' * (count < demand.approvals)}approval{'s' * (count > 1)} from {demand.whom(now)}"
        for demand, count in lacking
    )
    return " and ".join(dict.fromkeys(needs))


def audience(demands: Iterable[Demand], now: float, spent: Iterable[str] = ()) -> list[str] | None:
    """Whom to ask (`team NAME`, `person EMAIL`, ANYONE) and whom not (`not EMAIL`). None if simply anyone.

    It also says how many are needed, so that calls with equal audiences can be approved by the same people.
    """
    names = {f"not {email}" for email in spent if email}
    for demand in demands:
        if demand.excluded:
            names.add(f"not {demand.excluded}")
        if demand.approvals > 1 or demand.teams or demand.people:
            names.add(f"needs {demand.approvals} from {demand.whom(now)}")
        names |= {f"team {name}" for name in demand.teams_at(now)}
        names |= {f"person {email}" for email in demand.people}
        if not (demand.teams or demand.people):
            names.add(ANYONE)
    return sorted(names) if names - {ANYONE} else None
