"""The worker's side: a lane's due deliveries are sent, oldest first, and what came of each is recorded."""

import logging
import random
import time
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Case, F, When
from django.utils import timezone

from approvals import topics
from approvals.models import HANDED_OVER, Call
from approvals.showing import for_people
from audit.actors import system
from audit.log import Entry, record
from common.executors import announce
from effects.text import one_line
from notifications import gathering, locks
from notifications.channel import Channel, Outage, Receipt, Recipient, Rejected, Undelivered
from notifications.models import FOR_PEOPLE, Delivery, Lane, State

TURN_SECONDS = 2  # short, so that a worker can stop promptly
LONGEST_PAUSE_SECONDS = 60
LONGEST_RETRY_SECONDS = 300
LONGEST_RETRY_AFTER_SECONDS = 3600
UNPACED_BURST = 3
# A channel has this many lanes in the air at most, so that it leaves threads for the others. Lanes that have
# been failing get fewer of them.
SLOTS, SLOTS_WHEN_FAILING = 5, 2
SLOT_RETRY = timedelta(seconds=0.5)
# Large, and no message shows them.
_UNSHOWN = ("input_json", "original_input_json", "schema_json", "observed_json", "output_json")

logger = logging.getLogger(__name__)


def take_turn(channel: Channel, lane_name: str) -> None:
    ends = time.monotonic() + TURN_SECONDS
    more = True
    while more and time.monotonic() < ends:
        with transaction.atomic():
            if not locks.take(f"sending:{lane_name}"):
                return  # whoever has it carries on
            lane = Lane.objects.get(name=lane_name)
            slots = range(SLOTS_WHEN_FAILING) if lane.outages else reversed(range(SLOTS))
            if not any(locks.take(f"slot:{channel.name}:{slot}") for slot in slots):
                Lane.objects.filter(name=lane_name).update(handed_until=timezone.now() + SLOT_RETRY)
                return
            more = _send_next(channel, lane)
    Lane.objects.filter(name=lane_name).update(handed_until=None)
    announce("deliveries")  # wakes the scheduler, in case more has fallen due


def _send_next(channel: Channel, lane: Lane) -> bool:
    """False if there was nothing to do. Nothing is written before the send, so a crash leaves it due."""
    now = timezone.now()
    due = Delivery.objects.filter(lane=lane.name, due_at__lte=now).order_by("due_at", "id")
    if (lane.paused_until and lane.paused_until > now) or not due.exists():
        return False
    if lane.paced_until:
        time.sleep(max((lane.paced_until - now).total_seconds() - UNPACED_BURST * channel.seconds_between, 0))
    if (delivery := due.first()) is None:
        return False
    call = for_people(Call.objects.defer(*_UNSHOWN).get(pk=delivery.call_id))
    recipient = channel.recipients(call.workspace_id).get(delivery.recipient)
    is_news = channel.is_for_people and delivery.state == State.WAITING
    is_stale = call.status not in FOR_PEOPLE or delivery.about not in (call.status, HANDED_OVER)
    if recipient is None or (is_news and is_stale):
        _close(delivery, State.SKIPPED, error="")
        return True
    try:
        if is_news and delivery.version == 0 and (recipient.is_digest or gathering.is_burst(delivery)):
            _send_roundup(channel, lane, delivery, recipient)
        else:
            _sent(channel, delivery, call, recipient, channel.send(delivery, call, recipient))
            _went_through(channel, lane)
    except Undelivered as failure:
        _failed(channel, lane, delivery, call, recipient, failure)
    except Exception as error:  # one message that can't be made must not block those behind it
        if transaction.get_rollback():
            raise
        logger.exception("Can't make the %s message for call %s.", channel.name, call.id)
        _failed(channel, lane, delivery, call, recipient, Undelivered(type(error).__name__))
    return True


