"""A PreToolUse hook's answers. The CLI takes any other shape for "no decision", which can mean "run it"."""

from ..errors import Answered, NotRun, SignoffError, TimedOut
from ..records import JsonObject
from .permits import WouldRound

PROTECTED = "This call was not run: Claude Code's own rules protect its target."


def _answer(decision: str, **details: object) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, **details}}


def allow(input: JsonObject, note: str | None = None) -> JsonObject:
    # The model goes on seeing its own input, so an edit reaches it only as added context.
    return _answer("allow", updatedInput=input, **({"additionalContext": note} if note else {}))


def deny(message: str) -> JsonObject:
    return _answer("deny", permissionDecisionReason=message)


def defer() -> JsonObject:
    return _answer("defer")


def ask() -> JsonObject:
    return _answer("ask")


def context(event: JsonObject, note: str) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": note}}


def refusal(error: SignoffError, input: JsonObject) -> JsonObject:
    """For whatever a gate raised. An answered question goes ahead: the tool only passes the answers on."""
    return allow(with_answers(input, error)) if isinstance(error, Answered) else deny(why_not(error))


def with_answers(input: JsonObject, answered: Answered) -> JsonObject:
    return input | {"answers": (answered.call.decision or {})["answers"]}


def why_not(error: SignoffError) -> str:
    if isinstance(error, NotRun | TimedOut | WouldRound):
        return error.message
    return f"This call was not run, because it could not be put up for approval. {error}"
