import logging

from celery import shared_task

from common.outages import UNREACHABLE
from notifications import registry, sending
from notifications.email.resets import send_reset_link

__all__ = ["deliver", "send_reset_link"]

logger = logging.getLogger(__name__)


@shared_task
def deliver(lane: str) -> None:
    """Only a nudge: losing it, or running it twice, does no harm."""
    if channel := registry.channels().get(lane.partition(":")[0]):
        try:
            sending.take_turn(channel, lane)
        except UNREACHABLE as error:
            logger.warning("Can't use the database, so deliveries wait: %s", str(error).partition("\n")[0])
