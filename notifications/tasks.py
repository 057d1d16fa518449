from celery import shared_task

from notifications import registry, sending
from notifications.email.resets import send_reset_link

__all__ = ["deliver", "send_reset_link"]


@shared_task
def deliver(lane: str) -> None:
    """Only a nudge: losing it, or running it twice, does no harm."""
    if channel := registry.channels().get(lane.partition(":")[0]):
        sending.take_turn(channel, lane)
