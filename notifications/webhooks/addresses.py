"""Where a webhook may go. No I/O here."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, urlsplit

from common.errors import Invalid
from notifications.hosts import is_loopback

LONGEST_URL = 2000
PORTS = {"https": 443, "http": 80}

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Some versions of Python call these global. The last is Azure's service for its own machines.
_ALSO_PRIVATE = [ip_network(each) for each in ("192.0.0.0/24", "3fff::/20", "168.63.129.16/32")]


def is_public(address: str) -> bool:
    """An IPv6 address that carries an IPv4 one is judged by that."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if carried := IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(carried))
        if ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in each for each in _ALSO_PRIVATE)


@dataclass(frozen=True)
class Target:
    is_tls: bool
    host: str
    port: int
    path: str  # with the query


def target_of(url: str, allows_private: bool) -> Target:
    """Refuses what the spelling alone rules out. What a name leads to is checked at each connection."""
    if len(url) > LONGEST_URL:
        raise Invalid("url", f"Use at most {LONGEST_URL:,} characters")
    try:
        parts = urlsplit(url)
        usual_port = PORTS[parts.scheme]
        port = usual_port if parts.port is None else parts.port
        host = (parts.hostname or "").encode("idna").decode()
        is_usable = port and re.fullmatch(r"[\w.:-]+", host) and url.isprintable() and " " not in url
    except (ValueError, KeyError):
        is_usable = False
    if not is_usable:
        raise Invalid("url", "Give a whole address without spaces, such as https://example.com/hooks/signoff")
    if parts.username is not None:
        raise Invalid("url", "Leave the user and password out: the signature shows who is calling")
    if not allows_private:
        if _is_spelled_private(host):
            raise Invalid("url", f"{host} is a private address. To send there, allow private addresses")
        if parts.scheme != "https":
            raise Invalid("url", "Use https. Plain http is only for endpoints that allow private addresses")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Target(parts.scheme == "https", host, port, quote(path, safe="%/?:@!$&'()*+,;=[]"))


def _is_spelled_private(host: str) -> bool:
    with suppress(ValueError):
        return not is_public(host)
    return is_loopback(host)
