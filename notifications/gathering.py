"""When many calls become one message: in a burst, and in a digest."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, QuerySet
from django.utils import timezone

from accounts.models import Workspace
from approvals.models import Call
from audit.actors import system
from audit.log import Entry, appending
from common.executors import query
from notifications.models import FOR_PEOPLE, Delivery, State
from notifications.notice import Roundup, roundup_of

# More calls than this that came within the window and still wait make a burst.
BURST = 10
WINDOW = timedelta(minutes=1)
# A flood that goes on is reported less and less often.
FIRST_PAUSE, LONGEST_PAUSE, FLOOD_MEMORY = timedelta(seconds=10), timedelta(minutes=10), timedelta(hours=1)
MOST_AT_ONCE = 50_000

_GATHERED = """WITH changed AS (
UPDATE notifications_delivery
SET state = 'gathered', due_at = NULL, sent_at = %(at)s, failures = 0, error = ''
WHERE id = ANY(%(deliveries)s::bigint[])
RETURNING call_id, (SELECT run_id FROM approvals_call WHERE id = call_id) AS run_id)"""


def _to_same_recipient(delivery: Delivery) -> QuerySet[Delivery]:
    """Those whose call has not changed since."""
    return Delivery.objects.filter(
        workspace_id=delivery.workspace_id, channel=delivery.channel, recipient=delivery.recipient, version=0
    )


def waiting_with(delivery: Delivery) -> QuerySet[Delivery]:
    return _to_same_recipient(delivery).filter(sent_at=None, state=State.WAITING)


def is_burst(delivery: Delivery) -> bool:
    told_lately = _to_same_recipient(delivery).filter(sent_at__gt=timezone.now() - WINDOW)
    return waiting_with(delivery)[: BURST + 1].count() + told_lately[: BURST + 1].count() > BURST


def next_roundup_at(delivery: Delivery) -> datetime:
    now = timezone.now()
    lately = _to_same_recipient(delivery).filter(sent_at__gt=now - FLOOD_MEMORY, state=State.GATHERED)
    sent = lately.aggregate(count=Count("sent_at", distinct=True), last=Max("sent_at"))
    if not sent["count"]:
        return now
    last: datetime = sent["last"]
    return last + min(FIRST_PAUSE * (1 << min(sent["count"] - 1, 10)), LONGEST_PAUSE)


def gather(delivery: Delivery) -> tuple[list[int], Roundup]:
    """All that waits for this recipient and still needs a person."""
    waiting = waiting_with(delivery).filter(call__status__in=FOR_PEOPLE).order_by("id")
    pairs = list(waiting.values_list("id", "call")[:MOST_AT_ONCE])
    calls: Any = Call.objects.filter(id__in={call_id for _, call_id in pairs})
    roundup = roundup_of(Workspace.objects.get(pk=delivery.workspace_id), calls, key=delivery.pk)
    return [delivery_id for delivery_id, _ in pairs], roundup


def record_gathered(delivery: Delivery, delivery_ids: list[int], recipient_name: str) -> None:
    entry = Entry(
        "notification.sent",
        {"channel": delivery.channel, "gathered": len(delivery_ids)},
        {"recipient": recipient_name},
    )
    events, params = appending(system(delivery.workspace_id, delivery.channel), [entry])
    query(f"{_GATHERED}{events} SELECT 1", deliveries=delivery_ids, **params)
