"""Where the server is, and how to prove who is asking."""

import math
import os
from urllib.parse import urlsplit

from .errors import ConfigError

DEFAULT_RETRY_SECONDS = 60.0


class Config:
    def __init__(self, url: str | None, token: str | None, retry_seconds: float | None) -> None:
        self.url = _clean_url(
            _setting(url, "SIGNOFF_URL", "the server's address, like http://127.0.0.1:8000")
        )
        parts = urlsplit(self.url)
        self.tls = parts.scheme == "https"
        self.host = parts.hostname or ""
        self.port = parts.port or (443 if self.tls else 80)
        self.base_path = parts.path + "/api/v1"
        self.token = _clean_token(
            _setting(token, "SIGNOFF_TOKEN", "what `signoff token create --agent NAME` prints")
        )
        self.headers = {
            "Host": parts.netloc,
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "User-Agent": "signoff-client",
        }
        self.retry_seconds = _retry_seconds() if retry_seconds is None else retry_seconds


def optional_setting(given: str | None, name: str) -> str | None:
    # Env files often keep their quotes and line ends.
    return (os.environ.get(name, "") if given is None else given).strip().strip("'\"").strip() or None


def _setting(given: str | None, name: str, meaning: str) -> str:
    if not (value := optional_setting(given, name)):
        raise ConfigError(f"{name} is not set. Set it to {meaning}.")
    return value


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _clean_url(text: str) -> str:
    # The messages never quote the value: it may be the token, put in the wrong variable.
    try:
        parts = urlsplit(text)
        port = parts.port
    except ValueError:
        raise ConfigError("SIGNOFF_URL has a malformed host or port.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ConfigError("SIGNOFF_URL must start with http:// or https:// and name a host.")
    if not _is_plain(text) or port == 0 or "@" in parts.netloc or parts.query or parts.fragment:
        raise ConfigError(
            "SIGNOFF_URL must be a plain ASCII address with no spaces, password, query or port 0."
        )
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/').removesuffix('/api/v1')}"


def _clean_token(text: str) -> str:
    if text.lower().startswith("bearer "):
        text = text[len("bearer ") :].strip()
    if not _is_plain(text):
        raise ConfigError("SIGNOFF_TOKEN holds a space, a line break or another character that no token has.")
    return text


def _retry_seconds() -> float:
    try:
        seconds = float(os.environ.get("SIGNOFF_RETRY_SECONDS", "").strip() or DEFAULT_RETRY_SECONDS)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise ConfigError("SIGNOFF_RETRY_SECONDS must be a number of seconds, 0 or more.")
    return seconds
