from celery import shared_task

from notifications import registry, sending


@shared_task
def deliver(channel: str) -> None:
    """Only a nudge: losing it, or running it twice, does no harm."""
    if found := registry.configured().get(channel):
        sending.take_turn(found)
