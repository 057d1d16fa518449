"""From a form on a call's page to the action that it asks for."""

from typing import Any

from django.http import QueryDict
from pydantic import TypeAdapter

from approvals.actions import deciding, discussing, executing, revealing
from approvals.models import Call, Status
from approvals.pages.answering import posted_answers
from approvals.pages.remembering import wish_in
from approvals.requests import Comment, HandOver, Reveal, Settlement, decision_from
from audit.actors import Actor
from common.errors import validated
from common.executors import run

QUICK_REASONS = ("Not part of the task.", "Too risky.", "Wrong target.", "Explain why first.")
_COMMENT, _HAND_OVER = TypeAdapter(Comment), TypeAdapter(HandOver)
_SETTLEMENT, _REVEAL = TypeAdapter(Settlement), TypeAdapter(Reveal)


class Unconfirmed(Exception):
    """Approving this call takes a second, deliberate step."""


def is_final(call: Call) -> bool:
    return any(effect["reversible"] is False for effect in call.analysis["effects"])


def denial_reason(form: QueryDict) -> str:
    """A quick reason goes in front of whatever was typed."""
    return " ".join(filter(None, (form.get("quick"), form.get("reason"))))


def act(actor: Actor, call: Call, form: QueryDict) -> dict[str, Any]:
    """Returns the secret by its placeholder if one was revealed."""
    match form.get("action"):
        case "reveal":
            asked = validated(_REVEAL, {"placeholder": form.get("placeholder")}).placeholder
            return {asked: run(revealing.reveal(actor, call.id, asked))}
        case "comment":
            run(discussing.comment(actor, call.id, validated(_COMMENT, {"text": form.get("text")})))
        case "hand_over":
            kind, _, id = form.get("to", "").partition(" ")
            to = validated(_HAND_OVER, {"kind": kind, "id": id, "text": form.get("text")})
            run(discussing.hand_over(actor, call.id, to))
        case "settle":
            found = validated(_SETTLEMENT, {"status": form.get("status"), "reason": form.get("reason")})
            run(executing.settle(actor, call.id, found))
        case "revoke":
            run(executing.revoke(actor, call.id, None))
        case action:
            if (
                action in ("approve", "remember")
                and call.status == Status.PENDING
                and is_final(call)
                and "confirmed" not in form
            ):
                raise Unconfirmed
            words = _words(actor, call, form)
            decision = decision_from({"action": action, "digest": form.get("digest")} | words)
            run(deciding.decide(actor, call.id, decision))
    return {}


def _words(actor: Actor, call: Call, form: QueryDict) -> dict[str, Any]:
    match form.get("action"):
        case "remember":
            return {"action": "approve", "remember": wish_in(form)}
        case "deny":
            return {
                "reason": denial_reason(form),
                "alternative": form.get("alternative"),
                "stop": "stop" in form,
            }
        case "redirect":
            return {"instruction": form.get("instruction")}
        case "answer":
            is_open = call.is_question and call.status == Status.PENDING  # if not, deciding says why
            return {"answers": posted_answers(actor, call, form) if is_open else {}}
    return {}
