"""A row for each call, for reading in a spreadsheet."""

import codecs
import csv
import io
from datetime import datetime
from functools import lru_cache
from typing import Any

from django.conf import settings

from approvals.exports.cells import cell
from approvals.exports.reading import DEFAULT_GROUNDS, Row
from approvals.models import Cause
from common import exactjson

COLUMNS = """submitted_utc agent tool risk summary status cause decided_by decision channel decision_reason
decided_utc seconds_to_decide approvers policy_verdict policy policy_version rules grants warnings
started_utc ended_utc note input original_input output cwd goal agent_reason
model api prompt_version toolset_version acts_for correlation_ids
run call_id run_id id url digest erased_utc""".split()
# For the names and sentences that come again and again.
_common_cell = lru_cache(maxsize=1024)(cell)


def _lines(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


# Without the mark, Excel takes the file for one in the machine's own code page.
HEADING = codecs.BOM_UTF8 + _lines([COLUMNS])


def lines(rows: list[Row]) -> bytes:
    return _lines([_cells(row) for row in rows])


def _time(moment: datetime | None) -> str:
    """As Excel reads a time in every locale."""
    return moment.isoformat(" ", "seconds")[:19] if moment else ""


def _decision(row: Row) -> list[str]:
    if row.cause == Cause.POLICY:  # perhaps only at the claim, and over people's approvals
        return ["policy", "deny", "", "", _time(row.ended_at), ""]
    if row.decision_json is None:
        by_policy = row.verdict == "allow" and row.status != "denied"
        return ["policy", "allow", "", "", _time(row.created_at), ""] if by_policy else [""] * 6
    made: dict[str, Any] = exactjson.loads(row.decision_json)
    words = [made[name] for name in ("reason", "instruction") if name in made]
    if "alternative" in made:
        words.append(f"Instead: {made['alternative']}")
    if "answers" in made:
        words.append(exactjson.dumps(made["answers"]))
    seconds = round((row.decided_at - row.created_at).total_seconds())
    who = [_common_cell(made["by"]), made["action"], made["channel"]]
    return [*who, cell("\n".join(words)), _time(row.decided_at), str(seconds)]


@lru_cache(maxsize=1024)
def _grounds(grounds_json: str | None) -> tuple[str, ...]:
    grounds = exactjson.loads(grounds_json or DEFAULT_GROUNDS)
    lists = (cell("\n".join(map(str, grounds.get(name, [])))) for name in ("rules", "grants"))
    return str(grounds["version"]), *lists


def _cells(row: Row) -> list[str]:
    output = exactjson.loads(row.output_json) if (row.output_json or "").startswith('"') else row.output_json
    content = [row.input_json, row.original_input_json, output, row.cwd, row.goal, row.reason]
    return [
        _time(row.created_at),
        _common_cell(row.agent_name),
        _common_cell(row.tool),
        row.risk,
        cell(row.summary),
        row.status,
        row.cause,
        *_decision(row),
        _common_cell("\n".join(vote["by"] for vote in exactjson.loads(row.votes_json or "[]"))),
        row.verdict,
        _common_cell(row.why),
        *_grounds(row.grounds_json),
        cell("\n".join(exactjson.loads(row.analysis_json)["warnings"])),
        _time(row.claimed_at),
        _time(row.ended_at),
        cell(row.note),
        *(["erased"] * len(content) if row.erased_at else map(cell, content)),
        *map(_common_cell, (row.model, row.api, row.prompt_version, row.toolset_version)),
        _common_cell(row.requested_by or row.acts_for),
        cell(row.correlation_ids_json),
        _common_cell(row.run_key),
        cell(row.key),
        str(row.run_id),
        str(row.id),
        f"{settings.PUBLIC_URL}/calls/{row.id}/record",
        row.digest,
        _time(row.erased_at),
    ]
