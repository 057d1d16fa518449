"""The worker's side: a channel's due deliveries are sent, oldest first, and what came of each is recorded."""

import logging
import random
import time
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Case, When
from django.utils import timezone

from approvals.models import Call
from approvals.showing import for_people
from audit.actors import system
from audit.log import Entry, record
from common.executors import announce
from effects.text import one_line
from notifications import locks
from notifications.channel import Channel, Outage, Receipt, Rejected, Undelivered
from notifications.models import Delivery, Lane, State

TURN_SECONDS = 2  # short, so that a worker can stop promptly
LONGEST_PAUSE_SECONDS = 60
LONGEST_RETRY_SECONDS = 300
# Large, and no message shows them.
_UNSHOWN = ("input_json", "original_input_json", "schema_json", "observed_json", "output_json")

logger = logging.getLogger(__name__)


def take_turn(channel: Channel) -> None:
    ends = time.monotonic() + TURN_SECONDS
    more = True
    while more and time.monotonic() < ends:
        with transaction.atomic():
            if not locks.take(f"sending:{channel.name}"):
                return  # whoever has it carries on
            more = _send_next(channel)
    Lane.objects.filter(channel=channel.name).update(handed_until=None)
    announce("deliveries")  # wakes the scheduler, in case more has fallen due


def _send_next(channel: Channel) -> bool:
    """False if there was nothing to do. Nothing is written before the send, so a crash leaves it due."""
    now = timezone.now()
    if Lane.objects.filter(channel=channel.name, paused_until__gt=now).exists():
        return False
    delivery = Delivery.objects.filter(channel=channel.name, due_at__lte=now).order_by("due_at").first()
    if delivery is None:
        return False
    call = for_people(Call.objects.defer(*_UNSHOWN).get(pk=delivery.call_id))
    address = channel.recipients(call.workspace_id).get(delivery.recipient)
    if address is None or (delivery.state == State.WAITING and call.status != delivery.about):
        _close(delivery, State.SKIPPED)
        return True
    try:
        receipt = channel.send(delivery, call, address)
    except Undelivered as failure:
        _failed(delivery, call, address, failure)
    except Exception as error:  # one message that can't be made must not block those behind it
        logger.exception("Can't make the %s message for call %s.", channel.name, call.id)
        _failed(delivery, call, address, Undelivered(type(error).__name__))
    else:
        _sent(channel, delivery, call, address, receipt)
    return True


def _sent(channel: Channel, delivery: Delivery, call: Call, address: str, receipt: Receipt) -> None:
    stale = Case(When(version=delivery.version, then=None), default=timezone.now())
    Delivery.objects.filter(pk=delivery.pk).update(
        state=State.SENT, receipt=receipt, due_at=stale if channel.redraws else None, failures=0, error=""
    )
    Lane.objects.filter(channel=channel.name, outages__gt=0).update(outages=0)
    _record("notification.sent", delivery, call, recipient=address)


def _failed(delivery: Delivery, call: Call, address: str, failure: Undelivered) -> None:
    cause, failures = one_line(str(failure), 500), delivery.failures + 1
    if isinstance(failure, Rejected):
        logger.warning("Gave up on the %s message for call %s: %s", delivery.channel, call.id, cause)
        _close(delivery, State.FAILED, failures=failures, error=cause)
        _record("notification.failed", delivery, call, recipient=address, error=cause)
        return
    logger.warning("The %s message for call %s will be tried again: %s", delivery.channel, call.id, cause)
    # Even in an outage this one steps back, in case it is the message itself that brings the server down.
    _update(delivery, due_at=_later(failures, LONGEST_RETRY_SECONDS), failures=failures, error=cause)
    if isinstance(failure, Outage):
        lane, _ = Lane.objects.get_or_create(channel=delivery.channel)
        lane.outages += 1
        asked_for = timezone.now() + timedelta(seconds=failure.retry_after)
        lane.paused_until = max(_later(lane.outages, LONGEST_PAUSE_SECONDS), asked_for)
        lane.save(update_fields=["outages", "paused_until"])


def _later(failures: int, longest: float) -> datetime:
    seconds = min(2 ** min(failures - 1, 20), longest) * random.uniform(0.75, 1)
    return timezone.now() + timedelta(seconds=seconds)


def _close(delivery: Delivery, state: State, **fields: Any) -> None:
    """A message that was sent stays sent, whatever becomes of a redraw."""
    _update(delivery, state=State.SENT if delivery.state == State.SENT else state, due_at=None, **fields)


def _update(delivery: Delivery, **fields: Any) -> None:
    """Unless the call has changed meanwhile: the planner has then settled what comes next."""
    Delivery.objects.filter(pk=delivery.pk, version=delivery.version).update(**fields)


def _record(kind: str, delivery: Delivery, call: Call, **content: str) -> None:
    if delivery.state == State.WAITING:  # a redraw tells nobody anything new
        entry = Entry(kind, {"channel": delivery.channel, "about": delivery.about}, content)
        record(system(call.workspace_id, delivery.channel), entry, call.run_id, call.id)
