"""The email settings. Django's settings import this, so it imports no Django."""

import re
from dataclasses import dataclass, field
from email.headerregistry import Address
from email.utils import getaddresses
from typing import Literal
from urllib.parse import unquote, urlsplit

from notifications.hosts import is_loopback

Tls = Literal["implicit", "starttls", "if_offered", "none"]
PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    tls: Tls
    sender: Address
    username: str = ""
    password: str = field(default="", repr=False)


def mail_server(url: str, sender: str, public_url: str) -> MailServer | None:
    """Raises ValueError with one line, which never quotes the URL: it may hold a password."""
    if not url:
        return None
    try:
        parts = urlsplit(url)
        port = PORTS[parts.scheme] if parts.port is None else parts.port
        host = (parts.hostname or "").encode("idna").decode()
        extras = parts.path.strip("/") or parts.query or parts.fragment
        usable = parts.scheme in PORTS and port and re.fullmatch(r"[\w.:-]+", host) and not extras
    except (ValueError, KeyError):
        usable = False
    if not usable:
        raise ValueError(
            "SIGNOFF_EMAIL_URL must look like smtp://host:port or smtp://user:password@host:port, "
            "or begin with smtps:// or smtp+starttls://. Percent-encode any / ? # [ ] in the password."
        )
    username, password = unquote(parts.username or ""), unquote(parts.password or "")
    if bool(username) != bool(password) or not (username + password).isascii():
        raise ValueError("SIGNOFF_EMAIL_URL needs both a user and a password, in ASCII, or neither.")

    tls: Tls
    if parts.scheme == "smtps" or (parts.scheme == "smtp" and port == PORTS["smtps"]):
        tls = "implicit"
    elif parts.scheme == "smtp+starttls" or (password and not is_loopback(host)):
        tls = "starttls"
    else:
        tls = "none" if is_loopback(host) else "if_offered"
    return MailServer(host, port, tls, _sender(sender or _default_sender(public_url)), username, password)


def _default_sender(public_url: str) -> str:
    host = urlsplit(public_url).hostname or ""
    return f"signoff@{host if re.fullmatch(r'[a-z0-9.-]+[.][a-z][a-z0-9-]+', host) else 'localhost'}"


def _sender(text: str) -> Address:
    match getaddresses([text]):
        case [(name, address)] if text.isprintable() and (
            parts := re.fullmatch(r"([\w.+=-]+)@([\w.-]+)", address, re.ASCII)
        ):
            return Address(name or "Signoff", parts[1], parts[2])
    raise ValueError(
        f"SIGNOFF_EMAIL_FROM must look like signoff@example.com or Name <signoff@example.com>, not {text!r}."
    )
