"""From approval to outcome: claim, heartbeat, report, withdraw, and what time does to a call."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from accounts.access import require_agent, require_role
from accounts.models import Role
from approvals import shortening, showing
from approvals.actions.braking import require_unpaused
from approvals.actions.judging import standing_of
from approvals.actions.rejudging import under_present_policy
from approvals.models import UNCLAIMED, Call, Cause, Status
from approvals.requests import Claim, Outcome, Settlement
from approvals.transitions import CallConflict, current, end, move, on_call, save
from audit.actors import Actor, system
from audit.log import Entry
from common import exactjson
from common.errors import Invalid
from common.steps import Action, Query, atomic

SWEEP_BATCH = 200


def _claim_deadline(asked: float | None = None) -> datetime:
    return timezone.now() + timedelta(seconds=max(settings.CLAIM_SECONDS, asked or 0))


def claiming(digest: str, attempt: str | None, seconds: float | None = None) -> tuple[Entry, dict[str, Any]]:
    fields = {"claimed_at": timezone.now(), "attempt": attempt or "", "deadline": _claim_deadline(seconds)}
    return Entry("call.claimed", {"digest": digest}), fields


def claim(actor: Actor, call_id: UUID, request: Claim) -> Action[Call]:
    """Returns only to the one execution that may run the call."""
    require_agent(actor)

    def step(call: Call) -> Action[Call]:
        lost_reply = call.status == Status.RUNNING and request.attempt == call.attempt
        if call.claimed_at and not lost_reply:
            raise CallConflict(call, "already_claimed", "This call has already been claimed.")
        if call.status != Status.APPROVED and not lost_reply:
            raise CallConflict(call, "not_approved")
        if request.digest != call.digest:
            raise CallConflict(call, "stale_digest", "This is not the digest of what was approved.")
        if lost_reply:
            return (yield from save(actor, call, [], deadline=_claim_deadline(request.claim_seconds)))
        require_unpaused((yield from standing_of(call)))
        call = yield from under_present_policy(call)
        if call.status != Status.APPROVED:
            raise CallConflict(call, "not_approved")
        if changed := _changed_preconditions(call, request.preconditions):
            call = yield from end(actor, call, Status.CANCELLED, Cause.PRECONDITIONS_CHANGED, changed)
            raise CallConflict(call, "preconditions_changed")
        entry, fields = claiming(call.digest, request.attempt, request.claim_seconds)
        return (yield from move(actor, call, Status.RUNNING, entry, **fields))

    return on_call(actor, call_id, step)


def _changed_preconditions(call: Call, now: dict[str, Any] | None) -> str:
    if call.preconditions is None:
        return ""
    if now is None:
        raise Invalid(
            "preconditions", "This call was submitted with preconditions: send their present values"
        )
    changed = [
        name
        for name, value in call.preconditions.items()
        if name not in now or exactjson.canonical(now[name]) != exactjson.canonical(value)
    ]
    note = f"Changed: {', '.join(changed)}".replace("\0", "␀") if changed else ""
    return shortening.shortened(note, shortening.LONGEST_PROSE)


def keep_claim(actor: Actor, call_id: UUID) -> Action[Call]:
    require_agent(actor)

    def step(call: Call) -> Action[Call]:
        if call.status != Status.RUNNING:
            raise CallConflict(call, "not_running", f"This call is {call.status}, not running.")
        return save(actor, call, [], deadline=_claim_deadline())

    return on_call(actor, call_id, step)


def report(actor: Actor, call_id: UUID, outcome: Outcome) -> Action[Call]:
    require_agent(actor)

    def step(call: Call) -> Action[Call]:
        if call.status == outcome.status:
            return call
        if call.status not in (Status.RUNNING, Status.UNKNOWN):
            raise CallConflict(call, "not_running", f"This call is {call.status}, so it takes no outcome.")
        texts = {"output_json": shortening.output_json(outcome.output)}
        masks = yield from showing.masks(texts, call.agent_id, call.salt, showing.marked_in(call))
        late = call.status == Status.UNKNOWN
        entry = Entry(f"call.{outcome.status}", {"late": late}, showing.logged(texts, masks))
        fields = texts | {"masked_output_json": masks.get("output_json")}
        return (yield from move(actor, call, Status(outcome.status), entry, **fields))

    return on_call(actor, call_id, step)


def settle(actor: Actor, call_id: UUID, settlement: Settlement) -> Action[Call]:
    """A person has found out what became of a call that never reported back."""
    require_role(actor, Role.REVIEWER)

    def step(call: Call) -> Action[Call]:
        if call.status != Status.UNKNOWN:
            raise CallConflict(
                call, "not_unknown", f"This call is {call.status}, so there is nothing to settle."
            )
        said = yield from showing.said_of(call, note=settlement.reason)
        entry = Entry("call.settled", {"status": settlement.status}, said)
        return (yield from move(actor, call, Status(settlement.status), entry, note=settlement.reason))

    return on_call(actor, call_id, step)


def withdraw(actor: Actor, call_id: UUID, reason: str | None) -> Action[Call]:
    require_agent(actor)

    def step(call: Call) -> Action[Call]:
        if call.status == Status.CANCELLED:
            return call
        if call.status not in UNCLAIMED:
            raise CallConflict(call, "not_open", f"This call is {call.status}, so it can't be withdrawn.")
        return (yield from end(actor, call, Status.CANCELLED, Cause.WITHDRAWN, reason or ""))

    return on_call(actor, call_id, step)


def revoke(actor: Actor, call_id: UUID, reason: str | None) -> Action[Call]:
    """A person takes an approval back before the agent has used it."""
    require_role(actor, Role.REVIEWER)

    def step(call: Call) -> Action[Call]:
        if call.status != Status.APPROVED:
            raise CallConflict(
                call, "not_approved", f"This call is {call.status}, so there is no approval to take back."
            )
        return end(actor, call, Status.CANCELLED, Cause.REVOKED, reason or "")

    return on_call(actor, call_id, step)


def apply_deadlines() -> Action[int]:
    """Expire, or mark unknown, one batch of overdue calls. Returns how many there were."""

    def batch() -> Action[int]:
        due = yield Query(
            """SELECT id, workspace_id FROM approvals_call WHERE deadline <= %(now)s
            ORDER BY deadline LIMIT %(batch)s FOR NO KEY UPDATE SKIP LOCKED""",
            {"now": timezone.now(), "batch": SWEEP_BATCH},
        )
        for call_id, workspace_id in due:
            yield from current(system(workspace_id, "timer"), call_id)
        return len(due)

    return atomic(batch())
