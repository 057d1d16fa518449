"""Secrets and signatures, as in the Standard Webhooks specification."""

import hmac
from base64 import b64encode

from django.utils import timezone
from django.utils.crypto import salted_hmac

from notifications.webhooks.models import Endpoint


def _key(salt: str) -> bytes:
    return salted_hmac("webhook secret", salt, algorithm="sha256").digest()


def secret_of(endpoint: Endpoint) -> str:
    return f"whsec_{b64encode(_key(endpoint.salt)).decode()}"


def headers(endpoint: Endpoint, message_id: str, body: bytes) -> dict[str, str]:
    now, salts = timezone.now(), [endpoint.salt]
    if endpoint.old_salt_until and endpoint.old_salt_until > now:
        salts.append(endpoint.old_salt)
    timestamp = str(int(now.timestamp()))
    signed = f"{message_id}.{timestamp}.".encode() + body
    signatures = [b64encode(hmac.digest(_key(salt), signed, "sha256")).decode() for salt in salts]
    return {
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
