"""Where Slack posts clicks. Bare ASGI, so that it needs neither the pages' threads nor their middleware."""

import json
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qs

from django.conf import settings
from slack_sdk.signature import SignatureVerifier

from common import exactjson
from common.errors import Refusal
from notifications.slack import interactions
from notifications.slack.payloads import interaction_from

# A modal of 250 kB comes back whole, with what was typed, percent-encoded.
LARGEST_BODY = 2 * 1024 * 1024

Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]


async def endpoint(scope: Event, receive: Receive, send: Callable[[Event], Awaitable[None]]) -> None:
    try:
        status, kind, text = 200, b"application/json", await _answer(scope, receive)
    except Refusal as refusal:
        status, kind, text = refusal.status, b"text/plain; charset=utf-8", refusal.detail
    body = text.encode()
    headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def _answer(scope: Event, receive: Receive) -> str:
    if scope["method"] != "POST":
        raise Refusal(405, "wrong_method", "Slack posts clicks to this address.")
    body = await _body(receive)
    if not _is_signed(body, dict(scope["headers"])):
        raise Refusal(
            401, "unsigned", "Slack's signature is missing, wrong or too old, or Slack is not set up here."
        )
    form = parse_qs(body.decode())
    if "ssl_check" in form:  # Slack tries the certificate now and then
        return ""
    try:
        interaction = interaction_from(exactjson.parse(form.get("payload", [""])[0]))
    except Refusal as refusal:
        raise Refusal(400, refusal.code, refusal.detail) from None
    answer = await interactions.answer(interaction)
    return json.dumps(answer) if answer else ""


async def _body(receive: Receive) -> bytes:
    body, more = bytearray(), True
    while more:
        event = await receive()
        body += event.get("body", b"")
        more = event.get("more_body", False)
        if len(body) > LARGEST_BODY:
            raise Refusal(413, "too_large", "This is larger than anything that Slack sends.")
    return bytes(body)


def _is_signed(body: bytes, headers: dict[bytes, bytes]) -> bool:
    if not (settings.SLACK_APP and settings.SLACK_APP.signing_secret):
        return False
    try:
        timestamp, signature = (
            headers.get(b"x-slack-" + name, b"") for name in (b"request-timestamp", b"signature")
        )
        return SignatureVerifier(settings.SLACK_APP.signing_secret).is_valid(
            body, timestamp.decode(), signature.decode()
        )
    except (ValueError, TypeError, OverflowError):  # it raises on some malformed headers
        return False
