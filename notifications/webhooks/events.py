"""The events, and their bodies."""

from datetime import datetime
from typing import Any

from django.conf import settings

from approvals.models import Call, Status
from common import exactjson
from effects.text import one_line
from notifications.models import Delivery
from notifications.notice import LONGEST_LINE

MEANINGS = {
    "call.requested": "It waits for a person",
    "call.decided": "Approved, denied, redirected or answered",
    "call.expired": "Not decided, or not used, in time",
    "call.cancelled": "Withdrawn or revoked before it ran",
    "call.unknown": "Started, and never reported back",
    "call.finished": "Succeeded or failed",
}
TYPES: dict[str, str] = {
    Status.PENDING: "call.requested",
    Status.APPROVED: "call.decided",
    Status.DENIED: "call.decided",
    Status.REDIRECTED: "call.decided",
    Status.ANSWERED: "call.decided",
    Status.EXPIRED: "call.expired",
    Status.CANCELLED: "call.cancelled",
    Status.UNKNOWN: "call.unknown",
    Status.SUCCEEDED: "call.finished",
    Status.FAILED: "call.finished",
}


def body(event_type: str, at: datetime, data: dict[str, Any]) -> bytes:
    return exactjson.encode({"type": event_type, "timestamp": at.isoformat(), "data": data})


def about_call(delivery: Delivery, call: Call) -> bytes:
    """The call may have moved on by now. Its later decision or end is left to the event that tells of it."""
    decision = None if delivery.about == Status.PENDING else call.decision
    data = {
        "id": call.id,
        "url": call.url,
        "api_url": f"{settings.PUBLIC_URL}/api/v1/calls/{call.id}",
        "workspace": call.workspace_id,
        "agent": call.agent_name,
        "run": call.run_key,
        "run_id": call.run_id,
        "call_id": call.key,
        "status": delivery.about,
        "cause": call.cause if delivery.about == call.status else "",
        "digest": call.digest,
        "tool": call.tool,
        "risk": call.risk,
        "summary": one_line(call.summary, LONGEST_LINE),
        "decision": decision and {name: decision[name] for name in ("action", "by", "channel", "at")},
    }
    return body(TYPES[delivery.about], delivery.created_at, data)
