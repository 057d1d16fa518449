"""The one way that a stored call or run changes: row, events and outbox in a single statement."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.utils import timezone

from approvals import selectors, showing, topics
from approvals.history import search
from approvals.messages import explain_state
from approvals.models import WITH_DEADLINE, Call, Cause, Run, Status
from approvals.selectors import Row
from audit.actors import Actor, system
from audit.log import Entry, appending
from common.errors import Conflict
from common.steps import Action, Announce, Query, built, columns

T = TypeVar("T")


@cache
def to_outbox(about: str) -> str:
    """A CTE to follow `changed` and its events."""
    return f""", outbox AS (
INSERT INTO approvals_outbox (call_id, about, created_at) SELECT call_id, '{about}', %(at)s FROM changed)"""


class Raced(Exception):
    """Someone else changed the row after it was read. Nothing was written."""


class CallConflict(Conflict):
    """The call's state rules the action out. Carries the call, so that the loser learns what happened."""

    def __init__(self, call: Call, code: str, detail: str | None = None) -> None:
        super().__init__(code, detail or explain_state(call))
        self.call = call


@cache
def _update(table: str, fields: tuple[str, ...]) -> str:
    assignments = "".join(f"{field} = %({field})s, " for field in fields)
    ids = "run_id, id AS call_id" if table == Call._meta.db_table else "id AS run_id, NULL::uuid AS call_id"
    return f"""WITH changed AS (UPDATE {table} SET {assignments}version = version + 1
WHERE id = %(id)s AND version = %(version)s RETURNING {ids})"""


def save(actor: Actor, row: Row, entries: Sequence[Entry], also: str = "", **fields: Any) -> Action[Row]:
    model: Any = type(row)
    fields |= yield from showing.twins(fields, row)
    events, params = appending(actor, entries)
    if isinstance(row, Call):
        findable, terms = search.of_change(row, fields)
        also, params = also + findable, params | terms
    sql = f"{_update(model._meta.db_table, tuple(fields))}{events}{also} SELECT 1 FROM changed"
    if not (yield Query(sql, params | fields | {"id": row.id, "version": row.version}, brief=True)):
        raise Raced
    return changed(row, fields | {"version": row.version + 1})


def changed(row: Row, fields: dict[str, Any]) -> Row:
    """A copy of the row with these columns. Nothing is written."""
    model: Any = type(row)
    values = row.__dict__ | fields
    copy: Row = built(model, {column: values[column] for column in columns(model)})
    return copy


def move(
    actor: Actor, call: Call, status: Status, entry: Entry, about: str = "", /, **fields: Any
) -> Action[Call]:
    """`about` is the news for people, if that is not the new status."""
    if status not in WITH_DEADLINE:
        fields |= {"deadline": None, "ended_at": timezone.now()}
    concerns_people = call.asked or status == Status.PENDING or Status.UNKNOWN in (status, call.status)
    outbox = to_outbox(about or status) if concerns_people and status != Status.RUNNING else ""
    call = yield from save(actor, call, [entry], outbox, status=status.value, **fields)
    news = [topics.call(call.id), topics.run(call.run_id)]
    if concerns_people:
        news.append(topics.inbox(call.workspace_id))
    if call.parked:
        news.append(topics.resumable(call.agent_id))
    yield Announce(news)
    return call


def end(actor: Actor, call: Call, status: Status, cause: Cause, note: str = "") -> Action[Call]:
    entry = Entry(f"call.{status}", {"cause": cause.value}, (yield from showing.said_of(call, note=note)))
    return (yield from move(actor, call, status, entry, cause=cause.value, note=note))


def on_call(actor: Actor, call_id: UUID, step: Callable[[Call], Action[T]]) -> Action[T]:
    """Run `step` on the call as it is now, and again whenever another writer gets in between."""
    while True:
        try:
            call = yield from selectors.get(Call, actor, call_id)
            return (yield from step((yield from _lapse_if_due(call))))
        except Raced:
            continue


def current(actor: Actor, call_id: UUID) -> Action[Call]:
    """The call, with its deadline applied even if the sweep is behind."""
    return on_call(actor, call_id, _lapse_if_due)


def _lapse_if_due(call: Call) -> Action[Call]:
    if call.deadline is None or call.deadline > timezone.now():
        return call
    timer = system(call.workspace_id, "timer")
    if call.status == Status.RUNNING:
        return (yield from move(timer, call, Status.UNKNOWN, Entry("call.unknown")))
    cause = Cause.UNDECIDED if call.status == Status.PENDING else Cause.UNCLAIMED
    return (yield from end(timer, call, Status.EXPIRED, cause))


def locked_run(actor: Actor, run_id: UUID) -> Action[Run]:
    """Inside a transaction. A run is always locked before any of its calls."""
    return selectors.get(Run, actor, run_id, lock=True)
