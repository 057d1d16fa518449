"""Where a decided call stands on its way to an outcome."""

from typing import Any, NamedTuple

from approvals.messages import DECISION_LABELS, explain_state
from approvals.models import Call, Status
from approvals.templatetags.calls import status_label
from common import exactjson

_ENDINGS = {Status.SUCCEEDED: "done", Status.FAILED: "failed", Status.UNKNOWN: "unknown"}


class Step(NamedTuple):
    label: str
    state: str


def answers_in_words(decision: dict[str, Any]) -> list[tuple[str, str]]:
    """Several picks get a line each, since a label may have a comma."""
    words = []
    for question, answer in decision.get("answers", {}).items():
        parts = answer if isinstance(answer, list) and answer else [answer]
        lines = (each if isinstance(each, str) else exactjson.dumps(each) for each in parts)
        words.append((question, "\n".join(lines)))
    return words


def progress(call: Call, was_resumed: bool) -> dict[str, Any]:
    decision = call.decision or {}
    words = [(label, decision[name]) for name, label in DECISION_LABELS.items() if name in decision]
    words += answers_in_words(decision)
    output = call.output if isinstance(call.output, str | None) else exactjson.pretty(call.output)
    return {
        "steps": _steps(call, was_resumed),
        "state": explain_state(call),
        "now_doing": _now_doing(call),
        "words": [*words, ("Note", call.note)] if call.note else words,
        "output": output or None,
    }


def _steps(call: Call, was_resumed: bool) -> list[Step]:
    resuming = [Step("Resumed", "ahead" if call.parked else "done")] if call.parked or was_resumed else []
    if not (call.claimed_at or call.status == Status.APPROVED):
        return [Step(status_label(call), "done"), *resuming] if resuming else []
    if call.status == Status.APPROVED:
        rest = [Step("Running", "ahead"), Step("Outcome", "ahead")]
    elif call.status == Status.RUNNING:
        rest = [Step("Running", "now"), Step("Outcome", "ahead")]
    else:
        rest = [Step("Started", "done"), Step(status_label(call), _ENDINGS[Status(call.status)])]
    return [Step("Approved" if call.decision else "Allowed", "done"), *resuming, *rest]


def _now_doing(call: Call) -> str:
    if call.parked:
        return "Its run has exited, and goes on when a worker (signoff-agent work) resumes it."
    if call.status == Status.APPROVED:
        return "Waiting for the agent to start it."
    if call.status == Status.UNKNOWN:
        return "It was started, and may or may not have taken effect. It will not be run again."
    return ""
