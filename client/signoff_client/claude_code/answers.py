"""What Claude's CLI takes from a hook, and what it gives one. Any other answer can mean "run it"."""

from decimal import Decimal
from typing import Any

from ..records import JsonObject

# Their results repeat whole files, which the server has no need to keep.
FILE_TOOLS = ("Read", "Write", "Edit", "NotebookEdit")
WOULD_ROUND = "This call was not run: a person edited in a number that the Claude CLI would round."


def _answer(decision: str, **details: object) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, **details}}


def allow(input: JsonObject, note: str | None = None) -> JsonObject:
    # The model goes on seeing its own input, so an edit reaches it only as added context.
    return _answer("allow", updatedInput=input, **({"additionalContext": note} if note else {}))


def deny(message: str) -> JsonObject:
    return _answer("deny", permissionDecisionReason=message)


def ask() -> JsonObject:
    return _answer("ask")


def not_submitted(error: Exception) -> str:
    return f"This call was not run, because it could not be put up for approval. {error}"


def output_of(tool: str, response: Any) -> object:
    if tool == "Bash" and isinstance(response, dict):
        return "\n".join(filter(None, (response.get("stdout"), response.get("stderr"))))
    return None if tool in FILE_TOOLS else response


def fits_javascript(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(fits_javascript, value.values() if isinstance(value, dict) else value))
    if type(value) is int:
        return Decimal(repr(float(Decimal(value)))) == value
    return not isinstance(value, Decimal)  # The gate has made a float of every fraction that fits one.
