"""A PreToolUse hook's answers. The CLI takes any other shape for "no decision", which can mean "run it"."""

from ..records import JsonObject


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
