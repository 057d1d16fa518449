"""The bytes that get sealed. Changing them breaks every log there is: add a version instead."""

from collections.abc import Sequence
from typing import Any

import msgspec

# Of `audit_event event`, all null where there is no such row. The time is spelled here, whatever the
# connection's zone; `to_char` drops the era, so a date before the year 1 must not pass for one after it.
COLUMNS = """event.id, event.workspace_id,
CASE WHEN event.at > '0001-01-01 00:00Z'
  THEN to_char(event.at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') END,
event.kind, event.actor_kind, event.actor_id, event.actor_name, event.channel,
event.run_id::text, event.call_id::text, encode(event.content_hash, 'hex'), event.data_json"""


class Metadata(msgspec.Struct):
    v: int
    position: int
    id: int
    workspace: int
    at: str | None
    kind: str
    actor_kind: str
    actor_id: int | None
    actor_name: str
    channel: str
    run: str | None
    call: str | None
    content_hash: str | None


_encode = msgspec.json.Encoder().encode


def leaf(position: int, columns: Sequence[Any]) -> bytes:
    """`data` is last and as it is stored, so no two events have the same bytes."""
    return b'%b,"data":%b}' % (_encode(Metadata(1, position, *columns[:-1]))[:-1], columns[-1].encode())
