"""Calls as people may see them, oldest first, in batches of bounded size."""

from collections import defaultdict, namedtuple
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import IntegerField, QuerySet
from django.db.models.expressions import RawSQL

from approvals import showing
from approvals.models import Call, Run
from common.executors import query

BATCH_CALLS = 500
BATCH_BYTES = 4 * 1024 * 1024

_FACTS = """id run_id agent_name run_key key tool risk status cause verdict why asked digest
created_at decided_at claimed_at ended_at erased_at grounds_json votes_json""".split()
_CONTENT = """summary goal reason cwd note input_json original_input_json analysis_json preconditions_json
evidence_json decision_json output_json""".split()
_OF_RUN = """model api prompt_version toolset_version correlation_ids_json stop_reason input_tokens
requested_by acts_for output_tokens cost_usd""".split()
# Plain tuples, because making a model of each row would take longer than all the rest.
_Row: Any = namedtuple("_Row", _FACTS + _CONTENT + _OF_RUN)  # type: ignore[misc]
Row = Any
# The grounds of a call under the default policy, for which none are stored.
DEFAULT_GROUNDS = '{"version":0}'


def _shown(model: type[Call] | type[Run], table: str, names: list[str]) -> str:
    return ", ".join(
        f"coalesce({table}.{showing.TWIN}{name}, {table}.{name})"
        if name in showing.MASKED[model]
        else f"{table}.{name}"
        for name in names
    )


# OFFSET keeps each of these a lookup by key, whatever the tables' statistics say.
_ROWS = f"""SELECT {_shown(Call, "call", _FACTS + _CONTENT)}, {_shown(Run, "run", _OF_RUN)}
FROM unnest(%(ids)s::uuid[]) AS wanted,
  LATERAL (SELECT * FROM approvals_call WHERE id = wanted OFFSET 0) call,
  LATERAL (SELECT * FROM approvals_run WHERE id = call.run_id OFFSET 0) run"""
_EVENTS = """SELECT wanted.call_id, event.*
FROM unnest(%(runs)s::uuid[], %(calls)s::uuid[]) AS wanted (run_id, call_id),
LATERAL (SELECT id, at, kind, actor_kind, actor_id, actor_name, channel, data_json, content_hash IS NOT NULL,
    (SELECT body_json FROM audit_content WHERE event_id = id)
  FROM audit_event WHERE run_id = wanted.run_id AND call_id = wanted.call_id ORDER BY id) event"""
_SIZE = " + ".join(f"coalesce(octet_length(approvals_call.{name}), 0)" for name in _CONTENT)


def batches(calls: QuerySet[Call]) -> Iterator[list[Row]]:
    """Which calls match is settled at the start. No transaction stays open while they are written out."""
    sizes = calls.order_by("id").values_list("id", RawSQL(_SIZE, [], IntegerField()))
    ids: list[UUID] = []
    total = 0
    for call_id, size in sizes.iterator(BATCH_CALLS):
        ids.append(call_id)
        if (total := total + size) > BATCH_BYTES or len(ids) == BATCH_CALLS:
            yield _rows(ids)
            ids, total = [], 0
    if ids:
        yield _rows(ids)


def _rows(ids: list[UUID]) -> list[Row]:
    return sorted(map(_Row._make, query(_ROWS, ids=ids)), key=lambda row: row.id.int)


def events_of(rows: list[Row]) -> dict[UUID, list[Any]]:
    found = defaultdict(list)
    for call_id, *event in query(_EVENTS, runs=[row.run_id for row in rows], calls=[row.id for row in rows]):
        found[call_id].append(event)
    return found
