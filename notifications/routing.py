"""Whom policy wants told of a waiting call."""

from typing import NamedTuple

from approvals.outlook import Outlook


class Audience(NamedTuple):
    """People and teams by id. It holds only those whose approval would still help."""

    helpers: frozenset[int]
    # Those of them whom a rule asks for, by name or through a team.
    routed: frozenset[int]
    named: frozenset[int]
    teams: frozenset[int]
    # Whether some rule takes any reviewer's approval.
    is_open: bool
    # Too few can approve, which only an admin can put right.
    is_stuck: bool


def audience_of(outlook: Outlook, *, escalation: bool) -> Audience:
    """An escalation is news only to the teams that it brings in."""
    wanted, now = [demand for demand, _ in outlook.lacking], outlook.now
    if escalation:
        names, emails = {each.escalate_to for each in wanted if each.is_escalated(now)}, set()
    else:
        names = {name for each in wanted for name in each.teams_at(now)}
        emails = {email for each in wanted for email in each.people}
    helpers = outlook.helpers.items()
    named = frozenset(id for id, ballot in helpers if ballot.email in emails)
    routed = named | {id for id, ballot in helpers if ballot.teams & names}
    teams = {outlook.roster.teams[name] for _, ballot in helpers for name in ballot.teams & names}
    is_open = not escalation and (not wanted or any(not (each.teams or each.people) for each in wanted))
    return Audience(
        frozenset(outlook.helpers) if is_open else routed,
        routed,
        named,
        frozenset(teams),
        is_open,
        bool(outlook.obstacles) or not (is_open or routed),
    )
