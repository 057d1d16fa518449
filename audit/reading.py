"""Reading sealed entries in order, in batches of bounded size and with no transaction left open."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from audit import leaves, tree
from common.executors import query

BATCH = 2000
BATCH_BYTES = 8 * 1024 * 1024

# `octet_length` reads no large value, so a batch ends before its content would be too much to hold.
_ENTRIES = f"""SELECT wanted, hashes, sealed_id, salt, body_json, {leaves.COLUMNS} FROM (
  SELECT wanted, seal.hashes, seal.event_id AS sealed_id, content.salt, content.body_json,
    n, sum(octet_length(body_json)) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) AS bytes_so_far
  FROM unnest(%(positions)s::bigint[]) WITH ORDINALITY AS asked (wanted, n)
  LEFT JOIN LATERAL (SELECT * FROM audit_seal
    WHERE workspace_id = %(workspace)s AND position = wanted OFFSET 0) seal ON true
  LEFT JOIN LATERAL (SELECT * FROM audit_content WHERE event_id = seal.event_id OFFSET 0) content ON true
) entry LEFT JOIN LATERAL (SELECT * FROM audit_event WHERE id = sealed_id OFFSET 0) event ON true
WHERE coalesce(bytes_so_far, 0) - coalesce(octet_length(body_json), 0) < %(bytes)s ORDER BY n"""


class Sealed(NamedTuple):
    """Whatever the database no longer has is None."""

    position: int
    hashes: bytes | None
    event_id: int | None
    salt: bytes | None
    body: str | None
    # `leaves.COLUMNS`
    columns: tuple[Any, ...]


def batches(workspace_id: int, positions: Iterable[int]) -> Iterator[list[Sealed]]:
    remaining = iter(positions)
    while wanted := list(islice(remaining, BATCH)):
        while wanted:
            rows = query(_ENTRIES, workspace=workspace_id, positions=tree.array(wanted), bytes=BATCH_BYTES)
            yield [Sealed._make((*row[:5], row[5:])) for row in rows]
            wanted = wanted[len(rows) :]
