"""The live check: the log against its seals, and then each call's row against its events."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from approvals.assessment import Content
from approvals.models import Status
from audit.checking import MOST_FINDINGS, Report, check_log
from audit.erasures import ERASED
from common import exactjson
from common.errors import Refusal
from common.executors import query

BATCH = 500
BATCH_BYTES = 16 * 1024 * 1024
DECISIONS = {"call.approved", "call.edited", "call.denied", "call.redirected", "call.answered"}
STATUS_AFTER = {f"call.{status}": status.value for status in Status} | {
    "call.edited": Status.APPROVED.value,
    "call.claimed": Status.RUNNING.value,
    "call.reopened": Status.PENDING.value,
    "call.rejudged": Status.PENDING.value,
    "call.reassessed": Status.PENDING.value,
}
# Columns that an event's data sets under the same name.
LOGGED = ("status", "cause", "tool", "digest", "risk", "verdict")
_COMPARED = (*LOGGED, "agent_id", "decided_by_id", "decided_through")
_LABELS = {"agent_id": "agent", "decided_by_id": "decider", "decided_through": "decision's channel"}

_SIZES = """SELECT id, octet_length(input_json) + coalesce(octet_length(preconditions_json), 0)
  + coalesce(octet_length(evidence_json), 0) FROM approvals_call"""
_PAGE = f"{_SIZES} WHERE workspace_id = %(workspace)s AND id > %(after)s ORDER BY id LIMIT {BATCH}"
_AMONG_NEWEST = """call_id IS NOT NULL AND id = ANY(ARRAY(
SELECT event_id FROM audit_seal WHERE workspace_id = %(workspace)s ORDER BY position DESC LIMIT %(newest)s
))"""
# A call that was never logged is in no entry, so the newest rows are taken too.
_RECENT = f"""{_SIZES} WHERE workspace_id = %(workspace)s AND id = ANY(ARRAY(
  SELECT call_id FROM audit_event WHERE {_AMONG_NEWEST}
  UNION (SELECT id FROM approvals_call WHERE workspace_id = %(workspace)s ORDER BY id DESC LIMIT {BATCH})))"""
# One statement, so that a call which is moving on is seen together with its event.
_CALLS = f"""SELECT id, erased_at IS NOT NULL, salt, input_json, cwd, preconditions_json, evidence_json,
  (SELECT json_agg(json_build_array(kind, actor_kind, actor_id, channel, data_json) ORDER BY event.id)
    FROM audit_event event WHERE run_id = call.run_id AND call_id = call.id
    AND workspace_id = call.workspace_id), {", ".join(_COMPARED)}
FROM approvals_call call WHERE id = ANY(%(ids)s::uuid[]) ORDER BY id"""
_WITHOUT_ROW = f"""SELECT call_id, count(*) OVER () FROM audit_event event
WHERE workspace_id = %(workspace)s AND {{}}
AND NOT EXISTS (SELECT FROM approvals_call WHERE id = event.call_id AND workspace_id = %(workspace)s)
GROUP BY call_id LIMIT {MOST_FINDINGS}"""


def check(workspace_id: int, earlier: Sequence[str] = (), newest: int | None = None) -> Report:
    """Everything, or only the `newest` entries and their calls."""
    report = check_log(workspace_id, earlier, newest)
    for ids in _batches(workspace_id, newest):
        for call_id, *row in query(_CALLS, ids=ids):
            report.calls += 1
            if faults := list(_disagreements(*row)):
                report.add(f"Call {call_id}: {'; '.join(faults)}.", call_id)
    without_row = _WITHOUT_ROW.format(_AMONG_NEWEST if newest else "kind = 'call.submitted'")
    gone = query(without_row, workspace=workspace_id, newest=newest)
    for call_id, _ in gone:
        report.add(f"Call {call_id} is in the log, but its row is gone.")
    report.count += gone[0][1] - len(gone) if gone else 0
    return report


def _sizes(workspace_id: int, newest: int | None) -> Iterator[tuple[UUID, int]]:
    if newest:
        yield from query(_RECENT, workspace=workspace_id, newest=newest)
        return
    after = UUID(int=0)
    while page := query(_PAGE, workspace=workspace_id, after=after):
        yield from page
        after = page[-1][0]


def _batches(workspace_id: int, newest: int | None) -> Iterator[list[UUID]]:
    ids: list[UUID] = []
    total = 0
    for call_id, size in _sizes(workspace_id, newest):
        ids.append(call_id)
        total += size
        if len(ids) == BATCH or total > BATCH_BYTES:
            yield ids
            ids, total = [], 0
    yield ids


def _replayed(events: list[list[Any]]) -> dict[str, Any]:
    """The row as its events leave it. A call's events take turns on its row, so their ids are in order."""
    state: dict[str, Any] = dict.fromkeys(_COMPARED) | {"erased": False}
    for kind, actor_kind, actor_id, channel, data_json in events:
        if kind == ERASED:
            state["erased"] = True
        elif kind in STATUS_AFTER or kind in ("call.submitted", "call.settled", "call.restored"):
            data = exactjson.loads(data_json)
            state["status"] = STATUS_AFTER.get(kind)
            state |= {name: data[name] for name in LOGGED if name in data}
            if kind == "call.submitted":
                state["agent_id"] = actor_id
            if state["status"] == Status.PENDING:
                state |= {"decided_by_id": None, "decided_through": None}
            elif kind in DECISIONS and actor_kind == "person":
                state |= {"decided_by_id": actor_id, "decided_through": channel}
                if kind == "call.denied":
                    state["cause"] = "person"
    return state


def _disagreements(
    erased: bool,
    salt: str,
    input_json: str,
    cwd: str | None,
    preconditions_json: str | None,
    evidence_json: str | None,
    events: list[list[Any]] | None,
    *columns: Any,
) -> Iterator[str]:
    if not any(kind == "call.submitted" for kind, *_ in events or []):
        yield "the log has no record of its submission"
        return
    try:
        logged = _replayed(events or [])
    except (ValueError, TypeError, RecursionError, ArithmeticError):
        yield "one of its events is unreadable"
        return
    row = dict(zip(_COMPARED, columns, strict=True))
    for name, value in row.items():
        if value != logged[name]:
            label = _LABELS.get(name, name)
            yield f"its {label} is {_spelled(value)}, but the log says {_spelled(logged[name])}"
    if erased != logged["erased"]:
        yield "it is marked as erased, but no erasure was logged" if erased else "its erasure was undone"
    elif erased:
        if input_json != "{}":
            yield "it has an input, although it was erased"
    elif _digest(row["tool"], salt, cwd, input_json, preconditions_json, evidence_json) != logged["digest"]:
        yield "its input, folder, preconditions or evidence are not what the logged digest covers"


def _digest(tool: str, salt: str, cwd: str | None, *texts: str | None) -> str | None:
    try:
        tool_input, preconditions, evidence = (text and exactjson.parse(text) for text in texts)
    except Refusal:
        return None
    return Content(tool, tool_input, cwd, preconditions, evidence).digest(salt)  # type: ignore[arg-type]


def _spelled(value: Any) -> str:
    return "none" if value in (None, "") else ascii(value)[:80]
