"""What a change of policy, and the passing of time, do to a call that has not been claimed."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from approvals import topics
from approvals.actions import judging
from approvals.actions.assessing import policy_facts
from approvals.actions.voting import lacking
from approvals.models import ESCALATED, PROGRESS, REMINDER, Call, Cause, Status
from approvals.transitions import changed, move, on_call, save, to_outbox
from audit.actors import system
from audit.log import Entry
from common import exactjson
from common.steps import Action, Announce, Query
from policy import demands
from policy.demands import Demand

BATCH = 100
NOW_ALLOWED = "Policy has changed since it asked, and would now allow this call."
_TOOL_CHANGED = """SELECT redefined_at FROM policy_tool
WHERE workspace_id = %(workspace)s AND name = %(tool)s AND redefined_at IS NOT NULL"""


def still_waiting(call: Call, unmet: list[Demand], changes: dict[str, Any]) -> dict[str, Any]:
    """A rule's expiry replaces the usual one, goes when the rule does, and never outlasts the agent's own."""
    after = changed(call, changes)
    was_lifted = _expires(call.demands) and not _expires(after.demands)
    keeps_deadline = call.deadline_is_agents or not (_expires(unmet) or was_lifted)
    return _waiting(after, unmet, call.deadline if keeps_deadline else None)


def _expires(demanded: list[Demand]) -> bool:
    return any(each.expires_after for each in demanded)


def _waiting(call: Call, unmet: list[Demand], deadline: datetime | None) -> dict[str, Any]:
    """Those who have approved leave the audience, unless all that is left is for someone to confirm."""
    spent = [each.excluded for each in call.demands]
    if unmet:
        anywhere = not any(each.browser_only for each in call.demands)
        spent += [vote["by"] for vote in call.votes if anywhere or vote["channel"] == "browser"]
    audience = demands.audience(unmet or call.demands, timezone.now().timestamp(), spent)
    return judging.waiting(unmet, deadline) | {"audience": audience}


def undecided(call: Call, unmet: list[Demand]) -> dict[str, Any]:
    """The columns that send a call back to people."""
    fields: dict[str, Any] = dict.fromkeys(
        ("decided_by_id", "decided_at", "decided_through", "decision_json")
    )
    fields["asked"] = True
    if call.decision and call.decision["action"] == "edit":  # the model is yet to get its reason
        fields["note"] = call.decision.get("reason", "")
    return fields | _waiting(call, unmet, call.deadline if call.deadline_is_agents else None)


def under_present_policy(call: Call) -> Action[Call]:
    """A pending or approved call, denied or sent back to people if policy now wants that."""
    if call.is_notice:
        return call
    # A grant can run out while nothing else changes, and so can an approver's place in a team.
    if call.epoch == call.present_epoch and not (call.status == Status.APPROVED and _may_lapse(call)):
        return call
    judgement = yield from judging.judged_again(call, call.input_json, call.masked_input_json)
    fields, then = judgement.ruling(call), judgement.verdict.then
    actor, data = system(call.workspace_id, "policy"), policy_facts(fields)
    if then == "deny":
        entry = Entry("call.denied", data | {"cause": Cause.POLICY.value})
        fields |= {"cause": Cause.POLICY.value, "note": judgement.refusal}
        return (yield from move(actor, call, Status.DENIED, entry, **fields))

    votes = (yield from _votes_that_stand(call)) if call.votes else []
    if votes != call.votes:
        fields["votes_json"] = exactjson.dumps(votes)
    unmet = yield from lacking(call, demands.decoded(fields["demands_json"] or "[]"), votes)
    if call.status == Status.APPROVED:
        if then == "allow" or (votes and not unmet):
            return call
        fields |= undecided(changed(call, fields), unmet)
        return (yield from move(actor, call, Status.PENDING, Entry("call.reopened", data), **fields))

    if then == "allow":  # it has interrupted someone already, and nothing passes by itself
        fields |= {"verdict": "ask", "why": NOW_ALLOWED}
    if (fields["why"], fields["demands_json"], votes) == (call.why, call.demands_json, call.votes):
        return call
    fields |= still_waiting(call, unmet, fields)
    return (yield from _tell(call, [Entry("call.rejudged", policy_facts(fields))], PROGRESS, **fields))


def _votes_that_stand(call: Call) -> Action[list[dict[str, Any]]]:
    """Not those of people who no longer review, nor those from before the tool's definition changed."""
    reviewers = yield from judging.ballots_of(call.workspace_id, call.votes)
    votes = [vote for vote in call.votes if vote["id"] in reviewers]
    rows = yield Query(_TOOL_CHANGED, {"workspace": call.workspace_id, "tool": call.tool})
    return [vote for vote in votes if not rows or datetime.fromisoformat(vote["at"]) > rows[0][0]]


def _may_lapse(call: Call) -> bool:
    return bool(call.demands_json or call.grounds.get("grants"))


def _tell(call: Call, entries: list[Entry], about: str, **fields: Any) -> Action[Call]:
    call = yield from save(system(call.workspace_id, "policy"), call, entries, to_outbox(about), **fields)
    yield Announce([topics.call(call.id), topics.run(call.run_id), topics.inbox(call.workspace_id)])
    return call


def apply_new_policy() -> Action[bool]:
    """Puts one batch of waiting calls through a policy that was applied. True if there may be more."""

    def if_pending(call: Call) -> Action[Call]:
        return (yield from under_present_policy(call)) if call.status == Status.PENDING else call

    versions = yield Query(
        "SELECT id, workspace_id, rejudged_to FROM policy_version WHERE rejudged_to IS NOT NULL LIMIT 1", {}
    )
    for version_id, workspace_id, after in versions:
        batch = yield Query(
            """SELECT id FROM approvals_call WHERE workspace_id = %(workspace)s AND status = 'pending'
            AND id > %(after)s ORDER BY id LIMIT %(batch)s""",
            {"workspace": workspace_id, "after": after, "batch": BATCH},
        )
        for (call_id,) in batch:
            yield from on_call(system(workspace_id, "policy"), call_id, if_pending)
        yield Query(
            "UPDATE policy_version SET rejudged_to = %(reached)s WHERE id = %(id)s RETURNING 1",
            {"id": version_id, "reached": batch[-1][0] if len(batch) == BATCH else None},
        )
    return bool(versions)


def remind_and_escalate() -> Action[bool]:
    """One batch. True if there may be more."""
    due = yield Query(
        """SELECT id, workspace_id FROM approvals_call
        WHERE least(remind_at, escalate_at) <= %(now)s AND status = 'pending'
          AND (remind_at IS NOT NULL OR escalate_at IS NOT NULL)
        ORDER BY least(remind_at, escalate_at) LIMIT %(batch)s""",
        {"now": timezone.now(), "batch": BATCH},
    )
    for call_id, workspace_id in due:
        yield from on_call(system(workspace_id, "timer"), call_id, _nudge)
    return len(due) == BATCH


def _nudge(call: Call) -> Action[Call]:
    now = timezone.now()
    if call.status != Status.PENDING or not any(
        at and at <= now for at in (call.remind_at, call.escalate_at)
    ):
        return call
    unmet = yield from lacking(call, call.demands, call.votes)
    fields = _waiting(call, unmet, call.deadline)
    if call.escalate_at and call.escalate_at <= now:
        teams = sorted({each.escalate_to for each in unmet if each.is_escalated(now.timestamp())})
        return (yield from _tell(call, [Entry("call.escalated", {"teams": teams})], ESCALATED, **fields))
    return (yield from _tell(call, [Entry("call.reminded")], REMINDER, **fields))
