"""Talking to Slack, and what each of its errors means for a message."""

import html
import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

from django.conf import settings
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from notifications.channel import Outage, Receipt, Rejected, Undelivered
from notifications.slack.blocks import INERT, Block, section
from notifications.slack.config import SlackApp

TIMEOUT_SECONDS = 10
# A trigger lives no longer, and whoever clicked has stopped looking.
REPLY_SECONDS = 3

_BAD_BLOCKS = {"invalid_blocks", "msg_too_long", "msg_blocks_too_long"}
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_BUSY = {"ratelimited", "rate_limited", "service_unavailable", "request_timeout"}
_GONE = {"message_not_found", "cant_update_message", "edit_window_closed", "user_not_found", "user_disabled"}
_BAD_DESTINATION = {
    "channel_not_found": "Check the channel's name, and type /invite @Signoff in it.",
    "not_in_channel": "Type /invite @Signoff in that channel.",
    "is_archived": "That channel is archived: pick another.",
    "restricted_action": "A setting in Slack keeps the app from posting there.",
    "restricted_action_read_only_channel": "That channel is read-only: pick another.",
    "restricted_action_thread_only_channel": "That channel takes only replies: pick another.",
    "ekm_access_denied": "Your Slack admins have suspended posting there.",
    "messages_tab_disabled": "Turn the app's Messages tab on, under App Home.",
}

logger = logging.getLogger(__name__)


class BadBlocks(Rejected):
    pass


def app() -> SlackApp:
    if settings.SLACK_APP is None:
        raise Outage("SIGNOFF_SLACK_BOT_TOKEN is not set.")
    return settings.SLACK_APP


def _web_client(seconds: int = TIMEOUT_SECONDS) -> WebClient:
    # No retry handlers: the default one posts again after a dropped connection.
    return WebClient(app().token, app().api_url, seconds, _tls(), retry_handlers=[])


@cache
def _tls() -> ssl.SSLContext:
    """Loading the trust store takes longer than a request."""
    return ssl.create_default_context()


def post(address: str, message: dict[str, Any]) -> Receipt:
    """To a channel or, given a member's id, as a direct message."""
    with _explained(bad_destination=Outage):
        posted = _web_client().chat_postMessage(channel=address, **message)
    return {"channel": str(posted["channel"]), "ts": str(posted["ts"])}


def update(receipt: Receipt, message: dict[str, Any]) -> Receipt:
    with _explained():
        _web_client().chat_update(channel=receipt["channel"], ts=receipt["ts"], **message)
    return receipt


def open_modal(trigger_id: str, view: Block) -> None:
    with _explained():
        _web_client(REPLY_SECONDS).views_open(trigger_id=trigger_id, view=view)


def replace_modal(view_id: str, view: Block) -> None:
    with _explained():
        _web_client(REPLY_SECONDS).views_update(view_id=view_id, view=view)


def check_token() -> None:
    with _explained():
        _web_client().auth_test()


def socket_url() -> str:
    """For one Socket Mode connection."""
    advice = "Check that Socket Mode is on, and that SIGNOFF_SLACK_APP_TOKEN has the connections:write scope."
    with _explained():
        try:
            return str(_web_client().apps_connections_open(app_token=app().app_token)["url"])
        except SlackApiError as error:
            if error.response.status_code != HTTPStatus.OK:
                raise
            raise Outage(f"Slack said {error.response.get('error')}. {advice}") from None


def tell_privately(response_url: str, text: str, *more: Block) -> None:
    """Not through the worker: this is of use only now, and must not wait behind a backlog."""
    if not app().owns(response_url):
        logger.warning("Can't answer a Slack click, since its response_url is not Slack's.")
        return
    reply = {"response_type": "ephemeral", "replace_original": False, "blocks": [section(text), *more]}
    client = WebhookClient(response_url, REPLY_SECONDS, _tls(), retry_handlers=[])
    try:
        told = client.send_dict(reply | INERT | {"text": html.escape(text, quote=False)})
        problem = "" if told.status_code == HTTPStatus.OK else f"HTTP {told.status_code}"
    except (OSError, HTTPException) as error:
        problem = repr(error)
    if problem:
        logger.warning("Can't answer a Slack click: %s", problem)  # not the text, which may quote a call


@contextmanager
def _explained(bad_destination: type[Undelivered] = Rejected) -> Iterator[None]:
    """All redraws share a lane, so there one bad destination must not count as an outage."""
    try:
        yield
    except SlackApiError as error:
        raise _failure(error.response, bad_destination) from None
    except (OSError, HTTPException) as error:
        raise Outage(f"Can't reach Slack: {error}") from None


def _failure(response: Any, bad_destination: type[Undelivered]) -> Undelivered:
    error = str(response.get("error") or f"HTTP {response.status_code}")
    cause = f"Slack said {error}"
    if response.status_code != HTTPStatus.OK or error in _BUSY:
        seconds = str({name.lower(): value for name, value in response.headers.items()}.get("retry-after"))
        return Outage(cause, float(seconds) if seconds.isdecimal() else 0)
    if error in _BAD_TOKEN:
        return Outage(f"{cause}. Check SIGNOFF_SLACK_BOT_TOKEN.")
    if error == "missing_scope":
        return Outage(f"{cause}. Give the app the chat:write scope, and install it again.")
    if error in _BAD_DESTINATION:
        return bad_destination(f"{cause}. {_BAD_DESTINATION[error]}")
    if error in _BAD_BLOCKS:
        return BadBlocks(cause)
    return Rejected(cause) if error in _GONE else Undelivered(cause)
