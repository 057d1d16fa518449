"""The worker's side: a lane's due deliveries are sent, oldest first, and what came of each is recorded."""

import logging
import time
from datetime import timedelta

from django.db import DatabaseError, transaction
from django.utils import timezone

from approvals.models import Call
from approvals.showing import for_people
from common.executors import announce
from notifications import gathering, locks, outcomes
from notifications.channel import Channel, Recipient, Undelivered
from notifications.models import Delivery, Lane, State, is_stale

TURN_SECONDS = 2  # short, so that a worker can stop promptly
UNPACED_BURST = 3
# A channel has this many lanes in the air at most, so that it leaves threads for the others. Lanes that have
# been failing get fewer of them.
SLOTS, SLOTS_WHEN_FAILING = 5, 2
SLOT_RETRY = timedelta(seconds=0.5)
# Large. Only a question's message reads one, its input.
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
    recipient = channel.recipients(delivery.workspace_id).get(delivery.recipient)
    if recipient is None:
        outcomes.skipped(outcomes.as_read(delivery))
        outcomes.skipped(gathering.waiting_for_recipient(delivery))
    else:
        _send(channel, lane, delivery, recipient)
    return True


def _send(channel: Channel, lane: Lane, delivery: Delivery, recipient: Recipient) -> None:
    call = for_people(Call.objects.defer(*_UNSHOWN).get(pk=delivery.call_id))
    is_news = channel.is_for_people and delivery.state == State.WAITING
    tried = outcomes.as_read(delivery)
    if is_news and is_stale(delivery.about, call.status):
        outcomes.skipped(tried)
        return
    try:
        if not (is_news and delivery.version == 0 and gathering.is_called_for(delivery, recipient)):
            outcomes.sent(channel, delivery, recipient, channel.send(delivery, call, recipient))
            outcomes.went_through(channel, lane)
        elif (later := gathering.not_before(delivery, recipient)) > timezone.now():
            outcomes.postpone(gathering.companions(delivery, recipient).filter(lane=lane.name), later)
        elif found := gathering.gather(delivery, recipient):
            together, roundup = found
            tried = together.filter(version=0)
            channel.send_roundup(roundup, recipient)
            outcomes.gathered(delivery, together, recipient)
            outcomes.went_through(channel, lane)
    except Undelivered as failure:
        outcomes.failed(channel, lane, delivery, tried, recipient, failure)
    except DatabaseError:
        raise
    except Exception as error:  # one message that can't be made must not block those behind it
        logger.exception("Can't make the %s message for call %s.", channel.name, call.id)
        cause = f"Signoff could not make the message ({type(error).__name__}). Its log has the details."
        outcomes.failed(channel, lane, delivery, tried, recipient, Undelivered(cause))