def _send_roundup(channel: Channel, lane: Lane, delivery: Delivery, recipient: Recipient) -> None:
    if not recipient.is_digest and (later := gathering.next_roundup_at(delivery)) > timezone.now():
        gathering.waiting_with(delivery).filter(due_at__lt=later).update(due_at=later)
        return
    delivery_ids, roundup = gathering.gather(delivery)
    if delivery_ids:
        channel.send_roundup(roundup, recipient)
        gathering.record_gathered(delivery, delivery_ids, recipient.name or recipient.address)
        _went_through(channel, lane)


def _went_through(channel: Channel, lane: Lane) -> None:
    if lane.outages or channel.seconds_between:
        paced_until = max(filter(None, (lane.paced_until, timezone.now()))) + timedelta(
            seconds=channel.seconds_between
        )
        Lane.objects.filter(name=lane.name).update(outages=0, paced_until=paced_until)


def _sent(channel: Channel, delivery: Delivery, call: Call, recipient: Recipient, receipt: Receipt) -> None:
    now = timezone.now()
    fields: dict[str, Any] = {"due_at": None}
    if channel.redraws:
        # Redraws have a lane of their own, so that a heap of them never holds up a new call.
        lane = f"{channel.name}:redraws"
        Lane.objects.bulk_create([Lane(name=lane)], ignore_conflicts=True)
        fields = {"lane": lane, "due_at": Case(When(version=delivery.version, then=None), default=now)}
    Delivery.objects.filter(pk=delivery.pk).update(
        state=State.SENT, receipt=receipt, sent_at=delivery.sent_at or now, failures=0, error="", **fields
    )
    _record("notification.sent", delivery, call, recipient)


def _failed(
    channel: Channel, lane: Lane, delivery: Delivery, call: Call, recipient: Recipient, failure: Undelivered
) -> None:
    now, cause, failures = timezone.now(), one_line(str(failure), 500), delivery.failures + 1
    is_too_old = channel.gives_up_after and now > delivery.created_at + channel.gives_up_after
    if isinstance(failure, Rejected) or is_too_old:
        logger.warning("Gave up on the %s message for call %s: %s", delivery.channel, call.id, cause)
        _close(delivery, State.FAILED, failures=failures, error=cause)
        _record("notification.failed", delivery, call, recipient, error=cause)
    else:
        logger.warning("The %s message for call %s will be tried again: %s", delivery.channel, call.id, cause)
        # Even in an outage this one steps back, in case it is the message itself that brings the server down.
        _update(delivery, due_at=_later(failures, LONGEST_RETRY_SECONDS), failures=failures, error=cause)
    if isinstance(failure, Outage):
        asked_for = now + timedelta(seconds=min(failure.retry_after, LONGEST_RETRY_AFTER_SECONDS))
        paused_until = max(_later(lane.outages + 1, LONGEST_PAUSE_SECONDS), asked_for)
        Lane.objects.filter(name=lane.name).update(outages=F("outages") + 1, paused_until=paused_until)


def _later(failures: int, longest: float) -> datetime:
    seconds = min(2 ** min(failures - 1, 20), longest) * random.uniform(0.75, 1)
    return timezone.now() + timedelta(seconds=seconds)


def _close(delivery: Delivery, state: State, **fields: Any) -> None:
    """A message that was sent stays sent, whatever becomes of a redraw."""
    _update(delivery, state=State.SENT if delivery.state == State.SENT else state, due_at=None, **fields)


def _update(delivery: Delivery, **fields: Any) -> None:
    """Unless the call has changed meanwhile: the planner has then settled what comes next."""
    Delivery.objects.filter(pk=delivery.pk, version=delivery.version).update(**fields)


def _record(kind: str, delivery: Delivery, call: Call, recipient: Recipient, **content: str) -> None:
    if delivery.state == State.WAITING:  # a redraw tells nobody anything new
        content["recipient"] = recipient.name or recipient.address
        entry = Entry(kind, {"channel": delivery.channel, "about": delivery.about}, content)
        record(system(call.workspace_id, delivery.channel), entry, call.run_id, call.id)
        transaction.on_commit(lambda: announce(topics.run(call.run_id)))
