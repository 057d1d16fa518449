"""An export: allowed and logged first, then written a piece at a time."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, Literal, NamedTuple

from django.db.models import QuerySet
from pydantic import BeforeValidator, Field

from accounts.models import Role
from approvals.exports import csv_rows, json_lines, reading
from approvals.history.filters import Filters, matching
from approvals.requests import Request
from audit.actors import Actor
from audit.bundles import bundle_lines
from audit.log import Entry, record
from audit.models import Event
from common.errors import Forbidden

PIECE_BYTES = 256 * 1024


class Export(Request):
    format: Annotated[Literal["bundle", "csv", "jsonl"], BeforeValidator(lambda name: name.strip().lower())]
    filters: Filters
    # For a filtered bundle: an earlier checkpoint that it should be checkable against.
    checkpoint_size: int | None = Field(None, ge=0)


class Piece(NamedTuple):
    text: bytes
    # How many calls it holds or, of a bundle, how many lines.
    size: int


def may_export(actor: Actor) -> bool:
    """Whoever can run commands on the server may too."""
    return actor.kind == "system" or not actor.roles.isdisjoint((Role.AUDITOR, Role.ADMIN))


def begin(actor: Actor, export: Export) -> None:
    if not may_export(actor):
        raise Forbidden(
            "Exporting takes the auditor or the admin role, which you don't have in this workspace."
        )
    filters = export.filters.given()
    data = {"format": export.format, "filtered_by": list(filters)}
    record(actor, Entry("history.exported", data, {"filters": filters} if filters else None))


def expected_size(actor: Actor, export: Export) -> int:
    """About what the pieces' sizes will add up to."""
    if export.format != "bundle":
        return matching(actor, export.filters).count()
    events = _events(actor, export.filters)
    return (Event.objects.filter(workspace_id=actor.workspace_id) if events is None else events).count()


def pieces(actor: Actor, export: Export) -> Iterator[Piece]:
    """Call `begin` first. A refusal comes from this call, never from the pieces."""
    if export.format == "bundle":
        events = _events(actor, export.filters)
        return _gathered(bundle_lines(actor.workspace_id, events, export.checkpoint_size))
    writer = csv_rows if export.format == "csv" else json_lines
    batches = reading.batches(matching(actor, export.filters))
    return chain([Piece(writer.HEADING, 0)], (Piece(writer.lines(rows), len(rows)) for rows in batches))


def _events(actor: Actor, filters: Filters) -> QuerySet[Event] | None:
    """Those of the matching calls and of their runs. None for the whole log."""
    if not filters.given():
        return None
    calls = matching(actor, filters)
    of_runs = Event.objects.filter(run_id__in=calls.values("run_id"))
    # As an OR, Postgres would search the list of calls anew for each event once it outgrows memory.
    ids = (
        of_runs.filter(call_id=None)
        .values("id")
        .union(of_runs.filter(call_id__in=calls).values("id"), all=True)
    )
    return Event.objects.filter(id__in=ids)


def _gathered(lines: Iterator[bytes]) -> Iterator[Piece]:
    held, count = bytearray(), 0
    for line in lines:
        held += line
        count += 1
        if len(held) >= PIECE_BYTES:
            yield Piece(bytes(held), count)
            held, count = bytearray(), 0
    yield Piece(bytes(held), count)
