"""What calls are found by. It is written in the statement that changes the call, from masked text only."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

import msgspec

from approvals.messages import DECISION_LABELS
from approvals.models import Call, Status
from common import exactjson
from common.steps import Action, Query
from effects.analysis import TAKES_FROM

# Each entry names the period, of about three days, in which its call was made. Neither index knows which
# calls are newest, so that is how a search reads recent entries without reading all.
PERIOD_BITS = 80 + 28
LONGEST_KEY = 500
LONGEST_CODE = 1000
# Before a key, it means that all below that path was touched too. No target starts with a space.
SWEPT = " "

_SCHEME = re.compile(r"^[a-z][a-z0-9+.-]*://")
_QUALIFIED = re.compile(r"(?:\w+\.)+(\w+)/|[^/ ]*@([^/ ]+)/")

_TARGETS = """, targets AS (
INSERT INTO approvals_target (call_id, key, workspace_id, period)
SELECT call_id, string_to_table(%(targets)s, E'\\n'), %(workspace)s, %(period)s FROM changed
ON CONFLICT DO NOTHING)"""
_NEW = """, terms AS (
INSERT INTO approvals_terms (call_id, period, facets, words)
SELECT call_id, ARRAY[%(period_term)s], string_to_array(%(facets)s, E'\\n'),
  approvals_words(%(words)s || ' ' || coalesce(masked_goal, goal)) FROM changed)"""
_MORE = """, terms AS (
UPDATE approvals_terms SET words = words || approvals_words(%(words)s),
  facets = facets || string_to_array(%(facets)s, E'\\n')
WHERE call_id = (SELECT call_id FROM changed))"""


class _Effect(msgspec.Struct):
    verb: str
    target: str
    text: str


class _Code(msgspec.Struct):
    command: Any = ""
    query: Any = ""


class _Analysis(msgspec.Struct):
    effects: list[_Effect] = []
    parameters: _Code = msgspec.field(default_factory=_Code)


_analysis_in = msgspec.json.Decoder(_Analysis).decode


def period_of(call_id: UUID) -> int:
    return call_id.int >> PERIOD_BITS


def period_term(workspace_id: int, period: int) -> str:
    return f"{workspace_id} {period}"


def facet(name: str, value: object) -> str:
    return f"{name} {value}".replace("\n", " ")


def key_of(target: str) -> str:
    """The same for a target and for what someone types to find it."""
    key = _SCHEME.sub("", target.strip().casefold().replace("\\", "/"))
    return (key.removeprefix("./").removeprefix("@") or key)[:LONGEST_KEY]


def _keys(effects: list[_Effect], cwd: str | None) -> set[str]:
    """Each ends in a slash, so that `a/` finds the folder `a` itself, and not `ab`."""
    folder = f"{key_of(cwd).rstrip('/')}/" if cwd else ""
    keys = set()
    for effect in effects:
        key = f"{key_of(effect.target).rstrip('/')}/"
        keys |= {key, key.removeprefix(folder)}
        if short := _QUALIFIED.fullmatch(key):  # a table without its schema, an address's domain
            keys.add(f"{short[1] or short[2]}/")
        if effect.verb == "delete" or effect.text.startswith(TAKES_FROM) or "everything in" in effect.text:
            keys |= {SWEPT + key, SWEPT + key.removeprefix(folder)}
    return keys - {"", SWEPT}


def _shown(fields: Mapping[str, Any], name: str) -> str:
    return fields.get(f"masked_{name}") or fields.get(name) or ""


def _found_by(call_id: UUID, fields: Mapping[str, Any], cwd: str | None) -> dict[str, Any]:
    analysis = _analysis_in(fields.get("analysis_json", "{}"))
    effects, code = analysis.effects, (analysis.parameters.command, analysis.parameters.query)
    texts = [_shown(fields, name) for name in ("summary", "reason", "note")]
    texts += [text[:LONGEST_CODE].replace("\0", " ") for text in code if isinstance(text, str)]
    if decision_json := _shown(fields, "decision_json"):
        decision = exactjson.loads(decision_json)
        texts += [str(decision.get(name, "")) for name in DECISION_LABELS]
    return {
        "words": " ".join([*texts, *(effect.target for effect in effects)]).strip(),
        "targets": "\n".join(_keys(effects, cwd)),
        "period": period_of(call_id),
    }


def of_new_call(fields: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """CTEs and their parameters, to follow `changed` (call_id, goal, masked_goal) and its events."""
    params = _found_by(fields["id"], fields, _shown(fields, "cwd"))
    facets = {"agent": fields["agent_id"], "tool": fields["tool"].lower(), "risk": fields["risk"]}
    params["facets"] = "\n".join(facet(name, value) for name, value in facets.items())
    params["period_term"] = period_term(fields["workspace_id"], params["period"])
    return _NEW + _TARGETS, params


def of_change(call: Call, fields: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The same for a change. It only adds, so an edited call is still found by what it first was."""
    params = _found_by(call.id, fields, call.masked_cwd or call.cwd)
    # Whoever has the last word is found by `decided_by`. These approved a call that went on waiting.
    waits = fields.get("status") == Status.PENDING
    votes = exactjson.loads(fields.get("votes_json", call.votes_json) or "[]") if waits else []
    if not (params["words"] or votes):
        return "", {}
    facets = [
        facet("risk", fields.get("risk", call.risk)),
        *(facet("approver", each["id"]) for each in votes),
    ]
    return _MORE + _TARGETS, params | {"facets": "\n".join(facets)}


def forget(call_ids: Iterable[UUID]) -> Action[None]:
    """Erases the words and targets of these calls. They can still be found by agent, tool and risk."""
    yield Query(
        """WITH targets AS (DELETE FROM approvals_target WHERE call_id = ANY(%(ids)s::uuid[]))
        UPDATE approvals_terms SET words = '{}' WHERE call_id = ANY(%(ids)s::uuid[]) RETURNING 1""",
        {"ids": list(call_ids)},
    )
