"""Writing events, as part of the statement or the transaction that makes the change."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from audit.actors import Actor
from common import exactjson
from common.executors import run
from common.steps import Action, Query
from effects.masking import mask_value


class Entry(NamedTuple):
    """An event to be written. Anything that may need erasing belongs in `content`, not in `data`.

    Secrets in `content` are masked, except in `Raw` values: pass what is large that way, masked already.
    """

    kind: str
    data: Mapping[str, Any] = {}
    content: Mapping[str, Any] | None = None


def appending(actor: Actor, entries: Sequence[Entry]) -> tuple[str, dict[str, Any]]:
    """CTEs and their parameters that log `entries` if the CTE `changed` (run_id, call_id) has a row."""
    params: dict[str, Any] = {
        "workspace": actor.workspace_id,
        "at": timezone.now(),
        "actor_kind": actor.kind,
        "actor_id": actor.id,
        "actor_name": actor.name,
        "channel": actor.channel,
    }
    for n, entry in enumerate(entries):
        params[f"kind{n}"] = entry.kind
        params[f"data{n}"] = exactjson.canonical(entry.data).decode()
        params[f"hash{n}"] = None
        if entry.content:
            salt, body = secrets.token_bytes(16), exactjson.encode(mask_value(dict(entry.content)))
            params[f"hash{n}"] = hashlib.sha256(salt + body).digest()
            params[f"salt{n}"], params[f"body{n}"] = salt, body.decode()
    return _ctes(tuple(bool(entry.content) for entry in entries)), params


@cache
def _ctes(with_content: tuple[bool, ...]) -> str:
    sql, source = "", "changed"
    for n, has_content in enumerate(with_content):
        sql += f""", event{n} AS (
INSERT INTO audit_event (workspace_id, at, kind, actor_kind, actor_id, actor_name, channel,
  run_id, call_id, data_json, content_hash)
SELECT %(workspace)s, %(at)s, %(kind{n})s, %(actor_kind)s, %(actor_id)s, %(actor_name)s, %(channel)s,
  run_id, call_id, %(data{n})s, %(hash{n})s FROM {source} RETURNING id, run_id, call_id)"""
        if has_content:
            sql += f""", content{n} AS (
INSERT INTO audit_content (event_id, salt, body_json) SELECT id, %(salt{n})s, %(body{n})s FROM event{n})"""
        source = f"event{n}"  # chained, so that ids follow the entries' order
    return sql


def append(
    actor: Actor, entry: Entry, run_id: UUID | None = None, call_id: UUID | None = None
) -> Action[None]:
    ctes, params = appending(actor, [entry])
    sql = f"WITH changed AS (SELECT %(run)s::uuid AS run_id, %(call)s::uuid AS call_id){ctes} SELECT 1"
    yield Query(sql, params | {"run": run_id, "call": call_id})


def record(actor: Actor, entry: Entry, run_id: UUID | None = None, call_id: UUID | None = None) -> None:
    """For code that writes through the ORM: call it inside the transaction that makes the change."""
    run(append(actor, entry, run_id, call_id))
