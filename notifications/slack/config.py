"""The Slack settings. Django's settings import this, so it imports no Django."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from notifications.hosts import is_loopback

API_URL = "https://slack.com/api/"


@dataclass(frozen=True)
class SlackApp:
    token: str = field(repr=False)
    signing_secret: str = field(repr=False)  # without one no click can be checked, so there is no Approve
    channel: str
    api_url: str

    def owns(self, url: str) -> bool:
        """Whether this `response_url` leads to the Slack that we talk to."""
        api = urlsplit(self.api_url)
        return url.startswith((f"https://hooks.{api.netloc}/", f"{api.scheme}://{api.netloc}/"))


def slack_app(token: str, signing_secret: str, channel: str, api_url: str) -> SlackApp | None:
    """Raises ValueError with one line, which never quotes a secret."""
    if not (token or signing_secret or channel):
        return None
    if not token:
        given = "SIGNOFF_SLACK_CHANNEL" if channel else "SIGNOFF_SLACK_SIGNING_SECRET"
        raise ValueError(f"{given} is set, so set SIGNOFF_SLACK_BOT_TOKEN too (docs/notifications.md).")
    if not re.fullmatch(r"[\w.-]+", token, re.ASCII) or token.startswith("xapp-"):
        raise ValueError("SIGNOFF_SLACK_BOT_TOKEN must be the app's bot token, which begins with xoxb-.")
    if not channel:
        raise ValueError(
            "SIGNOFF_SLACK_BOT_TOKEN is set, so set SIGNOFF_SLACK_CHANNEL too, such as C012AB3CD."
        )
    if not re.fullmatch(r"#?[\w.-]+", channel):
        raise ValueError(
            f"SIGNOFF_SLACK_CHANNEL must be one channel's id or name, such as C012AB3CD, not {channel!r}."
        )
    return SlackApp(token, signing_secret, channel, _api_url(api_url or API_URL))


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
