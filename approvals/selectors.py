"""Reads. Every lookup takes the actor, so none can reach another workspace or another agent's rows."""

from typing import Any, TypeVar
from uuid import UUID

from django.utils import timezone

from approvals.models import Call, Run
from approvals.requests import ReadyRuns
from audit.actors import Actor
from common.errors import NotFound
from common.steps import Action, Query, by_id, select
from policy.standing import epoch_of

Row = TypeVar("Row", Call, Run)
PAGE_BYTES = 8 * 1024 * 1024
READY_AT_ONCE = 100
_EPOCH = (("present_epoch", epoch_of("approvals_call.workspace_id")),)
_LARGE_COLUMNS = {
    Call: (
        "goal",
        "reason",
        "input_json",
        "analysis_json",
        "findings_json",
        "preconditions_json",
        "output_json",
    ),
    Run: ("goal", "result", "state_json"),
}


def _scope(actor: Actor) -> tuple[str, dict[str, Any]]:
    if actor.kind == "agent":
        params = {"workspace": actor.workspace_id, "agent": actor.id}
        return "workspace_id = %(workspace)s AND agent_id = %(agent)s", params
    return "workspace_id = %(workspace)s", {"workspace": actor.workspace_id}


def get(model: type[Row], actor: Actor, row_id: UUID, *, lock: bool = False) -> Action[Row]:
    # By primary key alone: given the workspace too, Postgres may settle on a plan that scans all of it.
    row = yield from by_id(model, row_id, _EPOCH if model is Call else (), lock=lock)
    if row and row.workspace_id == actor.workspace_id and (actor.kind != "agent" or row.agent_id == actor.id):
        return row
    raise NotFound(f"There is no such {model._meta.model_name}, or it is not yours to see.")


def newest_runs(
    actor: Actor, limit: int, before: UUID | None, key: str | None
) -> Action[tuple[list[Run], UUID | None]]:
    where, params = _scope(actor)
    if before:
        where += " AND id < %(before)s"
    if key:
        where += """ AND id IN (SELECT id FROM approvals_run WHERE key = %(key)s
            AND agent_id IN (SELECT id FROM accounts_agent WHERE workspace_id = %(workspace)s))"""
    rows = yield Query(
        f"SELECT id FROM approvals_run WHERE {where} ORDER BY id DESC LIMIT %(limit)s",
        params | {"before": before, "key": key, "limit": limit + 1},
    )
    ids = [run_id for (run_id,) in rows[:limit]]
    return (yield from page_from(Run, ids, ids[-1] if len(rows) > limit else None))


def page_from(
    model: type[Row], found: list[UUID], following: UUID | None
) -> Action[tuple[list[Row], UUID | None]]:
    """The rows that a lookup found, and the cursor of the next page. A page of large rows ends early."""
    listed = "WHERE id = ANY(%(ids)s::uuid[]) ORDER BY id DESC"
    size = " + ".join(f"coalesce(octet_length({column}), 0)" for column in _LARGE_COLUMNS[model])
    sizes = yield Query(f"SELECT id, {size} FROM {model._meta.db_table} {listed}", {"ids": found})
    ids, total = [], 0
    for row_id, row_size in sizes:
        ids.append(row_id)
        if (total := total + row_size) > PAGE_BYTES:
            break
    return (yield from select(model, listed, ids=ids)), ids[-1] if len(ids) < len(sizes) else following


def ready_runs(actor: Actor, request: ReadyRuns) -> Action[list[Run]]:
    """Those that can be resumed and, with an offer, those that people have asked to start at its place."""
    clauses = """WHERE id IN (
        SELECT run_id FROM approvals_call WHERE agent_id = %(agent)s AND parked AND status <> 'pending'
        UNION ALL
        SELECT id FROM approvals_run WHERE agent_id = %(agent)s AND lease_until < %(now)s
        UNION ALL
        SELECT id FROM approvals_run WHERE agent_id = %(agent)s AND start_by > %(now)s AND place = %(place)s
    ) AND profile = %(profile)s AND id <> ALL(%(skip)s::uuid[]) AND NOT EXISTS (
        SELECT FROM accounts_agent agent JOIN accounts_workspace home ON home.id = agent.workspace_id
        WHERE agent.id = %(agent)s AND coalesce(agent.paused_at, home.paused_at) IS NOT NULL
    ) ORDER BY id LIMIT %(limit)s"""
    params = {"agent": actor.id, "now": timezone.now(), "profile": request.profile, "skip": request.skip}
    place = request.offer.place if request.offer else None
    return (yield from select(Run, clauses, limit=READY_AT_ONCE, place=place, **params))
