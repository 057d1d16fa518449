"""The Slack settings. Django's settings import this, so it imports no Django."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from notifications.hosts import is_loopback

API_URL = "https://slack.com/api/"
INTERACTIONS_PATH = "/slack/interactions"

_CHANNEL_LINK = re.compile(r"https://[\w.-]+\.slack\.com/(?:archives|client/\w+)/([CG][A-Z0-9]+)(?:[/?].*)?")


@dataclass(frozen=True)
class SlackApp:
    token: str = field(repr=False)
    signing_secret: str = field(repr=False)
    app_token: str = field(repr=False)
    # The default workspace's, until an admin picks another.
    channel: str
    api_url: str

    @property
    def takes_clicks(self) -> bool:
        return bool(self.signing_secret or self.app_token)

    def owns(self, url: str) -> bool:
        """Whether this `response_url` leads to the Slack that we talk to."""
        api = urlsplit(self.api_url)
        return url.startswith((f"https://hooks.{api.netloc}/", f"{api.scheme}://{api.netloc}/"))


def slack_app(
    token: str, signing_secret: str, channel: str, api_url: str, app_token: str = ""
) -> SlackApp | None:
    """Raises ValueError with one line, which never quotes a secret."""
    if not token:
        for name, value in (
            ("CHANNEL", channel),
            ("SIGNING_SECRET", signing_secret),
            ("APP_TOKEN", app_token),
        ):
            if value:
                raise ValueError(
                    f"SIGNOFF_SLACK_{name} is set, so set SIGNOFF_SLACK_BOT_TOKEN too (docs/slack.md)."
                )
        return None
    if not re.fullmatch(r"[\w.-]+", token, re.ASCII) or token.startswith("xapp-"):
        raise ValueError("SIGNOFF_SLACK_BOT_TOKEN must be the app's bot token, which begins with xoxb-.")
    if app_token and not re.fullmatch(r"xapp-[\w.-]+", app_token, re.ASCII):
        raise ValueError("SIGNOFF_SLACK_APP_TOKEN must be an app-level token, which begins with xapp-.")
    try:
        channel = channel_address(channel)
    except ValueError as error:
        raise ValueError(f"SIGNOFF_SLACK_CHANNEL: {error}.") from None
    return SlackApp(token, signing_secret, app_token, channel, _api_url(api_url or API_URL))


def channel_address(typed: str) -> str:
    """From a channel's name, id or link. Slack's names are in lower case, and its ids in upper."""
    text = typed.strip()
    if link := _CHANNEL_LINK.fullmatch(text):
        return link[1]
    if text and not re.fullmatch(r"#?[\w.-]{1,80}", text.lower()):
        raise ValueError("Give one channel's name, id or link, such as #approvals or C012AB3CD")
    is_id = re.fullmatch(r"[CG][A-Z0-9_]+|(?i:[CG]0[A-Z0-9]{7,})", text)
    return text.upper() if is_id else text.lower()


def manifest(public_url: str | None) -> dict[str, Any]:
    """For clicks that come over HTTP to that address or, without one, through Socket Mode."""
    where = {"request_url": f"{public_url}{INTERACTIONS_PATH}"} if public_url else {}
    return {
        "display_information": {"name": "Signoff", "description": "Approve AI agents' risky tool calls"},
        "features": {
            "bot_user": {"display_name": "Signoff"},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": True},
        },
        "oauth_config": {"scopes": {"bot": ["chat:write"]}},
        "settings": {"interactivity": {"is_enabled": True, **where}, "socket_mode_enabled": not public_url},
    }


def _api_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        private = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))
        usable = private and parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(f"SIGNOFF_SLACK_API_URL must look like {API_URL}; plain http is for loopback only.")
    return parts.geturl().rstrip("/") + "/"
