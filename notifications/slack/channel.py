"""A message in one Slack channel for each call of the default workspace, kept up to date."""

import ssl
from functools import cache
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

from django.conf import settings
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from accounts.models import DEFAULT_WORKSPACE, Workspace
from approvals.models import Call
from notifications.channel import Channel, Outage, Receipt, Recipient, Rejected, Undelivered
from notifications.models import Delivery
from notifications.notice import Roundup
from notifications.slack.config import SlackApp
from notifications.slack.message import draw, draw_roundup

# The recipient's key for SIGNOFF_SLACK_CHANNEL.
WORKSPACE_CHANNEL = "workspace"
TIMEOUT_SECONDS = 10
LONGEST_RETRY_AFTER = 3600

_BAD_BLOCKS = {"invalid_blocks", "msg_too_long", "msg_blocks_too_long"}
_MESSAGE_GONE = {"message_not_found", "cant_update_message", "edit_window_closed"}
_BAD_DESTINATION = {
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "restricted_action",
    "ekm_access_denied",
}
_BAD_INSTALLATION = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "missing_scope",
}
_BUSY = {"ratelimited", "rate_limited", "service_unavailable", "request_timeout"}


class BadBlocks(Rejected):
    pass


class Slack(Channel):
    name = "slack"
    redraws = True
    title = "Slack"
    settings_page = "deliveries"
    seconds_between = 1

    @property
    def app(self) -> SlackApp:
        app: SlackApp = settings.SLACK_APP  # type: ignore[assignment]
        return app

    def recipients(self, workspace_id: int) -> dict[str, Recipient]:
        if not (
            settings.SLACK_APP
            and Workspace.objects.filter(pk=workspace_id, name__iexact=DEFAULT_WORKSPACE).exists()
        ):
            return {}
        return {WORKSPACE_CHANNEL: Recipient(self.app.channel, lambda news: news.about != "handed_over")}

    def send(self, delivery: Delivery, call: Call, recipient: Recipient) -> Receipt:
        address = recipient.address
        clickable = bool(self.app.signing_secret)
        try:
            return self._put(draw(delivery, call, clickable=clickable), address, delivery.receipt)
        except BadBlocks:  # Slack has limits that it doesn't publish, and a link is better than silence
            brief = draw(delivery, call, clickable=clickable, brief=True)
            return self._put(brief, address, delivery.receipt)

    def send_roundup(self, roundup: Roundup, recipient: Recipient) -> None:
        self._put(draw_roundup(roundup), recipient.address, None)

    def _put(self, message: dict[str, Any], address: str, receipt: Receipt | None) -> Receipt:
        # No retry handlers: the default one posts again after a dropped connection.
        client = WebClient(self.app.token, self.app.api_url, TIMEOUT_SECONDS, tls(), retry_handlers=[])
        try:
            if receipt:
                client.chat_update(channel=receipt["channel"], ts=receipt["ts"], **message)
                return receipt
            posted = client.chat_postMessage(channel=address, **message)
        except SlackApiError as error:
            raise _failure(error.response, redrawing=bool(receipt)) from None
        except (OSError, HTTPException) as error:
            raise Outage(f"Can't reach Slack: {error}") from None
        return {"channel": str(posted["channel"]), "ts": str(posted["ts"])}


@cache
def tls() -> ssl.SSLContext:
    """Loading the trust store takes longer than a request."""
    return ssl.create_default_context()


def _failure(response: Any, redrawing: bool) -> Undelivered:
    error = str(response.get("error") or f"HTTP {response.status_code}")
    cause = f"Slack said {error}"
    if response.status_code != HTTPStatus.OK or error in _BUSY:
        seconds = str(response.headers.get("Retry-After", ""))
        return Outage(cause, min(int(seconds), LONGEST_RETRY_AFTER) if seconds.isdecimal() else 0)
    if error in _BAD_INSTALLATION:
        return Outage(f"{cause}. Check SIGNOFF_SLACK_BOT_TOKEN, and that the app has the chat:write scope.")
    if error in _BAD_DESTINATION and not redrawing:
        return Outage(f"{cause}. Check SIGNOFF_SLACK_CHANNEL, and invite the app to that channel.")
    if error in _BAD_BLOCKS:
        return BadBlocks(cause)
    return Rejected(cause) if error in _MESSAGE_GONE | _BAD_DESTINATION else Undelivered(cause)


CHANNEL = Slack()
