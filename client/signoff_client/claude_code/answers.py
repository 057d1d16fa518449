"""What Claude's CLI takes from a hook, and what it gives one. Any other answer can mean "run it"."""

from decimal import Decimal
from typing import Any

from ..records import Call, JsonObject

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


def defer() -> JsonObject:
    return _answer("defer")


def with_choices(input: JsonObject, call: Call) -> JsonObject:
    """An answered question goes ahead: the tool only passes the answers on."""
    given = (call.decision or {})["answers"]
    return input | {"answers": {question: _kept_apart(answer) for question, answer in given.items()}}


def _kept_apart(answer: str | list[str]) -> str | list[str]:
    """The CLI joins several choices with commas, so one that has a comma itself goes in quotes."""
    if isinstance(answer, str) or len(answer) == 1:
        return answer
    return [f"“{each}”" if "," in each else each for each in answer]


def output_of(tool: str, response: Any) -> object:
    if tool == "Bash" and isinstance(response, dict):
        return "\n".join(filter(None, (response.get("stdout"), response.get("stderr"))))
    return None if tool in FILE_TOOLS else response


def would_round(sent: JsonObject, approved: JsonObject) -> bool:
    """Whether an edit brought in a number that JavaScript can't hold. The caller can hold its own."""
    return not _too_exact(approved) <= _too_exact(sent)


def _too_exact(value: object) -> set[int | Decimal]:
    if isinstance(value, dict | list):
        return set().union(*map(_too_exact, value.values() if isinstance(value, dict) else value))
    if isinstance(value, int | Decimal) and Decimal(repr(float(Decimal(value)))) != value:
        return {value}
    return set()
