"""Which sources become links."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit, urlunsplit

from approvals.placeholders import PLACEHOLDER

LONGEST_LINK = 2000
_HOST = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:.]+\]")


class Link(NamedTuple):
    href: str
    host: str


def link_to(source: str) -> Link | None:
    """The address is rebuilt around the host that is shown, so a browser can't read another out of it."""
    source = source.strip()
    if len(source) > LONGEST_LINK or "\\" in source or not source.isprintable() or PLACEHOLDER.search(source):
        return None
    try:
        parts = urlsplit(source)
        name, port = parts.hostname or "", parts.port
        host = f"[{name}]" if ":" in name else name.encode("idna").decode()
    except ValueError:
        return None
    if parts.scheme not in ("http", "https") or not _HOST.fullmatch(host):
        return None
    host += "" if port is None else f":{port}"
    return Link(urlunsplit(parts._replace(netloc=host)), host)
