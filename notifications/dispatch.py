"""The scheduler's side: outbox rows become deliveries, and Celery is told which lanes have some due."""

import logging
from collections import defaultdict
from datetime import timedelta
from functools import cache
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from approvals.models import ESCALATED, HANDED_OVER, PROGRESS, REMINDER, Call, Status
from approvals.outlook import outlook_with, roster_of
from common.executors import query, run
from notifications import locks, registry
from notifications.channel import Channel, News, Recipient
from notifications.gathering import next_full_hour
from notifications.models import ASKING, Delivery, Lane, State, is_stale
from notifications.routing import audience_of
from notifications.tasks import deliver

PLAN_BATCH = 1000
HAND_OVER_AGAIN = timedelta(seconds=5)
# After these a call still waits for the same decision, so what people were told of it stays true.
MEANWHILE = (PROGRESS, REMINDER, ESCALATED)

logger = logging.getLogger(__name__)

# OFFSET keeps each call a lookup by its key: given a plain join, Postgres may scan them all.
_TAKE = """WITH taken AS (
DELETE FROM approvals_outbox
WHERE id = ANY(ARRAY(SELECT id FROM approvals_outbox ORDER BY id LIMIT %(batch)s))
RETURNING id, call_id, about)
SELECT call_id, about, call.* FROM taken, LATERAL (
  SELECT status, workspace_id, demands_json, votes_json, tool, risk, assignee_id,
    coalesce(team_id, (SELECT team_id FROM accounts_agent WHERE id = agent_id AND assignee_id IS NULL))
  FROM approvals_call WHERE id = call_id OFFSET 0) call
ORDER BY taken.id"""

_OUTDATE = """UPDATE notifications_delivery SET version = version + 1,
  state = CASE state WHEN 'waiting' THEN 'skipped' ELSE state END,
  due_at = CASE WHEN state = 'sent' AND channel = ANY(%(redrawing)s::text[]) THEN least(due_at, %(now)s) END,
  error = CASE state WHEN 'waiting' THEN '' ELSE error END
WHERE call_id = ANY(%(calls)s::uuid[]) AND channel = ANY(%(for_people)s::text[]) AND state <> 'skipped'"""

# An unsent message needs no redraw, but one that is in the air at this moment does.
_REDRAW = """UPDATE notifications_delivery SET revision = revision + 1,
  due_at = CASE state WHEN 'sent' THEN least(due_at, %(now)s) ELSE due_at END
WHERE call_id = ANY(%(calls)s::uuid[]) AND channel = ANY(%(redrawing)s::text[])
  AND state IN ('sent', 'waiting')"""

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
    redrawing = [channel.name for channel in channels if channel.redraws]
    query(
        _OUTDATE,
        calls=[call_id for call_id, about, *_ in taken if about not in (HANDED_OVER, *MEANWHILE)],
        for_people=[channel.name for channel in channels if channel.is_for_people],
        redrawing=redrawing,
        now=timezone.now(),
    )
    if progressed := [call_id for call_id, about, *_ in taken if about in (PROGRESS, ESCALATED)]:
        query(_REDRAW, calls=progressed, redrawing=redrawing, now=timezone.now())
    if handed_over := [call_id for call_id, about, *_ in taken if about == HANDED_OVER]:
        # Whoever had it before has it no longer.
        overtaken = Delivery.objects.filter(call__in=handed_over, about=HANDED_OVER, state=State.WAITING)
        overtaken.update(state=State.SKIPPED, due_at=None, error="", version=F("version") + 1)
    for workspace_id, happened in _news_by_workspace(taken).items():
        for channel in channels:
            if worth_telling := _worth_telling(channel, happened):
                _plan_channel(
                    channel,
                    workspace_id,
                    worth_telling,
                    {each for each, news, _ in happened if news.about in MEANWHILE},
                )
    return len(taken) == PLAN_BATCH


def _news_by_workspace(taken: list[Any]) -> dict[int, list[tuple[UUID, News, str]]]:
    """Each with its call's present status."""
    roster = cache(lambda workspace_id: run(roster_of(workspace_id)))
    found = defaultdict(list)
    for call_id, about, status, workspace_id, demands_json, votes_json, tool, *facts in taken:
        news = News(about, *facts)
        if demands_json and status == Status.PENDING:
            call = Call(tool=tool, demands_json=demands_json, votes_json=votes_json)
            outlook = outlook_with(roster(workspace_id), call)
            news = news._replace(audience=audience_of(outlook, escalation=about == ESCALATED))
        found[workspace_id].append((call_id, news, status))
    return found


def _worth_telling(channel: Channel, happened: list[tuple[UUID, News, str]]) -> list[tuple[UUID, News]]:
    if not channel.is_for_people:
        return [(call_id, news) for call_id, news, _ in happened if news.about in channel.announces]
    worth = {}  # two hand-overs in one batch both name whoever has it now
    for call_id, news, status in happened:
        # To someone whom a call has only now come to wait for, progress is a request like any other.
        about = Status.PENDING.value if news.about == PROGRESS else news.about
        if about in channel.announces and not is_stale(about, status):
            worth[call_id, about] = news._replace(about=about)
    ranks = {about: rank for rank, about in enumerate(ASKING)}
    pressing_first = sorted(worth.items(), key=lambda each: ranks.get(each[1].about, 1))
    return [(call_id, news) for (call_id, _), news in pressing_first]


def _covered(
    channel: Channel, recipients: dict[str, Recipient], happened: list[tuple[UUID, News]], known: set[UUID]
) -> set[tuple[str, UUID, str]]:
    """The (address, call, news) that would only be a repeat. Drops unsent messages that nobody now needs."""
    latest = {call_id: news for call_id, news in happened if news.about in (Status.PENDING, REMINDER)}
    current = Delivery.objects.filter(call__in=known, channel=channel.name, version=0).exclude(
        state=State.SKIPPED
    )
    covered, needless = set(), []
    for id, call_id, key, about, state in current.values_list("id", "call", "recipient", "about", "state"):
        if (recipient := recipients.get(key)) is None:
            continue
        is_unsent, news = state == State.WAITING, latest.get(call_id)
        if is_unsent and news and not recipient.wants(news._replace(about=about)):
            needless.append(id)
            continue
        repeats = {Status.PENDING.value, about} - {REMINDER} | ({REMINDER} if is_unsent else set())
        covered |= {(recipient.address, call_id, each) for each in repeats}
    Delivery.objects.filter(id__in=needless, state=State.WAITING).update(
        state=State.SKIPPED, due_at=None, error=""
    )
    return covered


def _plan_channel(
    channel: Channel, workspace_id: int, happened: list[tuple[UUID, News]], known: set[UUID]
) -> None:
    """People may have been told of the `known` calls already."""
    now, recipients = timezone.now(), channel.recipients(workspace_id)
    covered = _covered(channel, recipients, happened, known) if known and channel.is_for_people else set()
    for key, recipient in recipients.items():
        wanted = []
        for call_id, news in happened:
            is_asking = channel.is_for_people and news.about in ASKING
            if recipient.wants(news) and not (
                is_asking and (recipient.address, call_id, news.about) in covered
            ):
                wanted.append((call_id, news.about))
                if is_asking:  # by address, since two teams may share a Slack channel
                    covered.update((recipient.address, call_id, each) for each in ASKING)
        if wanted:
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
