"""The scheduler's side: outbox rows become deliveries, and Celery is told which channels have some due."""

import logging
from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.utils import timezone

from notifications import locks, registry
from notifications.channel import Channel
from notifications.models import ANNOUNCED
from notifications.tasks import deliver

PLAN_BATCH = 1000
HAND_OVER_AGAIN = timedelta(seconds=5)

logger = logging.getLogger(__name__)

# Each call is looked up by its key: given a join, Postgres may scan them all.
_TAKE = """WITH taken AS (
DELETE FROM approvals_outbox
WHERE id = ANY(ARRAY(SELECT id FROM approvals_outbox ORDER BY id LIMIT %(batch)s)) RETURNING call_id, status)
SELECT call_id, status,
  (SELECT CASE status WHEN taken.status THEN workspace_id END FROM approvals_call WHERE id = taken.call_id)
FROM taken"""

_OUTDATE = """UPDATE notifications_delivery SET version = version + 1,
  state = CASE state WHEN 'waiting' THEN 'skipped' ELSE state END,
  due_at = CASE state WHEN 'sent' THEN least(due_at, %(now)s) END
WHERE call_id = ANY(%(calls)s::uuid[])
  AND (state = 'waiting' OR (state = 'sent' AND channel = ANY(%(redrawing)s::text[])))"""

_PLAN = """INSERT INTO notifications_delivery (call_id, about, channel, recipient, created_at, due_at)
SELECT call_id, %(about)s, %(channel)s, recipient, %(now)s, %(now)s
FROM unnest(%(calls)s::uuid[]) AS call_id, unnest(%(recipients)s::text[]) AS recipient ORDER BY call_id"""

_HAND_OVER = """INSERT INTO notifications_lane AS lane (channel, handed_until)
SELECT name, %(until)s FROM unnest(%(channels)s::text[]) AS name
WHERE (SELECT min(due_at) FROM notifications_delivery WHERE channel = name) <= %(now)s
ON CONFLICT (channel) DO UPDATE SET handed_until = excluded.handed_until
WHERE greatest(lane.handed_until, lane.paused_until, %(now)s) = %(now)s RETURNING channel"""


def dispatch() -> bool:
    """Does one batch. True if more is due."""
    channels = registry.configured()
    if not channels:
        _sql("DELETE FROM approvals_outbox")
        return False
    more = _plan(channels.values())
    _hand_over(list(channels))
    return more


@transaction.atomic
def _plan(channels: Collection[Channel]) -> bool:
    # One planner at a time, so that a call's changes are met in the order in which they happened.
    if not locks.take("planning"):
        return False
    taken = _sql(_TAKE, batch=PLAN_BATCH)
    if not taken:
        return False
    now = timezone.now()
    redrawing = [channel.name for channel in channels if channel.redraws]
    _sql(_OUTDATE, calls=[call_id for call_id, _, _ in taken], redrawing=redrawing, now=now)

    news: dict[tuple[int, str], set[UUID]] = defaultdict(set)
    for call_id, status, workspace_id in taken:
        if workspace_id and status in ANNOUNCED:  # no workspace: the call has moved on since
            news[workspace_id, status].add(call_id)
    for (workspace_id, about), calls in news.items():
        for channel in channels:
            if recipients := list(channel.recipients(workspace_id)):
                _sql(
                    _PLAN,
                    calls=list(calls),
                    about=about,
                    channel=channel.name,
                    recipients=recipients,
                    now=now,
                )
    return len(taken) == PLAN_BATCH


def _hand_over(channels: list[str]) -> None:
    now = timezone.now()
    for (channel,) in _sql(_HAND_OVER, channels=channels, now=now, until=now + HAND_OVER_AGAIN):
        try:
            deliver.delay(channel)
        except Exception as error:  # each transport has errors of its own, and deadlines must not wait for it
            logger.warning("Can't reach the broker, so notifications wait: %s", error)
            return


def _sql(statement: str, **params: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return cursor.fetchall() if cursor.description else []
