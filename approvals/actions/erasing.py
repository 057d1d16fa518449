"""Erasing what agents and people wrote about calls and runs that have ended. Metadata and events stay."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from accounts.access import require_admin
from approvals import selectors, sessions, showing, topics
from approvals.actions import remembering
from approvals.assessment import stored_analysis
from approvals.history import search
from approvals.models import ENDED, ERASED, Call, Run, RunStatus
from approvals.requests import RetentionPeriod
from approvals.transitions import CallConflict, current, locked_run, save
from audit.actors import Actor, system
from audit.log import Entry, append, appending
from common import exactjson
from common.errors import Conflict
from common.steps import Action, Announce, Query, transactional
from effects import Analysis

BATCH = 200
ON_REQUEST = Entry("content.erased", {"cause": "request"})
_DECISION_FACTS = ("action", "by", "channel", "at", "stop")

# What is left in each column of content. A new column of text belongs here, or among a test's metadata.
CALL_REMAINS: dict[str, str | None] = {
    "summary": ERASED,
    "input_json": "{}",
    "analysis_json": stored_analysis(Analysis("opaque", ERASED, {}, [], [], False, False)),
    # `kind` is an unsalted hash of words from the input.
    **dict.fromkeys(("salt", "kind", "goal", "reason", "note"), ""),
    **dict.fromkeys(("cwd", "schema_json", "preconditions_json", "evidence_json", "output_json")),
    **dict.fromkeys(("observed_json", "annotations_json", "findings_json")),
    **dict.fromkeys(showing.TWIN + name for name in showing.MASKED[Call]),
}
# A submit fills in only a goal or ids that are missing, so a repeated one can't bring them back.
RUN_REMAINS: dict[str, str | None] = {
    "goal": ERASED,
    **dict.fromkeys(("state_json", "correlation_ids_json"), "{}"),
    **dict.fromkeys(("place", "stop_note", "result"), ""),
    **dict.fromkeys(showing.TWIN + name for name in showing.MASKED[Run]),
}


def _assignments(remains: dict[str, str | None]) -> str:
    columns = ", ".join(f"{name} = %(left_{name})s" for name in remains)
    return f"{columns}, erased_at = %(at)s, version = version + 1"


def _left(remains: dict[str, str | None]) -> dict[str, str | None]:
    return {f"left_{name}": value for name, value in remains.items()}


_HAS_ENDED = f"status IN ({', '.join(repr(status.value) for status in ENDED)})"
_CALLS = "SELECT id, decision_json FROM approvals_call WHERE erased_at IS NULL AND"
# An empty original keeps the fact that there was an edit.
_ERASE_CALLS = f"""WITH changed AS (
UPDATE approvals_call SET {_assignments(CALL_REMAINS)},
  decision_json = (%(decisions)s::text[])[array_position(%(ids)s::uuid[], id)],
  original_input_json = CASE WHEN original_input_json IS NOT NULL THEN '{{}}' END
WHERE id = ANY(%(ids)s::uuid[]) RETURNING run_id, id AS call_id), unlogged AS (
DELETE FROM audit_content WHERE event_id = ANY(ARRAY(SELECT event.id FROM changed, LATERAL (
  SELECT id FROM audit_event WHERE run_id = changed.run_id AND call_id = changed.call_id OFFSET 0) event)))"""
# Its calls have been erased first, but a late notification may have been logged since.
_ERASE_RUNS = f"""WITH changed AS (
UPDATE approvals_run SET {_assignments(RUN_REMAINS)}
WHERE id = ANY(%(ids)s::uuid[]) RETURNING id AS run_id, NULL::uuid AS call_id), unlogged AS (
DELETE FROM audit_content WHERE event_id = ANY(ARRAY(
  SELECT id FROM audit_event WHERE run_id = ANY(%(ids)s::uuid[]))))"""

_DUE_CALLS = f"""{_CALLS} workspace_id = %(workspace)s AND ended_at < %(before)s AND {_HAS_ENDED}
ORDER BY ended_at LIMIT %(batch)s FOR NO KEY UPDATE SKIP LOCKED"""
# A run that is known only through its calls ends with the last of them.
_DUE_RUNS = """SELECT id, status FROM approvals_run run
WHERE workspace_id = %(workspace)s AND erased_at IS NULL AND created_at < %(before)s
  AND (status IN ('open', 'finished') OR stopped_at IS NOT NULL)
  AND greatest(created_at, stopped_at, finished_at) < %(before)s
  AND NOT EXISTS (SELECT FROM approvals_call WHERE run_id = run.id
    AND (erased_at IS NULL OR ended_at >= %(before)s) OFFSET 0)
