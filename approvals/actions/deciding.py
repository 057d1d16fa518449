"""A person's decision on a pending call."""

from typing import Any
from uuid import UUID

from django.utils import timezone

from accounts.access import require_role
from accounts.models import Role
from approvals import showing
from approvals.actions import judging, rejudging, remembering, voting
from approvals.actions.assessing import as_shown, assess_edit
from approvals.actions.runs import stop_locked
from approvals.messages import not_offered
from approvals.models import PROGRESS, Call, Cause, Status
from approvals.questions import exact_answers
from approvals.requests import Answer, Approve, Decision, Deny, Edit, Redirect
from approvals.transitions import CallConflict, Raced, current, locked_run, move, on_call
from audit.actors import Actor
from audit.log import Entry
from common import exactjson
from common.errors import Invalid
from common.steps import Action, transactional
from policy.demands import Demand
from policy.suspending import suspend

OUTCOMES = {
    "approve": Status.APPROVED,
    "edit": Status.APPROVED,
    "deny": Status.DENIED,
    "redirect": Status.REDIRECTED,
    "answer": Status.ANSWERED,
}
_NOT_WORDS = ("action", "digest", "input", "remember")


def decide(actor: Actor, call_id: UUID, decision: Decision) -> Action[Call]:
    """The call stays pending after an approval or an edit, if policy wants more people."""
    require_role(actor, Role.REVIEWER)
    if isinstance(decision, Deny | Redirect):
        return _refuse(actor, call_id, decision)

    def step(call: Call) -> Action[Call]:
        if call.status == Status.PENDING:
            call = yield from rejudging.under_present_policy(call)
        deciding = _decide(actor, call, decision)
        if isinstance(decision, Approve) and decision.remember:
            _require_as_seen(call, decision)
            offer = yield from remembering.chosen(call, decision.remember)
            deciding = remembering.with_grant(actor, deciding, decision.remember, offer)
        return (yield from deciding)

    return on_call(actor, call_id, step)


@transactional
def _refuse(actor: Actor, call_id: UUID, decision: Deny | Redirect) -> Action[Call]:
    """Any reviewer may, whomever policy has asked."""
    run = None
    if isinstance(decision, Deny) and decision.stop:
        run = yield from locked_run(actor, (yield from current(actor, call_id)).run_id)
    call = yield from on_call(actor, call_id, lambda call: _decide(actor, call, decision))
    if run and isinstance(decision, Deny):
        yield from stop_locked(actor, run, decision.reason)
    yield from suspend(actor, call.grounds.get("earned", ()), "denial", call.run_id, call.id)
    return call


def _require_as_seen(call: Call, decision: Decision) -> None:
    if call.status != Status.PENDING:
        raise CallConflict(call, "already_decided")
    if decision.digest != call.digest:
        raise CallConflict(
            call, "stale_digest", "The digest is not this call's current one. Look at it again."
        )
    if cause := not_offered(call, decision.action):
        raise Invalid("action", cause)


def _decide(actor: Actor, call: Call, decision: Decision) -> Action[Call]:
    _require_as_seen(call, decision)
    words = {name: value for name, value in decision if value and name not in _NOT_WORDS}
    if not isinstance(decision, Deny | Redirect):
        yield from voting.require_eligible(actor, call)
    if isinstance(decision, Answer):
        words["answers"] = yield from exact_answers(call, decision.answers)

    action, status = decision.action, OUTCOMES[decision.action]
    fields: dict[str, Any] = {}
    if isinstance(decision, Edit):
        fields = yield from _edited(call, decision)
        action = action if fields else "approve"  # the model must not be told of a change that nobody made
    texts = {f"{name}_json": exactjson.dumps(value) for name, value in words.items()}
    marked = showing.marked_in(call, fields.get("input_json"))
    masks = yield from showing.masks(texts, call.agent_id, call.salt, marked)
    shown_words = showing.logged(texts, masks)

    now = timezone.now()
    if call.deadline and call.deadline <= now:
        raise Raced  # it expired while the edit was being checked
    unmet: list[Demand] = []
    if status == Status.APPROVED:
        votes, unmet = yield from voting.cast(actor, call, fields)
        fields["votes_json"] = exactjson.dumps(votes)
    if action == "edit":
        data = {"digest_seen": call.digest} | ({"status": Status.PENDING.value} if unmet else {})
        entry = as_shown("call.edited", fields, data, shown_words)
    else:
        entry = Entry("call.voted" if unmet else f"call.{status}", {"digest": call.digest}, shown_words)

    if unmet:
        fields |= rejudging.still_waiting(call, unmet, fields)
        if action == "edit":
            fields["note"] = words.get("reason", "")  # for the model, once others have approved too
        about = Status.PENDING if action == "edit" else PROGRESS
        return (yield from move(actor, call, Status.PENDING, entry, about, **fields))
    if status == Status.DENIED:
        fields["cause"] = Cause.PERSON.value
    if status == Status.APPROVED and not call.deadline_is_agents:
        fields["deadline"] = judging.usual_deadline(now)
    if action == "edit" and call.note:
        fields["note"] = ""
    made = {"action": action, "by": actor.name, "channel": actor.channel, "at": now}
    fields["decided_through"] = actor.channel
    fields["decision_json"] = exactjson.dumps(made | words)
    fields["masked_decision_json"] = exactjson.dumps(made | shown_words) if masks else None
    return (yield from move(actor, call, status, entry, decided_by_id=actor.id, decided_at=now, **fields))


def _edited(call: Call, edit: Edit) -> Action[dict[str, Any]]:
    """The columns that the edit changes: none, if it leaves the input as it is."""
    fields = yield from assess_edit(call, edit.input)
    if fields["digest"] == call.digest:
        return {}
    if not call.edited:
        fields["original_input_json"] = call.input_json
        fields["masked_original_input_json"] = call.masked_input_json
    return fields
