"""The answers of the SDK's hooks: Claude Code's, and the few that only a driver gives."""

from ..asking import FORM_TOOL
from ..claude_code.answers import allow, ask, defer, deny, with_choices
from ..errors import Answered, NotRun, SignoffError, TimedOut, not_submitted
from ..records import JsonObject
from .asking import ANSWER
from .permits import WouldRound

__all__ = ["PROTECTED", "allow", "ask", "context", "defer", "deny", "refusal", "why_not", "with_answers"]

PROTECTED = "This call was not run: Claude Code's own rules protect its target."


def context(event: JsonObject, note: str) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": note}}


def refusal(error: SignoffError, input: JsonObject) -> JsonObject:
    """For whatever a gate raised."""
    return allow(with_answers(input, error)) if isinstance(error, Answered) else deny(why_not(error))


def with_answers(input: JsonObject, answered: Answered) -> JsonObject:
    if answered.call.tool == FORM_TOOL:
        return input | {ANSWER: answered.message}
    return with_choices(input, answered.call)


def why_not(error: SignoffError) -> str:
    if isinstance(error, NotRun | TimedOut | WouldRound):
        return error.message
    return not_submitted(error)
