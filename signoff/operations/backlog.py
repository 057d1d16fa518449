"""What waits in one workspace. Each figure reads an index of open or failed rows, never the history."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db import transaction

from common.executors import query

_CALLS = """SELECT status, (SELECT count(*) FROM approvals_call
  WHERE workspace_id = %(workspace)s AND status = open.status)
FROM unnest(ARRAY['pending', 'approved', 'running', 'unknown']) AS open (status)"""

# Ids rise with time.
_OLDEST = """SELECT greatest(extract(epoch FROM now() - created_at), 0)::float FROM approvals_call
WHERE workspace_id = %(workspace)s AND status = 'pending' ORDER BY workspace_id, status, id LIMIT 1"""

_FAILURES = """SELECT channel, count(due_at), count(*) - count(due_at) FROM notifications_delivery
WHERE workspace_id = %(workspace)s AND error <> '' GROUP BY channel ORDER BY channel"""


class Failures(NamedTuple):
    channel: str
    retrying: int
    given_up: int


@contextmanager
def cheaply() -> Iterator[None]:
    """Queues are empty one moment and long the next, so their statistics would mislead the planner."""
    with transaction.atomic():
        query("SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL statement_timeout = '8s'")
        yield


def open_calls(workspace_id: int) -> dict[str, int]:
    return dict(query(_CALLS, workspace=workspace_id))


def longest_wait_seconds(workspace_id: int) -> float:
    return max((seconds for (seconds,) in query(_OLDEST, workspace=workspace_id)), default=0.0)


def delivery_failures(workspace_id: int) -> list[Failures]:
    return [Failures(*row) for row in query(_FAILURES, workspace=workspace_id)]
