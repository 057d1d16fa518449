"""Signed events to each endpoint that an admin has added."""

from datetime import timedelta
from functools import partial

from approvals.models import Call
from audit.actors import system
from notifications.channel import Channel, News, Receipt, Recipient, Undelivered
from notifications.models import Delivery
from notifications.webhooks import actions, events
from notifications.webhooks.models import Endpoint
from notifications.webhooks.posting import Gone, post


def _wants(endpoint: Endpoint, news: News) -> bool:
    return events.TYPES[news.about] in endpoint.events


class Webhooks(Channel):
    name = "webhook"
    title = "Webhooks"
    settings_page = "webhooks"
    announces = frozenset(events.TYPES)
    longest_retry = timedelta(hours=1)
    gives_up_after = timedelta(days=3)

    def recipients(self, workspace_id: int) -> dict[str, Recipient]:
        return {
            str(each.pk): Recipient(
                each.url_fingerprint, partial(_wants, each), lane=str(each.pk), name=each.name
            )
            for each in Endpoint.objects.filter(workspace=workspace_id, off_because="")
        }

    def send(self, delivery: Delivery, call: Call, recipient: Recipient) -> Receipt:
        if (endpoint := Endpoint.objects.filter(pk=delivery.recipient).first()) is None:
            raise Undelivered("The endpoint has just been removed")
        message_id = f"msg_{call.id.hex}_{delivery.pk}"
        try:
            post(endpoint, message_id, events.about_call(delivery, call))
        except Gone:
            actions.heed_gone(system(endpoint.workspace_id, self.name), endpoint)
            raise
        return {"id": message_id}


CHANNEL = Webhooks()
