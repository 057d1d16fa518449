"""The events that decide nothing: outcomes and notices. With nothing open, the client is never loaded."""

from __future__ import annotations

import os
import time

from . import transcript
from .options import Options
from .session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..records import JsonObject

AFTER_TOOL = ("PostToolUse", "PostToolUseFailure")
EVENTS = (*AFTER_TOOL, "PostToolBatch", "PermissionRequest", "UserPromptSubmit", "Stop", "SessionEnd")
NOTICE_SECONDS = 15 * 60


def report_outcomes(event: JsonObject, session: Session, options: Options) -> None:
    """An outcome is saved first, so that a later event can deliver what this one couldn't."""
    if not (calls := session.all("call")):
        return
    from ..errors import ApiError
    from ..output import reportable
    from .deciding import open_gate

    unended = {id: call for id, call in calls.items() if "status" not in call}
    for id, (failed, output) in _endings(event, unended).items():
        calls[id] |= {"status": "failed" if failed else "succeeded", "output": reportable(output)}
        session.write("call", id, calls[id])
    client = open_gate(options, 0).client
    for id, call in calls.items():
        if "status" in call:
            try:
                client.report(call["id"], call["status"], call["output"])
            except ApiError as error:
                if error.status not in (404, 409):  # Those mean that it's gone, or a person settled it.
                    raise
            session.remove("call", id)


def _endings(event: JsonObject, calls: dict[str, JsonObject]) -> dict[str, tuple[bool, object]]:
    """For each call that this event shows to have ended: whether it failed, and its output."""
    from .answers import output_of

    name = event["hook_event_name"]
    if name in AFTER_TOOL:
        if (id := event.get("tool_use_id")) not in calls:
            return {}
        if name == "PostToolUseFailure":
            return {id: (True, event.get("error"))}
        return {id: (False, output_of(calls[id]["tool"], event.get("tool_response")))}
    # Claude Code skips both Post events for a call that it refuses itself, or that its user does.
    # Only the transcript tells that from a Post hook that died. What it doesn't show stays unknown.
    blocks = transcript.results(event, list(calls)) if calls else {}
    return {
        id: (True, block.get("content"))
        if block.get("is_error")
        else (False, output_of(calls[id]["tool"], block.get("content")))
        for id, block in blocks.items()
    }


def give_notice(event: JsonObject, session: Session, options: Options) -> None:
    from .deciding import open_gate, request_for

    key = os.urandom(16).hex()  # This event has no tool_use_id.
    notice = {"agent": event.get("agent_id"), "about": _about(event), "at": time.time()}
    request = request_for(event, session, key)._replace(decisions=[], expires_in=NOTICE_SECONDS)
    call = open_gate(options, 0).client.submit(request)
    session.write("notice", key, notice | {"id": call.id})


def withdraw_notices(event: JsonObject, session: Session, options: Options) -> None:
    started = time.time()
    for key, notice in session.all("notice").items():
        if notice["at"] <= started and _has_moved_on(event, notice):
            from ..errors import ApiError
            from .deciding import open_gate

            try:
                open_gate(options, 0).client.cancel(notice["id"], "The session has moved on.")
            except ApiError as error:
                if error.status not in (404, 409):  # Those mean that it has ended already.
                    raise
            session.remove("notice", key)


def _has_moved_on(event: JsonObject, notice: JsonObject) -> bool:
    if event["hook_event_name"] in AFTER_TOOL:  # A parallel call's prompt may still be open.
        return bool(_about(event) == notice["about"])
    return bool(event["hook_event_name"] == "SessionEnd" or event.get("agent_id") == notice["agent"])


def _about(event: JsonObject) -> int:
    import json
    from zlib import crc32

    return crc32(json.dumps([event.get("tool_name"), event.get("tool_input")], sort_keys=True).encode())
