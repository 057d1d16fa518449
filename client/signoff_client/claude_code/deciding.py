"""PreToolUse: takes the call through the gate, and prints the decision."""

import sys

from .. import exact_json
from ..asking import ASK_YOUR_PARENT, CHOICE_TOOL
from ..config import optional_setting
from ..errors import Answered, NotRun, SignoffError, TimedOut, not_submitted
from ..gate import Gate, Permit
from ..records import JsonObject, Provenance, ToolCall
from . import answers, transcript
from .options import PARTING_SECONDS, Options
from .session import Session

# Someone is at a terminal: outlast a restart of the server, but not much more.
RETRY_SECONDS = 10
# No process stays to send heartbeats, so the claim must outlast the tool. A subagent waits for people too.
CLAIM_SECONDS = 3600
LONGEST_CLAIM_SECONDS = 86400
SUBAGENT_TOOLS = ("Agent", "Task")


def open_gate(options: Options, retry_seconds: float | None) -> Gate:
    return Gate(*options.url_and_token(), retry_seconds=retry_seconds, on_pending=lambda call: None)


def request_for(event: JsonObject, session: Session, call_id: str) -> ToolCall:
    model = event.get("model")
    provenance = Provenance(
        model=model if isinstance(model, str) and model else None,
        acts_for=optional_setting(None, "SIGNOFF_ACTS_FOR"),
    )
    return ToolCall(
        event["session_id"],
        call_id,
        event["tool_name"],
        event["tool_input"],
        goal=transcript.goal(session, event),
        cwd=event.get("cwd"),
        provenance=provenance,
        conversation=lambda clues: transcript.conversation(event, clues),
    )


def decide(event: JsonObject, session: Session, options: Options) -> None:
    if event["tool_name"] == CHOICE_TOOL and event.get("agent_id"):
        _print(answers.deny(ASK_YOUR_PARENT))
        return
    gate = open_gate(options, None if optional_setting(None, "SIGNOFF_RETRY_SECONDS") else RETRY_SECONDS)
    request = request_for(event, session, event["tool_use_id"])._replace(
        # Should this process be killed, its call doesn't wait for days.
        expires_in=options.wait + PARTING_SECONDS,
        claim_seconds=_claim_seconds(event["tool_name"], event["tool_input"]),
    )
    try:
        permit = gate.client.perform(gate.admit(request, timeout=options.wait))
    except Answered as answered:
        _print(answers.allow(answers.with_choices(request.input, answered.call)))
    except NotRun as refusal:
        ending = {"continue": False, "stopReason": _stopped(refusal)} if refusal.call.run_stopped else {}
        _print(answers.deny(refusal.message) | ending)
    except TimedOut as error:
        _print(answers.deny(error.message))
    except SignoffError as error:
        raise SignoffError(not_submitted(error)) from None
    else:
        try:
            if answers.would_round(request.input, permit.input):
                raise SignoffError(answers.WOULD_ROUND)
            session.write("call", request.call_id, {"id": permit.call.id, "tool": request.tool})
            _print(_leave(event, permit))
        except BaseException as error:
            gate.client.perform(gate.report(permit, error))
            session.remove("call", request.call_id)
            raise


def _leave(event: JsonObject, permit: Permit) -> JsonObject:
    # The user has said "change nothing yet". A standing rule must not overrule that unseen.
    if event.get("permission_mode") == "plan" and permit.call.risk != "read" and not permit.call.decision:
        return answers.ask()
    return answers.allow(permit.input, permit.message)


def _claim_seconds(tool: str, input: JsonObject) -> float:
    if tool in SUBAGENT_TOOLS:
        return LONGEST_CLAIM_SECONDS
    milliseconds = input.get("timeout") if tool == "Bash" else 0
    own = milliseconds / 1000 if isinstance(milliseconds, int | float) and milliseconds > 0 else 0
    return min(CLAIM_SECONDS + own, LONGEST_CLAIM_SECONDS)


def _stopped(refusal: NotRun) -> str:
    return f"This session was stopped in Signoff: {refusal.call.url}\nUse /clear to start a new one."


def _print(answer: JsonObject) -> None:
    sys.stdout.buffer.write(exact_json.dumps(answer) + b"\n")
    sys.stdout.flush()
