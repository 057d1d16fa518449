"""The endpoints for the audit log. A docstring here is the endpoint's description in OpenAPI."""

from datetime import datetime
from uuid import UUID

from pydantic import Field
from typing_extensions import TypedDict

from agents.calls import Nothing
from agents.replies import CallReply, Object, ObjectOrNull, RunReply, call_with_evidence, run_reply
from agents.routing import Exchange, endpoint
from approvals.history import events
from approvals.history.record import policy_of, record_of


class EventListing(events.EventFilters):
    limit: int = Field(50, ge=1, le=500)
    cursor: int | None = Field(None, ge=0, lt=2**63, description="`next` of the page before.")


class EventReply(TypedDict):
    id: int
    at: datetime
    kind: str
    actor_kind: str
    actor: str
    channel: str
    run_id: UUID | None
    call: UUID | None
    text: str
    data: Object
    content: Object
    content_gone: bool
    seal_position: int | None


class EventPage(TypedDict):
    items: list[EventReply]
    next: int | None


class Version(TypedDict):
    event: int
    digest: str
    risk: str
    policy: Object
    input: ObjectOrNull
    shown: ObjectOrNull


class RecordReply(TypedDict):
    call: CallReply
    run: RunReply
    versions: list[Version]
    events: list[EventReply]


def _event_reply(event: events.Happening) -> EventReply:
    return {
        "id": event.id,
        "at": event.at,
        "kind": event.kind,
        "actor_kind": event.actor_kind,
        "actor": event.who,
        "channel": event.channel,
        "run_id": event.run_id,
        "call": event.call_id,
        "text": f"{event.who} {event.what}",
        "data": event.data,
        "content": event.content,
        "content_gone": event.content_gone,
        "seal_position": event.position,
    }


@endpoint("GET", "events")
async def list_events(exchange: Exchange, request: EventListing) -> EventPage:
    """List the workspace's events, newest first (people). Inputs and outputs are only in a call's record."""
    found, following = await exchange.db.run(
        events.newest(exchange.actor, request, request.limit, request.cursor)
    )
    return {"items": [_event_reply(each) for each in found], "next": following}


@endpoint("GET", "calls/{id}/record")
async def get_record(exchange: Exchange, request: Nothing) -> RecordReply:
    """Read a call's record (people): each version of it as it was shown, its run, and all its events."""
    record = await exchange.db.run(record_of(exchange.actor, exchange.id))
    return {
        "call": call_with_evidence(exchange.actor, record.call),
        "run": run_reply(exchange.actor, record.run),
        "versions": [
            {
                "event": each.id,
                "digest": each.data["digest"],
                "risk": each.data["risk"],
                "policy": policy_of(each),
                "input": each.content.get("input"),
                "shown": each.content.get("shown"),
            }
            for each in record.versions
        ],
        "events": [_event_reply(each) for each in record.events],
    }
