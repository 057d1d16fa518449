"""Proposed rules, what an admin does about them, and how the accepted ones fare."""

from collections import Counter, defaultdict
from typing import NamedTuple

from django.db import transaction

from accounts.access import require_admin
from approvals.autonomy import history
from audit.actors import Actor
from audit.log import Entry, record
from common import exactjson
from common.errors import Conflict, NotNow
from common.executors import query, run
from common.steps import compute
from policy import standing
from policy.actions import apply_policy, current_version, source_of
from policy.loading import stored
from policy.models import Dismissal, Suspension
from policy.proposals import proposing
from policy.proposals.appending import with_rule
from policy.proposals.proposing import Proposal
from policy.rules import Rule

COUNTED_CALLS = 100_000

_USES = """SELECT grounds_json, CASE WHEN status = 'redirected' OR cause = 'person' THEN 'refused'
  WHEN asked THEN 'sampled' ELSE 'allowed' END, count(*)
FROM (SELECT grounds_json, status, cause, asked FROM approvals_call
  WHERE workspace_id = %(workspace)s ORDER BY id DESC LIMIT %(most)s) newest
WHERE grounds_json LIKE '%%"earned":[%%' GROUP BY 1, 2"""


class Earned(NamedTuple):
    name: str
    # None if it was taken out of the policy while it was suspended.
    rule: Rule | None
    suspension: Suspension | None
    allowed: int
    sampled: int
    refused: int


def proposals(workspace_id: int) -> list[Proposal]:
    decided = history.record(workspace_id)
    if len(decided) < proposing.LEAST_APPROVALS:
        return []
    in_force = run(standing.policy_in_force(workspace_id))
    dismissed = set(Dismissal.objects.filter(workspace=workspace_id).values_list("habit_id", flat=True))
    found = run(
        compute(proposing.proposals, in_force.policy, decided, dismissed, in_force.suspended, small=False)
    )
    if found is None:
        raise NotNow(503, "no_proposals", "Proposals could not be worked out just now. Try again later.", 60)
    return found


def _derived_again(workspace_id: int, proposal_id: str) -> Proposal:
    for proposal in proposals(workspace_id):
        if proposal.id == proposal_id:
            return proposal
    detail = "That rule is no longer proposed: the record or the policy has changed. Nothing was done."
    raise Conflict("not_proposed", detail)


def draft_with(workspace_id: int, proposal_id: str) -> tuple[int, str]:
    """The version in force, and its text with the proposed rule."""
    version = current_version(workspace_id)
    number = version.number if version else 0
    return number, with_rule(source_of(workspace_id, number), _derived_again(workspace_id, proposal_id).rule)


def accept(actor: Actor, proposal_id: str) -> None:
    require_admin(actor)
    based_on, draft = draft_with(actor.workspace_id, proposal_id)
    apply_policy(actor, draft, based_on=based_on)


def dismiss(actor: Actor, proposal_id: str) -> None:
    require_admin(actor)
    proposal = _derived_again(actor.workspace_id, proposal_id)
    with transaction.atomic():
        if Dismissal.objects.get_or_create(workspace_id=actor.workspace_id, habit_id=proposal.habit_id)[1]:
            record(actor, Entry("policy.proposal_dismissed", {}, {"rule": proposal.rule.name}))


@transaction.atomic
def restore_dismissed(actor: Actor) -> None:
    require_admin(actor)
    if count := Dismissal.objects.filter(workspace=actor.workspace_id).delete()[0]:
        record(actor, Entry("policy.proposals_restored", {"count": count}))


@transaction.atomic
def reinstate(actor: Actor, suspension_id: int) -> None:
    """By id, so that a page left open can't lift a later suspension of the same rule."""
    require_admin(actor)
    suspension = (
        Suspension.objects.select_for_update().filter(workspace=actor.workspace_id, pk=suspension_id).first()
    )
    if suspension is None:
        raise Conflict("not_suspended", "That suspension has been lifted already.")
    suspension.delete()
    record(actor, Entry("policy.rule_reinstated", {"rule": suspension.rule}))


def earned_rules(workspace_id: int) -> list[Earned]:
    """Suspended ones first. `sampled` includes those that were then refused."""
    rules = {rule.name: rule for rule in stored(source_of(workspace_id)).rules if rule.earned}
    suspensions = {each.rule: each for each in Suspension.objects.filter(workspace=workspace_id)}
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for grounds_json, fate, count in (
        query(_USES, workspace=workspace_id, most=COUNTED_CALLS) if rules else []
    ):
        for name in exactjson.loads(grounds_json).get("earned", ()):
            uses[name].update(dict.fromkeys({fate, "sampled"} if fate == "refused" else {fate}, count))
    return [
        Earned(
            name, rules.get(name), suspensions.get(name), *(uses[name][fate] for fate in Earned._fields[3:])
        )
        for name in dict.fromkeys([*suspensions, *rules])
    ]
