"""Who has approved a waiting call, who still can, and what stands in the way. It changes nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.utils import timezone
from msgspec.structs import replace

from approvals.models import Call, Status
from common.steps import Action, Query
from policy import demands
from policy.demands import Ballot, Demand

_MEMBERS = """SELECT person.id, email, 'reviewer' = ANY(roles), ARRAY(
  SELECT lower(name) FROM accounts_team team JOIN accounts_team_members ON team_id = team.id
  WHERE user_id = person.id AND workspace_id = %(workspace)s)
FROM accounts_user person JOIN accounts_membership member ON member.user_id = person.id
WHERE member.workspace_id = %(workspace)s AND is_active"""
_TEAMS = "SELECT lower(name), id FROM accounts_team WHERE workspace_id = %(workspace)s"


class Roster(NamedTuple):
    # By person: the approval that each could give in the browser.
    reviewers: dict[int, Ballot]
    emails: frozenset[str]
    # Ids by lower-case name.
    teams: dict[str, int]


class Outlook(NamedTuple):
    roster: Roster
    now: float
    # Each approval so far, and whether it counts.
    votes: list[tuple[dict[str, Any], bool]]
    lacking: list[tuple[Demand, int]]
    # The reviewers whose approval would bring the call nearer to running.
    helpers: dict[int, Ballot]
    # Why it can't get its approvals, as the workspace is now.
    obstacles: list[str]
    remarks: list[str]

    @property
    def waits_for(self) -> str:
        # A looser policy or an escalation can leave nothing lacking, and still nothing passes by itself.
        return demands.in_words(self.lacking, self.now) or "a reviewer to confirm the approvals that it has"

    @property
    def escalations(self) -> list[tuple[str, datetime]]:
        """Those still to come."""
        return [
            (each.escalate_to, datetime.fromtimestamp(each.since + each.escalate_after, UTC))
            for each, _ in self.lacking
            if each.escalate_after and not each.is_escalated(self.now)
        ]

    def helpers_in(self, team_id: int) -> list[int]:
        names = {name for name, id in self.roster.teams.items() if id == team_id}
        return [id for id, ballot in self.helpers.items() if names & ballot.teams]

    def can_help(self, kind: str, id: int) -> bool:
        """Of a `person` or a `team`."""
        return bool(self.helpers_in(id)) if kind == "team" else id in self.helpers


def roster_of(workspace_id: int) -> Action[Roster]:
    members = yield Query(_MEMBERS, {"workspace": workspace_id})
    teams = yield Query(_TEAMS, {"workspace": workspace_id})
    return Roster(
        {id: Ballot(email, frozenset(names), "browser") for id, email, reviews, names in members if reviews},
        frozenset(email for _, email, *_ in members),
        dict(teams),
    )


def outlook_of(call: Call) -> Action[Outlook | None]:
    """None unless the call waits under an ask rule."""
    if call.status != Status.PENDING or not call.demands_json:
        return None
    return outlook_with((yield from roster_of(call.workspace_id)), call)


def outlook_with(roster: Roster, call: Call) -> Outlook:
    now, demanded = timezone.now().timestamp(), call.demands
    if call.is_question:  # the first answer settles it
        demanded = [replace(each, approvals=1) for each in demanded]
    eligible = {id: each for id, each in roster.reviewers.items() if not demands.barred(demanded, each, now)}
    cast = {
        vote["id"]: eligible[vote["id"]]._replace(channel=vote["channel"])
        for vote in call.votes
        if vote["id"] in eligible
    }
    counting = {id: ballot for id, ballot in cast.items() if not demands.barred(demanded, ballot, now)}
    lacking = demands.unmet(demanded, counting.values(), now)
    helpers = {
        id: ballot
        for id, ballot in eligible.items()
        if not lacking or (id not in counting and any(each.admits(ballot, now) for each, _ in lacking))
    }
    obstacles = [
        _obstacle(roster, demanded, each, now)
        for each, count in lacking
        if sum(each.admits(ballot, now) for ballot in helpers.values()) < count
    ]
    votes = [(vote, vote["id"] in counting) for vote in call.votes]
    remarks = list(dict.fromkeys(_remarks(roster, demanded)))
    return Outlook(roster, now, votes, lacking, helpers, obstacles, remarks)


def _obstacle(roster: Roster, demanded: list[Demand], demand: Demand, now: float) -> str:
    admitted = {ballot.email for ballot in roster.reviewers.values() if demand.admits(ballot, now)}
    excluded = admitted & {each.excluded for each in demanded}
    able = len(admitted - excluded)
    reviewers = {ballot.email for ballot in roster.reviewers.values()}
    return " ".join(
        [
            f"The rule “{demand.rule}” needs {demands.in_words([(demand, demand.approvals)], now)}, and "
            + (
                f"only {able} {'person' if able == 1 else 'people'} can approve."
                if able
                else "nobody can approve."
            ),
            *(f"There is no team {name}." for name in demand.teams_at(now) if name not in roster.teams),
            *(f"{email} is not a reviewer here." for email in demand.people if email not in reviewers),
            *(f"{email} is left out, because the run acts for them." for email in sorted(excluded)),
        ]
    )


def _remarks(roster: Roster, demanded: list[Demand]) -> Iterator[str]:
    for each in demanded:
        unknown = f"The rule “{each.rule}” excludes the requester, but Signoff doesn't know who that is"
        if each.requester_unknown:
            yield f"{unknown}: the run names nobody, and its agent has no owner."
        elif each.excluded in roster.emails:
            yield f"The run acts for {each.excluded}, who can't approve this call."
        elif each.excluded:
            yield f"{unknown}: the run names nobody of this workspace."
        if each.browser_only:
            yield "Only approvals given in the browser count."
