"""When many calls become one message: in a burst, and in a digest."""

import hashlib
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Max, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from accounts.models import Workspace
from approvals.models import Call
from notifications.channel import Recipient
from notifications.models import FOR_PEOPLE, Delivery, State
from notifications.notice import Roundup, roundup_of

# More calls than this that came within the window and still wait make a burst.
BURST = 10
WINDOW = timedelta(minutes=1)
# A flood that goes on is reported less and less often: the pause after its first roundup, its second, ...
PAUSES = [timedelta(seconds=seconds) for seconds in (10, 30, 90, 300, 600)]
# Where a burst began with single messages, its first roundup waits this long for more to tell.
GATHERING_TIME = timedelta(seconds=5)
FLOOD_MEMORY = timedelta(hours=1)
MOST_AT_ONCE = 50_000


def _to_same_recipient(delivery: Delivery) -> QuerySet[Delivery]:
    """Those whose call has not changed since."""
    return Delivery.objects.filter(
        workspace_id=delivery.workspace_id, channel=delivery.channel, recipient=delivery.recipient, version=0
    )


def waiting_for_recipient(delivery: Delivery) -> QuerySet[Delivery]:
    return _to_same_recipient(delivery).filter(sent_at=None, state=State.WAITING)


def companions(delivery: Delivery, recipient: Recipient) -> QuerySet[Delivery]:
    """A burst is of one kind of news, so that a flood of calls buries no hand-over or unknown outcome."""
    waiting = waiting_for_recipient(delivery)
    return waiting if recipient.is_digest else waiting.filter(about=delivery.about)


def is_called_for(delivery: Delivery, recipient: Recipient) -> bool:
    if recipient.is_digest:
        return True
    alike = _to_same_recipient(delivery).filter(about=delivery.about)
    told_lately = alike.filter(sent_at__gt=timezone.now() - WINDOW)
    return companions(delivery, recipient)[: BURST + 1].count() + told_lately[: BURST + 1].count() > BURST


def next_full_hour(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)


def not_before(delivery: Delivery, recipient: Recipient) -> datetime:
    """When the next roundup to this recipient may go."""
    turn = next_full_hour(delivery.created_at) if recipient.is_digest else _after_last_roundup(delivery)
    # Or each new call would have a roundup that failed tried again at once.
    in_trouble = companions(delivery, recipient).exclude(error="").order_by("-id")
    return max(turn, in_trouble.values_list("due_at", flat=True).first() or turn)


def _after_last_roundup(delivery: Delivery) -> datetime:
    now = timezone.now()
    lately = _to_same_recipient(delivery).filter(
        about=delivery.about, state=State.GATHERED, sent_at__gt=now - FLOOD_MEMORY
    )
    # A step down the index for each roundup: counting would read a row for each call.
    times: list[datetime] = []
    while len(times) < len(PAUSES) and (at := lately.aggregate(at=Max("sent_at"))["at"]):
        times.append(at)
        lately = lately.filter(sent_at__lt=at)
    if times:
        return times[0] + PAUSES[len(times) - 1]
    many_wait = waiting_for_recipient(delivery)[: BURST + 1].count() > BURST
    return delivery.created_at if many_wait else delivery.created_at + GATHERING_TIME


def gather(delivery: Delivery, recipient: Recipient) -> tuple[QuerySet[Delivery], Roundup] | None:
    """All that waits with this delivery and still needs a person."""
    waiting = companions(delivery, recipient).filter(call__status__in=FOR_PEOPLE).order_by("id")
    if not (calls := dict(waiting.values_list("id", "call")[:MOST_AT_ONCE])):
        return None
    key = hashlib.sha256(repr(calls).encode()).hexdigest()[:32]
    workspace = Workspace.objects.get(pk=delivery.workspace_id)
    roundup = roundup_of(workspace, Call.objects.filter(id__in=_listed(calls.values(), "uuid")), key)
    return Delivery.objects.filter(id__in=_listed(calls, "bigint")), roundup


def _listed(ids: Iterable[object], sql_type: str) -> RawSQL:
    """One parameter: Django would prepare each id afresh for each query."""
    return RawSQL(f"SELECT unnest(%s::{sql_type}[])", ["{" + ",".join(map(str, ids)) + "}"])
