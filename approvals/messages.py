"""What became of a call, in words: once for the model, whichever adapter carries it, and once for people."""

from approvals.models import Call, Cause, Status
from common import exactjson

LONGEST_QUOTE = 8000
CHANNELS = {"api": "through the API", "browser": "in the browser", "slack": "in Slack"}
DECIDED = {
    "approve": "approved",
    "edit": "edited and approved",
    "deny": "denied",
    "redirect": "redirected",
    "answer": "answered",
}
# What a person may write in a decision, with the label that it is shown under.
DECISION_LABELS = {"reason": "Reason", "alternative": "Instead", "instruction": "Instruction"}
IN_TERMINAL = "It waits for someone in the agent's terminal, and can't be decided here."
_NOT_RUN = "This call was not run."
_NOT_SINCE_RESTORE = (
    "This call was not run now, but may already have run: Signoff was restored from a backup. "
    "Check whether it took effect before you do anything else about it."
)
_NOTICE_ENDED = "This notice has ended. The call was left to someone in the agent's terminal."
_STOP = "This run was stopped. Make no more tool calls: say briefly where the work stands, and end."
_ERASED = "Its content has since been erased, and it can never run again under this id."
_WITH_EVIDENCE = (
    "Policy sent it back because of its evidence, and no person has refused it. You may call the tool again "
    "with the evidence that the reason asks for. If you can't find any, say so: never invent a source."
)
_FOR_MODEL = {
    Cause.POLICY: "Policy does not allow it. Do not retry it or get the same effect another way.",
    Cause.RUN_STOPPED: _STOP,
    Cause.RUN_FINISHED: "Its run ended first.",
    Cause.REVOKED: "A person took its approval back. Do not retry it or get the same effect another way.",
    Cause.WITHDRAWN: "It was withdrawn before it could run.",
    Cause.PRECONDITIONS_CHANGED: "Something that it depends on changed after it was shown for approval, "
    "so the approval is void. Look at the current state, then ask again if it is still needed.",
    Cause.UNDECIDED: "The request expired before anyone reviewed it. Nobody refused it; you may ask again.",
    Cause.UNCLAIMED: "Its approval expired before it was used. You may ask again.",
}
_FOR_PEOPLE = {
    Cause.POLICY: "Policy denied this call.",
    Cause.RUN_STOPPED: "This call did not run, because its run was stopped.",
    Cause.RUN_FINISHED: "This call did not run, because its run ended first.",
    Cause.REVOKED: "This call's approval was taken back before it ran.",
    Cause.WITHDRAWN: "The agent withdrew this call.",
    Cause.PRECONDITIONS_CHANGED: "This call did not run: something that it depends on has changed.",
    Cause.UNDECIDED: "This call expired before anyone decided.",
    Cause.UNCLAIMED: "This call's approval expired before the agent used it.",
}
_ALREADY_CLAIMED = {
    Status.RUNNING: "This call was already started and has not reported back, so its outcome is unknown. "
    "Do not repeat it; check whether it took effect.",
    Status.UNKNOWN: "This call was started, but its outcome is unknown: it may or may not have taken effect. "
    "Do not repeat it; check first. A person has been asked to look.",
    Status.SUCCEEDED: "This call has already run, and it succeeded. Do not repeat it.",
    Status.FAILED: "This call has already run, and it failed.",
}


def for_model(call: Call, *, claimed: bool = False) -> str | None:
    """`claimed` is true only in the reply that lets the agent run the call."""
    if call.status == Status.PENDING:
        return None
    if call.erased_at:
        stop = _STOP if call.cause == Cause.RUN_STOPPED or "stop" in (call.decision or {}) else ""
        ending = _ALREADY_CLAIMED.get(Status(call.status)) or f"{_NOT_RUN} It was {call.status}."
        parts = [ending, _ERASED, stop]
    elif claimed or call.status == Status.APPROVED:
        parts = [_edit(call), _labelled("The editor's reason", call.note)]
    elif call.claimed_at:
        parts = [_ALREADY_CLAIMED[Status(call.status)], _edit(call), _labelled("A person's note", call.note)]
        parts.append(_labelled("Its output", call.output_json and _quote(call.output)))
    elif call.cause == Cause.POLICY and "misfit" in call.grounds:
        parts = [_NOT_RUN, call.note, "Correct the input, and you may call the tool again."]
    elif call.cause == Cause.POLICY and "wants_evidence" in call.grounds:
        parts = [_NOT_RUN, _WITH_EVIDENCE, _labelled("Reason", call.note)]
    elif call.cause not in ("", Cause.PERSON):
        parts = [_NOT_RUN, _FOR_MODEL[Cause(call.cause)], _labelled("Reason", call.note)]
    else:
        parts = _refusal_or_answer(call)
    if call.restored_at:
        parts = [
            part.replace(_NOT_RUN, _NOT_SINCE_RESTORE, 1) if part.startswith(_NOT_RUN) else part
            for part in parts
        ]
    return "\n".join(filter(None, parts)) or None


def _refusal_or_answer(call: Call) -> list[str]:
    decision = call.decision
    if call.status == Status.ANSWERED:
        return [f"A person answered: {exactjson.dumps(decision['answers'])}"]
    if call.status == Status.REDIRECTED:
        return [f"{_NOT_RUN} A person reviewed it and gave you a new instruction:", decision["instruction"]]
    return [
        f"{_NOT_RUN} A person denied it.",
        _labelled("Reason", decision["reason"]),
        _labelled("What to do instead", decision.get("alternative")),
        _STOP if decision.get("stop") else "Do not retry it or get the same effect another way.",
    ]


def _edit(call: Call) -> str:
    if not call.edited:
        return ""
    before, after = call.original_input, call.input
    lines = ["A person edited this call before approving it. The edited input is what runs, not yours:"]
    for name in before | after:
        if name not in after:
            lines.append(f"- {name} was removed")
        elif name not in before or exactjson.canonical(before[name]) != exactjson.canonical(after[name]):
            lines.append(f"- {name} is now: {_quote(after[name])}")
    lines += [_labelled("Reason", call.decision.get("reason")), "Do not retry your original call."]
    return "\n".join(filter(None, lines))


def _quote(value: object) -> str:
    text = value if isinstance(value, str) and value else exactjson.dumps(value)
    left_out = len(text) - LONGEST_QUOTE
    return text if left_out <= 0 else f"{text[:LONGEST_QUOTE]} [{left_out:,} more characters left out]"


def _labelled(label: str, text: str | None) -> str:
    return f"{label}: {text}" if text else ""


def not_offered(call: Call, action: str) -> str:
    """Why the call does not take this decision. Empty if it does."""
    if action in call.offered:
        return ""
    if call.is_notice:
        return "This is only a notice: it waits for someone in the agent's terminal"
    if action == "answer":
        return "This call is not a question, so it can't be answered"
    choice = f"{', '.join(call.offered[:-1])} or {call.offered[-1]} it"
    if "answer" in call.offered and action != "redirect":
        return f"This call is a question: {choice}"
    return f"This call's agent does not support {action}: {choice}"


def explain_state(call: Call) -> str:
    if call.is_notice:
        return IN_TERMINAL if call.status == Status.PENDING else _NOTICE_ENDED
    if call.status == Status.PENDING:
        return "This call is waiting for a decision."
    if call.cause not in ("", Cause.PERSON):
        return _FOR_PEOPLE[Cause(call.cause)]
    if decision := call.decision:
        return f"{decision['by']} {DECIDED[decision['action']]} this call {CHANNELS[decision['channel']]}."
    return f"{'A remembered approval' if 'grants' in call.grounds else 'Policy'} allowed this call."