ORDER BY created_at LIMIT %(batch)s FOR NO KEY UPDATE SKIP LOCKED"""


def erasable_call(actor: Actor, call_id: UUID) -> Action[Call]:
    require_admin(actor)
    call = yield from current(actor, call_id)
    if call.status not in ENDED:
        first = "Record its outcome first" if call.claimed_at else "Deny it, or take its approval back, first"
        raise CallConflict(call, "not_ended", f"This call is {call.status}, so it may still run. {first}.")
    return call


@transactional
def erase_call(actor: Actor, call_id: UUID) -> Action[Call]:
    call = yield from erasable_call(actor, call_id)
    yield from _erase_calls(actor, ON_REQUEST, f"{_CALLS} id = %(id)s FOR NO KEY UPDATE", id=call.id)
    yield from remembering.erase(actor, "id", call.id)
    yield Announce([topics.call(call.id), topics.run(call.run_id)])
    return (yield from selectors.get(Call, actor, call.id))


def erasable_run(actor: Actor, run_id: UUID, *, lock: bool = False) -> Action[Run]:
    require_admin(actor)
    run = yield from selectors.get(Run, actor, run_id, lock=lock)
    if not run.stopped_at and run.status not in (RunStatus.OPEN, RunStatus.FINISHED):
        raise Conflict("not_ended", f"This run is {run.status}, so it may still go on. Stop it first.")
    unended = f"SELECT id, status FROM approvals_call WHERE run_id = %(run)s AND NOT {_HAS_ENDED} LIMIT 1"
    if found := (yield Query(unended, {"run": run.id})):
        call_id, status = found[0]
        detail = (
            f"Its call {call_id} is {status}, so it may still run. Decide it, or record its outcome, first."
        )
        raise Conflict("not_ended", detail)
    return run


@transactional
def erase_run(actor: Actor, run_id: UUID) -> Action[Run]:
    """With all its calls, or not at all. The lock keeps new calls out meanwhile."""
    run = yield from erasable_run(actor, run_id, lock=True)
    following = f"{_CALLS} run_id = %(run)s AND key > %(after)s ORDER BY key LIMIT {BATCH} FOR NO KEY UPDATE"
    after = ""
    while erased := (yield from _erase_calls(actor, ON_REQUEST, following, run=run.id, after=after)):
        [(after,)] = yield Query("SELECT key FROM approvals_call WHERE id = %(id)s", {"id": erased[-1]})
    yield from remembering.erase(actor, "run_id", run.id)
    if not run.erased_at:
        yield from _erase_runs(actor, ON_REQUEST, [(run.id, run.status)])
    yield Announce([topics.run(run.id)])
    return (yield from selectors.get(Run, actor, run.id))


def _erase_calls(actor: Actor, entry: Entry, locking: str, **params: Any) -> Action[list[UUID]]:
    """Inside a transaction. `locking` selects the calls, and their ids are returned."""
    rows = yield Query(locking, params)
    ids = [call_id for call_id, _ in rows]
    if ids:
        events, logged = appending(actor, [entry])
        calls = {"ids": ids, "decisions": [_without_words(decision) for _, decision in rows]}
        yield Query(f"{_ERASE_CALLS}{events} SELECT 1", logged | _left(CALL_REMAINS) | calls)
        yield from search.forget(ids)
        yield from sessions.erase_with(actor, calls=ids)
    return ids


def _without_words(decision_json: str | None) -> str | None:
    if decision_json is None:
        return None
    decision = exactjson.loads(decision_json)
    return exactjson.dumps({name: decision[name] for name in _DECISION_FACTS if name in decision})


def _erase_runs(actor: Actor, entry: Entry, locked: Sequence[tuple[UUID, str]]) -> Action[None]:
    for run_id, status in locked:
        if status in (RunStatus.RUNNING, RunStatus.PARKED):
            yield from _close_stopped(actor, (yield from locked_run(actor, run_id)))
    events, logged = appending(actor, [entry])
    ids = [run_id for run_id, _ in locked]
    yield Query(f"{_ERASE_RUNS}{events} SELECT 1", logged | _left(RUN_REMAINS) | {"ids": ids})
    yield from sessions.erase_with(actor, runs=ids)


def _close_stopped(actor: Actor, run: Run) -> Action[None]:
    """Its agent has yet to end it. It can't be resumed without its state, and must leave no result later."""
    unpark = """UPDATE approvals_call SET parked = false, version = version + 1
    WHERE run_id = %(run)s AND parked RETURNING 1"""
    yield Query(unpark, {"run": run.id})
    ending: dict[str, Any] = {"status": RunStatus.FINISHED.value, "finished_at": timezone.now()}
    ending["stop_reason"] = "stopped"
    yield from save(
        actor, run, [Entry("run.finished", {"stop_reason": "stopped"})], lease_until=None, **ending
    )


