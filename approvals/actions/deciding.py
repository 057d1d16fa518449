"""A person's decision on a pending call."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from accounts.access import require_role
from accounts.models import Role
from approvals import showing
from approvals.actions.assessing import as_shown, assess_edit
from approvals.actions.runs import stop_locked
from approvals.models import Call, Cause, Status
from approvals.questions import QUESTION_TOOL, exact_answers
from approvals.requests import Answer, Approve, Decision, Deny, Edit
from approvals.transitions import CallConflict, Raced, current, locked_run, move, on_call
from audit.actors import Actor
from audit.log import Entry
from common import exactjson
from common.errors import Invalid
from common.steps import Action, atomic

OUTCOMES = {
    "approve": Status.APPROVED,
    "edit": Status.APPROVED,
    "deny": Status.DENIED,
    "redirect": Status.REDIRECTED,
    "answer": Status.ANSWERED,
}


def decide(actor: Actor, call_id: UUID, decision: Decision) -> Action[Call]:
    require_role(actor, Role.REVIEWER)
    deciding = on_call(actor, call_id, lambda call: _decide(actor, call, decision))
    if not (isinstance(decision, Deny) and decision.stop):
        return (yield from deciding)

    def deny_and_stop(run_id: UUID, reason: str) -> Action[Call]:
        run = yield from locked_run(actor, run_id)
        call = yield from deciding
        yield from stop_locked(actor, run, reason)
        return call

    call = yield from current(actor, call_id)
    return (yield from atomic(deny_and_stop(call.run_id, decision.reason)))


def _decide(actor: Actor, call: Call, decision: Decision) -> Action[Call]:
    if call.status != Status.PENDING:
        raise CallConflict(call, "already_decided")
    if decision.digest != call.digest:
        raise CallConflict(
            call, "stale_digest", "The digest is not this call's current one. Look at it again."
        )
    if call.tool == QUESTION_TOOL and isinstance(decision, Approve | Edit):
        raise Invalid("action", "This call is a question: answer, deny or redirect it")
    words = {name: value for name, value in decision if value and name not in ("action", "digest", "input")}
    if isinstance(decision, Answer):
        if call.tool != QUESTION_TOOL:
            raise Invalid("action", "This call is not a question, so it can't be answered")
        words["answers"] = exact_answers(call.input, showing.for_people(call).input, decision.answers)

    texts = {f"{name}_json": exactjson.dumps(value) for name, value in words.items()}
    masks = yield from showing.masks(texts, call.agent_id, call.salt)
    shown_words = showing.logged(texts, masks)
    action, status = decision.action, OUTCOMES[decision.action]
    fields: dict[str, Any] = {}
    entry = Entry(f"call.{status}", {"digest": call.digest}, shown_words)
    if isinstance(decision, Edit):
        edited = yield from assess_edit(call, decision.input)
        if edited["digest"] == call.digest:
            action = "approve"  # the model must not be told of a change that nobody made
        else:
            entry = as_shown("call.edited", edited, {"digest_seen": call.digest}, shown_words)
            fields |= edited
            if not call.edited:
                fields["original_input_json"] = call.input_json
                fields["masked_original_input_json"] = call.masked_input_json

    now = timezone.now()
    if call.deadline and call.deadline <= now:
        raise Raced  # it expired while the edit was being checked
    if status == Status.DENIED:
        fields["cause"] = Cause.PERSON.value
    if status == Status.APPROVED and not call.deadline_is_agents:
        fields["deadline"] = now + timedelta(seconds=settings.EXPIRY_SECONDS)
    made = {"action": action, "by": actor.name, "channel": actor.channel, "at": now}
    fields["decided_through"] = actor.channel
    fields["decision_json"] = exactjson.dumps(made | words)
    fields["masked_decision_json"] = exactjson.dumps(made | shown_words) if masks else None
    return (yield from move(actor, call, status, entry, decided_by_id=actor.id, decided_at=now, **fields))
