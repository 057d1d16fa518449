"""The sign-in settings. Django's settings import this, so it imports no Django."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

DISCOVERY_PATH = "/.well-known/openid-configuration"
LOOPBACK_NAMES = ("127.0.0.1", "::1", "localhost")
_TARGET = re.compile(
    r"(?:(?P<workspace>.+?)\s*/\s*)??(?:(?P<role>reviewer|auditor|admin)|team\s*:\s*(?P<team>.{1,100}))", re.I
)
# Reads a variable, trimmed; empty if it is not set.
Read = Callable[[str], str]


@dataclass(frozen=True)
class GroupRule:
    group: str
    workspace: str
    kind: Literal["role", "team"]
    name: str


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str
    scopes: tuple[str, ...]
    groups_claim: str
    rules: tuple[GroupRule, ...]
    domains: tuple[str, ...]
    trust_email: bool

    @property
    def key(self) -> str:
        """What identities are filed under: the same subject at another issuer is another person."""
        return f"oidc-{hashlib.sha256(self.issuer.encode()).hexdigest()[:16]}"


def oidc_provider(read: Read) -> Provider | None:
    """Raises ValueError with one line that names the variable."""
    needed = {name: read(f"SIGNOFF_OIDC_{name}") for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")}
    if not any(needed.values()):
        return None
    if missing := [f"SIGNOFF_OIDC_{name}" for name, value in needed.items() if not value]:
        raise ValueError(f"Single sign-on also needs {' and '.join(missing)}.")
    return Provider(
        issuer=_issuer(needed["ISSUER"]),
        client_id=needed["CLIENT_ID"],
        client_secret=needed["CLIENT_SECRET"],
        name=read("SIGNOFF_OIDC_NAME") or "single sign-on",
        scopes=tuple(dict.fromkeys(["openid", "email", "profile", *_words(read("SIGNOFF_OIDC_SCOPES"))])),
        groups_claim=read("SIGNOFF_OIDC_GROUPS_CLAIM") or "groups",
        rules=_group_rules(read("SIGNOFF_OIDC_GROUPS")),
        domains=tuple(each.lower().lstrip("@") for each in _words(read("SIGNOFF_OIDC_DOMAINS"))),
        trust_email=_switch(read, "SIGNOFF_OIDC_TRUST_EMAIL", default=False),
    )


def passwords_allowed(read: Read, provider: Provider | None) -> bool:
    allowed = _switch(read, "SIGNOFF_PASSWORDS", default=True)
    if not (allowed or provider):
        raise ValueError("With SIGNOFF_PASSWORDS off, nobody could sign in: set SIGNOFF_OIDC_ISSUER too.")
    return allowed


def _issuer(url: str) -> str:
    url = url.rstrip("/").removesuffix(DISCOVERY_PATH)
    try:
        parts = urlsplit(url)
        private = parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK_NAMES)
        usable = private and parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("SIGNOFF_OIDC_ISSUER must look like https://id.example.com (http only on loopback).")
    return url


def _group_rules(text: str) -> tuple[GroupRule, ...]:
    rules = []
    for entry in filter(str.strip, re.split(r"[;\r\n]", text)):
        group, _, targets = entry.rpartition("=")  # a directory's group names have = in them
        for target in targets.split(","):
            parts = _TARGET.fullmatch(" ".join(target.split()))
            if not (parts and group.strip() and target.strip().isprintable()):
                raise ValueError(
                    f"SIGNOFF_OIDC_GROUPS: can't read {entry.strip()!r}. Write GROUP = reviewer, auditor, "
                    "admin or team:NAME, with WORKSPACE/ before any outside the default workspace."
                )
            workspace = parts["workspace"] or "default"
            if parts["role"]:
                rules.append(GroupRule(group.strip(), workspace, "role", parts["role"].lower()))
            else:
                rules.append(GroupRule(group.strip(), workspace, "team", parts["team"]))
    return tuple(rules)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _switch(read: Read, name: str, *, default: bool) -> bool:
    typed = read(name).lower()
    if typed not in ("", "on", "true", "yes", "1", "off", "false", "no", "0"):
        raise ValueError(f"{name} must be on or off, not {read(name)!r}.")
    return typed in ("on", "true", "yes", "1") if typed else default
