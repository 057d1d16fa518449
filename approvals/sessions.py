"""Transcripts that an agent keeps here, to resume a session on another machine. Only that agent reads them.

They are opaque text, unmasked, in pieces small enough for a request. An entry is one piece or several.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from django.utils import timezone
from pydantic import Field, StringConstraints

from accounts.access import require_agent
from approvals.actions.runs import require_lease
from approvals.models import Run
from approvals.requests import Name, Request
from audit.actors import Actor
from audit.log import Entry, append
from common.errors import Conflict, Refusal
from common.steps import Action, Query, select, transactional

MIB = 1024 * 1024
LARGEST_SESSION_MIB = 128
MOST_PIECES = 2000
PAGE_BYTES = 2 * MIB
MOST_LISTED = 1000


class Project(Request):
    project: Name


class SessionKey(Project):
    session: Name = Field(description="If a run has the same name, the two are erased together.")


class TranscriptKey(SessionKey):
    subpath: Name | None = Field(None, description="Left out for the session's main transcript.")


class Piece(Request):
    entry: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{1,64}$")]
    part: Annotated[int, Field(ge=0, lt=10_000)] = 0
    text: Annotated[str, StringConstraints(min_length=1, max_length=MIB, pattern=r"^[^\x00]*$")]


class Appending(TranscriptKey):
    pieces: Annotated[list[Piece], Field(min_length=1, max_length=MOST_PIECES)]
    lease: Name | None = Field(None, description="Refuse unless this lease holds the run of that name.")


class Reading(TranscriptKey):
    cursor: Annotated[int, Field(ge=0, lt=2**63)] = 0


_SESSION = "SELECT id FROM approvals_storedsession WHERE agent_id = %(agent)s AND name = %(session)s"
_OF_PROJECT = f"session_id = ({_SESSION}) AND project = %(project)s"
_OPEN = """INSERT INTO approvals_storedsession AS kept (workspace_id, agent_id, name, updated_at)
VALUES (%(workspace)s, %(agent)s, %(session)s, %(now)s)
ON CONFLICT (agent_id, name) DO UPDATE SET updated_at = %(now)s RETURNING id, size, erased_at"""
_HAS_ERASED_CALL = "SELECT 1 FROM approvals_call WHERE run_id = %(run)s AND erased_at IS NOT NULL LIMIT 1"
# Binary, because escaping the texts for an array literal would hold up the event loop.
_ADD = """WITH added AS (
INSERT INTO approvals_transcriptpiece (session_id, project, subpath, entry, part, text)
SELECT %(id)s, %(project)s, %(subpath)s, entry, part, text
FROM unnest(%(entries)s::text[], %(parts)s::int[], %(texts)b::text[])
  WITH ORDINALITY AS sent (entry, part, text, n)
ORDER BY n ON CONFLICT DO NOTHING RETURNING octet_length(text) AS size)
UPDATE approvals_storedsession SET size = size + (SELECT coalesce(sum(size), 0) FROM added)
WHERE id = %(id)s RETURNING size"""
# Appends hold the session's lock, so within a session ids do commit in order.
_PAGE = f"""SELECT id, entry, part, text FROM (
  SELECT *, sum(octet_length(text)) OVER (ORDER BY id) - octet_length(text) AS before FROM (
    SELECT id, entry, part, text FROM approvals_transcriptpiece
    WHERE {_OF_PROJECT} AND subpath = %(subpath)s AND id > %(cursor)s
    ORDER BY id LIMIT {MOST_PIECES}) following
) measured WHERE before < {PAGE_BYTES} ORDER BY id"""
_DELETE = f"""WITH gone AS (
DELETE FROM approvals_transcriptpiece WHERE {_OF_PROJECT} AND %(subpath)s IN ('', subpath)
RETURNING octet_length(text) AS size)
UPDATE approvals_storedsession SET size = size - (SELECT sum(size) FROM gone)
WHERE id = ({_SESSION}) AND EXISTS (SELECT FROM gone) RETURNING 1"""


def _params(actor: Actor, key: Project) -> dict[str, Any]:
    require_agent(actor)
    given = key.model_dump(exclude={"pieces"}, exclude_none=True)
    return {"subpath": "", **given, "agent": actor.id, "workspace": actor.workspace_id}


@transactional
def add(actor: Actor, request: Appending) -> Action[int]:
    """Returns the session's size. A piece that is there already is skipped."""
    params = _params(actor, request)
    [(session_id, size, erased)] = yield Query(_OPEN, params | {"now": timezone.now()})
    for run in (yield from select(Run, "WHERE agent_id = %(agent)s AND key = %(session)s", **params)):
        if request.lease:
            require_lease(run, request.lease)
        if not size:  # An erasure may have come before the first append.
            erased = erased or run.erased_at or (yield Query(_HAS_ERASED_CALL, {"run": run.id}))
    if erased:
        raise Conflict("erased", "This session's transcript was erased, so nothing can be added to it.")
    columns = {
        "entries": [piece.entry for piece in request.pieces],
        "parts": [piece.part for piece in request.pieces],
        "texts": [piece.text for piece in request.pieces],
    }
    [(grown,)] = yield Query(_ADD, params | columns | {"id": session_id})
    if grown > LARGEST_SESSION_MIB * MIB:
        raise Refusal(413, "too_large", f"A session's transcripts are limited to {LARGEST_SESSION_MIB} MiB.")
    if not size:
        yield from append(actor, Entry("session.stored", {"session": request.session}))
    return int(grown)


