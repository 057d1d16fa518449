"""A line for each call with its events. Stored JSON goes out as it is, so no number is respelled."""

from typing import Any

from django.conf import settings

from approvals.exports.reading import DEFAULT_GROUNDS, Row, events_of
from common import exactjson

HEADING = b""


def lines(rows: list[Row]) -> bytes:
    events = events_of(rows)
    return b"".join(exactjson.encode(_call(row, events[row.id])) + b"\n" for row in rows)


def _raw(text: str | None) -> exactjson.Raw | None:
    return None if text is None else exactjson.Raw(text)


def _call(row: Row, events: list[Any]) -> dict[str, Any]:
    return {
        "id": row.id,
        "url": f"{settings.PUBLIC_URL}/calls/{row.id}",
        "agent": row.agent_name,
        "call_id": row.key,
        "tool": row.tool,
        "risk": row.risk,
        "summary": row.summary,
        "status": row.status,
        "cause": row.cause,
        "verdict": row.verdict,
        "why": row.why,
        "policy": _raw(row.grounds_json or DEFAULT_GROUNDS),
        "asked": row.asked,
        "decision": _raw(row.decision_json),
        "approvals": _raw(row.votes_json or "[]"),
        "note": row.note,
        "digest": row.digest,
        "created_at": row.created_at,
        "decided_at": row.decided_at,
        "claimed_at": row.claimed_at,
        "ended_at": row.ended_at,
        "erased_at": row.erased_at,
        "input": _raw(row.input_json),
        "original_input": _raw(row.original_input_json),
        "cwd": row.cwd,
        "goal": row.goal,
        "reason": row.reason,
        "preconditions": _raw(row.preconditions_json),
        "evidence": _raw(row.evidence_json),
        "shown": _raw(row.analysis_json),
        "output": _raw(row.output_json),
        "run": {
            "id": row.run_id,
            "name": row.run_key,
            "model": row.model or None,
            "api": row.api or None,
            "prompt_version": row.prompt_version or None,
            "toolset_version": row.toolset_version or None,
            "acts_for": row.requested_by or row.acts_for or None,
            "correlation_ids": _raw(row.correlation_ids_json or "{}"),
            "stop_reason": row.stop_reason or None,
            "input_tokens": row.input_tokens,
            "output_tokens": row.output_tokens,
            "cost_usd": row.cost_usd,
        },
        "events": [
            {
                "id": id,
                "at": at,
                "kind": kind,
                "actor": {"kind": actor_kind, "id": actor_id, "name": actor_name},
                "channel": channel,
                "data": _raw(data),
                "content": _raw(body),
                "erased": had_content and body is None,
            }
            for id, at, kind, actor_kind, actor_id, actor_name, channel, data, had_content, body in events
        ],
    }
