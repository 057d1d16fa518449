"""The scheduler's side: outbox rows become deliveries, and Celery is told which lanes have some due."""

import logging
from collections import defaultdict
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from approvals.models import HANDED_OVER
from common.executors import query
from notifications import locks, registry
from notifications.channel import Channel, News
from notifications.gathering import next_full_hour
from notifications.models import Delivery, Lane, State, is_stale
from notifications.tasks import deliver

PLAN_BATCH = 1000
HAND_OVER_AGAIN = timedelta(seconds=5)

logger = logging.getLogger(__name__)

# OFFSET keeps each call a lookup by its key: given a plain join, Postgres may scan them all.
_TAKE = """WITH taken AS (
DELETE FROM approvals_outbox
WHERE id = ANY(ARRAY(SELECT id FROM approvals_outbox ORDER BY id LIMIT %(batch)s))
RETURNING id, call_id, about)
SELECT call_id, about, call.* FROM taken, LATERAL (
  SELECT status, workspace_id, risk, assignee_id,
    coalesce(team_id, (SELECT team_id FROM accounts_agent WHERE id = agent_id AND assignee_id IS NULL))
  FROM approvals_call WHERE id = call_id OFFSET 0) call
ORDER BY taken.id"""

_OUTDATE = """UPDATE notifications_delivery SET version = version + 1,
  state = CASE state WHEN 'waiting' THEN 'skipped' ELSE state END,
  due_at = CASE WHEN state = 'sent' AND channel = ANY(%(redrawing)s::text[]) THEN least(due_at, %(now)s) END,
  error = CASE state WHEN 'waiting' THEN '' ELSE error END
WHERE call_id = ANY(%(calls)s::uuid[]) AND channel = ANY(%(for_people)s::text[]) AND state <> 'skipped'"""

_PLAN = """INSERT INTO notifications_delivery
  (call_id, about, workspace_id, channel, recipient, lane, created_at, due_at)
SELECT call_id, about, %(workspace)s, %(channel)s, %(recipient)s, %(lane)s, %(now)s, %(due)s
FROM unnest(%(calls)s::uuid[], %(abouts)s::text[]) AS planned (call_id, about)"""

_HAND_OVER = """UPDATE notifications_lane lane SET handed_until = %(until)s
WHERE greatest(handed_until, paused_until, %(now)s) = %(now)s
  AND (SELECT min(due_at) FROM notifications_delivery WHERE lane = lane.name) <= %(now)s RETURNING name"""


def dispatch() -> bool:
    """Does one batch. True if more is due."""
    more = _plan()
    _hand_over()
    return more


@transaction.atomic
def _plan() -> bool:
    # One planner at a time, so that a call's changes are met in the order in which they happened.
    if not locks.take("planning") or not (taken := query(_TAKE, batch=PLAN_BATCH)):
        return False
    locks.before_changing_many()
    channels = registry.channels().values()
    query(
        _OUTDATE,
        calls=[call_id for call_id, about, *_ in taken if about != HANDED_OVER],
        for_people=[channel.name for channel in channels if channel.is_for_people],
        redrawing=[channel.name for channel in channels if channel.redraws],
        now=timezone.now(),
    )
    if handed_over := [call_id for call_id, about, *_ in taken if about == HANDED_OVER]:
        # Whoever had it before has it no longer.
        overtaken = Delivery.objects.filter(call__in=handed_over, about=HANDED_OVER, state=State.WAITING)
        overtaken.update(state=State.SKIPPED, due_at=None, error="", version=F("version") + 1)
    by_workspace: dict[int, list[tuple[UUID, News, bool]]] = defaultdict(list)
    for call_id, about, status, workspace_id, *facts in taken:
        by_workspace[workspace_id].append((call_id, News(about, *facts), is_stale(about, status)))
    for workspace_id, happened in by_workspace.items():
        for channel in channels:
            worth_telling = [
                (call_id, news)
                for call_id, news, stale in happened
                if news.about in channel.announces and not (stale and channel.is_for_people)
            ]
            if channel.is_for_people:  # two hand-overs in one batch both name whoever has it now
                worth_telling = list(dict.fromkeys(worth_telling))
            if worth_telling:
                _plan_channel(channel, workspace_id, worth_telling)
    return len(taken) == PLAN_BATCH


def _plan_channel(channel: Channel, workspace_id: int, happened: list[tuple[UUID, News]]) -> None:
    now = timezone.now()
    for key, recipient in channel.recipients(workspace_id).items():
        if wanted := [(call_id, news.about) for call_id, news in happened if recipient.wants(news)]:
            lane = f"{channel.name}:{recipient.lane}"
            Lane.objects.bulk_create([Lane(name=lane)], ignore_conflicts=True)
            params: dict[str, Any] = {
                "workspace": workspace_id,
                "channel": channel.name,
                "recipient": key,
                "lane": lane,
            }
            calls, abouts = map(list, zip(*wanted, strict=True))
            due = next_full_hour(now) if recipient.is_digest else now
            query(_PLAN, calls=calls, abouts=abouts, now=now, due=due, **params)


def _hand_over() -> None:
    now = timezone.now()
    for (lane,) in query(_HAND_OVER, now=now, until=now + HAND_OVER_AGAIN):
        try:
            deliver.delay(lane)
        except Exception as error:  # each transport has errors of its own, and deadlines must not wait for it
            logger.warning("Can't reach the broker, so notifications wait: %s", error)
            return