def page(actor: Actor, request: Reading) -> Action[list[tuple[int, str, int, str]]]:
    return list((yield Query(_PAGE, _params(actor, request))))


def newest(actor: Actor, request: Project) -> Action[list[tuple[str, datetime]]]:
    listing = f"""SELECT name, updated_at FROM approvals_storedsession kept
    WHERE agent_id = %(agent)s AND EXISTS (SELECT FROM approvals_transcriptpiece
      WHERE session_id = kept.id AND project = %(project)s AND subpath = '')
    ORDER BY updated_at DESC LIMIT {MOST_LISTED}"""
    return list((yield Query(listing, _params(actor, request))))


def subpaths(actor: Actor, request: SessionKey) -> Action[list[str]]:
    distinct = f"SELECT DISTINCT subpath FROM approvals_transcriptpiece WHERE {_OF_PROJECT} AND subpath > ''"
    return [subpath for (subpath,) in (yield Query(distinct, _params(actor, request)))]


@transactional
def delete(actor: Actor, request: TranscriptKey) -> Action[bool]:
    """The agent's own tidying. Unlike an erasure, it leaves the name free to be used again."""
    params = _params(actor, request)
    yield Query(f"{_SESSION} FOR NO KEY UPDATE", params)
    if deleted := bool((yield Query(_DELETE, params))):
        yield from append(actor, Entry("session.deleted", {"session": request.session}))
    return deleted


def erase_with(actor: Actor, *, runs: Sequence[UUID] = (), calls: Sequence[UUID] = ()) -> Action[None]:
    """Inside a transaction. A transcript repeats each call of its run, and is of no use with a gap."""
    locking = """SELECT kept.id, kept.name FROM approvals_run run
    JOIN approvals_storedsession kept ON kept.agent_id = run.agent_id AND kept.name = run.key
    WHERE run.id = ANY(%(runs)s::uuid[]
        || ARRAY(SELECT run_id FROM approvals_call WHERE id = ANY(%(calls)s::uuid[])))
      AND kept.erased_at IS NULL ORDER BY kept.id FOR NO KEY UPDATE OF kept"""
    yield from _erase(actor, (yield Query(locking, {"runs": list(runs), "calls": list(calls)})))


def erase_idle(actor: Actor, before: datetime, batch: int) -> Action[int]:
    """Inside a transaction. Those of no run, and so with no end: their last append stands for it."""
    locking = """SELECT id, name FROM approvals_storedsession kept
    WHERE workspace_id = %(workspace)s AND erased_at IS NULL AND updated_at < %(before)s
      AND NOT EXISTS (SELECT FROM approvals_run WHERE agent_id = kept.agent_id AND key = kept.name OFFSET 0)
    LIMIT %(batch)s FOR NO KEY UPDATE SKIP LOCKED"""
    idle = yield Query(locking, {"workspace": actor.workspace_id, "before": before, "batch": batch})
    yield from _erase(actor, idle)
    return len(idle)


def _erase(actor: Actor, locked: Sequence[tuple[int, str]]) -> Action[None]:
    erase = """WITH gone AS (DELETE FROM approvals_transcriptpiece WHERE session_id = %(id)s)
    UPDATE approvals_storedsession SET size = 0, erased_at = %(now)s WHERE id = %(id)s RETURNING 1"""
    for session_id, name in locked:
        yield Query(erase, {"id": session_id, "now": timezone.now()})
        yield from append(actor, Entry("session.erased", {"session": name}))