@transactional
def set_retention(actor: Actor, period: RetentionPeriod) -> Action[None]:
    require_admin(actor)
    params = {"workspace": actor.workspace_id, "days": period.days}
    if period.days is None:
        yield Query("DELETE FROM approvals_retention WHERE workspace_id = %(workspace)s RETURNING 1", params)
    else:
        keep = """INSERT INTO approvals_retention (workspace_id, days) VALUES (%(workspace)s, %(days)s)
        ON CONFLICT (workspace_id) DO UPDATE SET days = excluded.days RETURNING 1"""
        yield Query(keep, params)
    yield from append(actor, Entry("retention.changed", {"days": period.days}))


def count_due(actor: Actor, days: int) -> Action[int]:
    """How many calls that period would have erased now."""
    count = f"""SELECT count(*) FROM approvals_call
    WHERE workspace_id = %(workspace)s AND erased_at IS NULL AND ended_at < %(before)s AND {_HAS_ENDED}"""
    params = {"workspace": actor.workspace_id, "before": timezone.now() - timedelta(days=days)}
    rows = yield Query(count, params)
    return int(rows[0][0])


def apply_retention() -> Action[bool]:
    """Erases one batch in each workspace that has a period. True if more may be due."""
    more = False
    for workspace_id, days in (yield Query("SELECT workspace_id, days FROM approvals_retention", {})):
        more |= yield from _erase_due(system(workspace_id, "timer"), days)
    yield from remembering.erase_outlived()
    return more


@transactional
def _erase_due(timer: Actor, days: int) -> Action[bool]:
    entry = Entry("content.erased", {"cause": "retention", "days": days})
    before = timezone.now() - timedelta(days=days)
    due = {"workspace": timer.workspace_id, "before": before, "batch": BATCH}
    # Never both in one transaction: a run is locked before its calls, not after.
    if erased := (yield from _erase_calls(timer, entry, _DUE_CALLS, **due)):
        yield from remembering.outlive(erased)
        return True
    if runs := (yield Query(_DUE_RUNS, due)):
        yield from _erase_runs(timer, entry, runs)
    idle = yield from sessions.erase_idle(timer, before, BATCH)
    return BATCH in (len(runs), idle)
