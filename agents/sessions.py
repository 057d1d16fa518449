"""The endpoints of the session store. Each is for an agent, and reaches only its own sessions."""

from datetime import datetime

from typing_extensions import TypedDict

from agents.routing import Exchange, endpoint
from approvals import sessions


class SessionSize(TypedDict):
    bytes: int


class StoredPiece(TypedDict):
    entry: str
    part: int
    text: str


class PiecePage(TypedDict):
    items: list[StoredPiece]
    next: int | None


class ListedSession(TypedDict):
    session: str
    updated_at: datetime


class SessionList(TypedDict):
    items: list[ListedSession]


class SubpathList(TypedDict):
    items: list[str]


class Deletion(TypedDict):
    deleted: bool


@endpoint("POST", "sessions/append")
async def append_to_transcript(exchange: Exchange, request: sessions.Appending) -> SessionSize:
    """Add pieces to a transcript, in order (agent). A repeat of an `entry` and `part` is skipped."""
    return {"bytes": await exchange.db.run(sessions.add(exchange.actor, request))}


@endpoint("GET", "sessions/transcript")
async def read_transcript(exchange: Exchange, request: sessions.Reading) -> PiecePage:
    """Read a transcript, oldest first (agent). Pass `next` as `cursor` until it is null."""
    rows = await exchange.db.run(sessions.page(exchange.actor, request))
    items = [StoredPiece(entry=entry, part=part, text=text) for _, entry, part, text in rows]
    return {"items": items, "next": rows[-1][0] if rows else None}


@endpoint("GET", "sessions")
async def list_sessions(exchange: Exchange, request: sessions.Project) -> SessionList:
    """The project's 1,000 most recently written sessions (agent)."""
    rows = await exchange.db.run(sessions.newest(exchange.actor, request))
    return {"items": [{"session": name, "updated_at": at} for name, at in rows]}


@endpoint("GET", "sessions/subpaths")
async def list_subpaths(exchange: Exchange, request: sessions.SessionKey) -> SubpathList:
    """A session's transcripts other than its main one (agent)."""
    return {"items": await exchange.db.run(sessions.subpaths(exchange.actor, request))}


@endpoint("POST", "sessions/delete")
async def delete_transcript(exchange: Exchange, request: sessions.TranscriptKey) -> Deletion:
    """Delete one transcript or, without `subpath`, all those of the session in that project (agent)."""
    return {"deleted": await exchange.db.run(sessions.delete(exchange.actor, request))}
