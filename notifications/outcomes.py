"""Recording what became of deliveries, in their rows and in the audit log."""

import logging
import random
from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Case, F, Max, QuerySet, TextField, Value, When
from django.utils import timezone

from approvals import topics
from audit.actors import system
from audit.log import Entry, appending
from common.executors import announce, query
from effects.text import one_line
from notifications import gathering, locks
from notifications.channel import Channel, Outage, Receipt, Recipient, Rejected, Undelivered
from notifications.models import Delivery, Lane, State

LONGEST_PAUSE = timedelta(minutes=1)
LONGEST_RETRY_AFTER_SECONDS = 3600
# Open pages are refreshed for this many runs at most.
MOST_ANNOUNCED = 100

# A server that refuses one message may quote it, so its words stay out of the log.
SEE_DELIVERIES = "Settings, Deliveries has the cause."

logger = logging.getLogger(__name__)

_CALLS = """WITH changed AS (
SELECT call_id, (SELECT run_id FROM approvals_call WHERE id = call_id) AS run_id
FROM unnest(%(calls)s::uuid[]) AS call_id)"""


def as_read(delivery: Delivery) -> QuerySet[Delivery]:
    """Empty if the call has changed meanwhile: the planner has then settled what comes next."""
    return Delivery.objects.filter(pk=delivery.pk, version=delivery.version)


def postpone(deliveries: QuerySet[Delivery], until: datetime) -> None:
    locks.before_changing_many()
    deliveries.filter(due_at__lt=until).update(due_at=until)


def skipped(deliveries: QuerySet[Delivery]) -> None:
    locks.before_changing_many()
    _close(deliveries, State.SKIPPED, error="")


def redraw_lane(channel_name: str) -> str:
    """Redraws have a lane of their own, so that a heap of them never holds up a new call."""
    lane = f"{channel_name}:redraws"
    Lane.objects.bulk_create([Lane(name=lane)], ignore_conflicts=True)
    return lane


def sent(channel: Channel, delivery: Delivery, recipient: Recipient, receipt: Receipt) -> None:
    now, row = timezone.now(), Delivery.objects.filter(pk=delivery.pk)
    fields: dict[str, Any] = {"due_at": None}
    if channel.redraws:
        lane = redraw_lane(channel.name)
        is_current = When(version=delivery.version, revision=delivery.revision, then=None)
        fields = {"lane": lane, "due_at": Case(is_current, default=now)}
    row.update(
        state=State.SENT, receipt=receipt, sent_at=delivery.sent_at or now, failures=0, error="", **fields
    )
    if delivery.state == State.WAITING:  # a redraw tells nobody anything new
        _log("notification.sent", delivery, recipient, [(delivery.call_id, delivery.about)])


def gathered(first: Delivery, together: QuerySet[Delivery], recipient: Recipient) -> None:
    locks.before_changing_many()
    told = list(together.values_list("call", "about"))
    _close(together, State.GATHERED, sent_at=timezone.now(), failures=0, error="")
    _log("notification.sent", first, recipient, told, {"gathered": len(told)})


def went_through(channel: Channel, lane: Lane) -> None:
    if lane.outages or channel.seconds_between:
        since = max(filter(None, (lane.paced_until, timezone.now())))
        paced_until = since + timedelta(seconds=channel.seconds_between)
        Lane.objects.filter(name=lane.name).update(outages=0, paced_until=paced_until)


def failed(
    channel: Channel,
    lane: Lane,
    first: Delivery,
    tried: QuerySet[Delivery],
    recipient: Recipient,
    failure: Undelivered,
) -> None:
    """All that were `tried` in one message share its fate."""
    locks.before_changing_many()
    now, cause = timezone.now(), one_line(str(failure), 500)
    tried = tried.exclude(due_at=None)
    failures = tried.aggregate(most=Max("failures", default=0))["most"] + 1
    is_outage = isinstance(failure, Outage)
    # Even in an outage they step back, in case it is the message itself that brings the server down.
    due_at = _later(failures, LONGEST_PAUSE if is_outage else channel.longest_retry)
    tried.update(due_at=due_at, failures=failures, error=cause)
    if isinstance(failure, Rejected):
        _give_up(first, tried, recipient, cause)
    else:
        why = cause if is_outage else SEE_DELIVERIES
        logger.warning("The %s message for call %s failed for now: %s", channel.name, first.call_id, why)
        if channel.gives_up_after:
            # An outage lets few messages be tried, so those behind must run out of time without a try.
            held_up = gathering.waiting_for_recipient(first) if is_outage else tried
            _give_up(first, held_up.filter(created_at__lt=now - channel.gives_up_after), recipient, cause)
    if isinstance(failure, Outage):
        asked_for = now + timedelta(seconds=min(failure.retry_after, LONGEST_RETRY_AFTER_SECONDS))
        paused_until = max(_later(lane.outages + 1, LONGEST_PAUSE), asked_for)
        Lane.objects.filter(name=lane.name).update(outages=F("outages") + 1, paused_until=paused_until)


def _give_up(first: Delivery, deliveries: QuerySet[Delivery], recipient: Recipient, cause: str) -> None:
    untold = list(deliveries.filter(state=State.WAITING).values_list("call", "about"))
    if count := _close(deliveries, State.FAILED, error=cause):
        logger.warning(
            "Gave up on %s by %s, first for call %s: %s", count, first.channel, first.call_id, SEE_DELIVERIES
        )
        _log("notification.failed", first, recipient, untold, error=cause)


def _later(failures: int, longest: timedelta) -> datetime:
    pause = min(timedelta(seconds=1 << min(failures - 1, 20)), longest)
    return timezone.now() + pause * random.uniform(0.75, 1)


def _close(deliveries: QuerySet[Delivery], state: State, **fields: Any) -> int:
    """A message that was sent stays sent, whatever becomes of a redraw."""
    unless_sent = Case(
        When(state=State.SENT, then=F("state")), default=Value(state.value), output_field=TextField()
    )
    return deliveries.update(state=unless_sent, due_at=None, **fields)


def _log(
    kind: str,
    first: Delivery,
    recipient: Recipient,
    news: list[tuple[UUID, str]],
    data: dict[str, int] | None = None,
    **content: str,
) -> None:
    calls = defaultdict(list)
    for call_id, about in news:
        calls[about].append(call_id)
    content["recipient"] = recipient.name or recipient.address
    for about, call_ids in calls.items():
        entry = Entry(kind, {"channel": first.channel, "about": about, **(data or {})}, content)
        events, params = appending(system(first.workspace_id, first.channel), [entry])
        sql = f"{_CALLS}{events} SELECT DISTINCT run_id FROM changed LIMIT {MOST_ANNOUNCED}"
        runs = [topics.run(run_id) for (run_id,) in query(sql, calls=call_ids, **params)]
        transaction.on_commit(partial(announce, *runs))
