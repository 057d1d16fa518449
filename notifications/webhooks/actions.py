"""What happens to endpoints. The log gets their name and host, and never a path or a secret."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.access import require_admin
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Conflict, Invalid, NotFound
from notifications.webhooks import events
from notifications.webhooks.addresses import target_of
from notifications.webhooks.models import Endpoint
from notifications.webhooks.posting import post

MOST_ENDPOINTS = 20
LONGEST_NAME = 100
OLD_SECRET_LASTS = timedelta(hours=24)


@dataclass(frozen=True)
class Choices:
    name: str
    url: str
    events: list[str]
    allows_private: bool


def endpoints(actor: Actor) -> QuerySet[Endpoint]:
    require_admin(actor)
    return Endpoint.objects.filter(workspace=actor.workspace_id).order_by("id")


@transaction.atomic
def add(actor: Actor, choices: Choices) -> Endpoint:
    if endpoints(actor).count() >= MOST_ENDPOINTS:
        raise Invalid("url", f"A workspace can have {MOST_ENDPOINTS} endpoints. Remove one first")
    endpoint = Endpoint(workspace_id=actor.workspace_id, salt=secrets.token_hex(16))
    _apply(actor, "added", endpoint, choices)
    return endpoint


@transaction.atomic
def change(actor: Actor, endpoint_id: int, choices: Choices) -> None:
    _apply(actor, "changed", _locked(actor, endpoint_id), choices)


def _apply(actor: Actor, verb: str, endpoint: Endpoint, choices: Choices) -> None:
    url, name = choices.url.strip(), " ".join(choices.name.split())
    target = target_of(url, choices.allows_private)
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise Invalid("name", f"Use at most {LONGEST_NAME} characters, all of them visible")
    if not choices.events or not set(choices.events) <= set(events.MEANINGS):
        raise Invalid("events", "Choose one or more of the events")
    endpoint.name, endpoint.url, endpoint.allows_private = name or target.host, url, choices.allows_private
    endpoint.events = [each for each in events.MEANINGS if each in choices.events]
    try:
        endpoint.save()
    except IntegrityError:
        raise Invalid("url", "There is already an endpoint with this address") from None
    _record(actor, verb, endpoint, events=endpoint.events, allows_private=endpoint.allows_private)


@transaction.atomic
def switch(actor: Actor, endpoint_id: int, on: bool, because: str = "An admin disabled it.") -> None:
    endpoint = _locked(actor, endpoint_id)
    endpoint.off_because = "" if on else because
    endpoint.save()
    _record(actor, "enabled" if on else "disabled", endpoint)


def heed_gone(actor: Actor, endpoint: Endpoint) -> None:
    """Inside the sender's transaction."""
    unchanged = Endpoint.objects.filter(pk=endpoint.pk, url_fingerprint=endpoint.url_fingerprint)
    if unchanged.update(off_because="It answered 410 Gone."):
        _record(actor, "disabled", endpoint)


@transaction.atomic
def rotate(actor: Actor, endpoint_id: int, salt_seen: str) -> Endpoint:
    endpoint = _locked(actor, endpoint_id)
    if salt_seen != endpoint.salt:  # a reload would otherwise drop the secret that the receiver still uses
        raise Conflict("rotated_already", "This secret was already replaced, so nothing was changed.")
    endpoint.old_salt, endpoint.old_salt_until = endpoint.salt, timezone.now() + OLD_SECRET_LASTS
    endpoint.salt = secrets.token_hex(16)
    endpoint.save()
    _record(actor, "rotated", endpoint)
    return endpoint


@transaction.atomic
def remove(actor: Actor, endpoint_id: int) -> None:
    endpoint = _locked(actor, endpoint_id)
    _record(actor, "removed", endpoint)
    endpoint.delete()


def send_test(actor: Actor, endpoint_id: int) -> None:
    """Raises `Undelivered`."""
    with transaction.atomic():
        endpoint = _locked(actor, endpoint_id)
        _record(actor, "tested", endpoint)
    body = events.body("endpoint.test", timezone.now(), {"workspace": actor.workspace_id})
    post(endpoint, f"msg_{secrets.token_hex(16)}", body)


def _locked(actor: Actor, endpoint_id: int) -> Endpoint:
    if endpoint := endpoints(actor).select_for_update().filter(pk=endpoint_id).first():
        return endpoint
    raise NotFound("This workspace has no such endpoint.")


def _record(actor: Actor, verb: str, endpoint: Endpoint, **data: Any) -> None:
    url = endpoint.url
    content = {"name": endpoint.name, "host": url and target_of(url, allows_private=True).host}
    record(actor, Entry(f"webhook.{verb}", {"endpoint": endpoint.pk, **data}, content))
