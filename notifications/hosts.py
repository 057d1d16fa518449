import ipaddress
import ssl
from functools import cache


def is_loopback(host: str) -> bool:
    """By its spelling alone: any other name may lead off this machine tomorrow."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@cache
def verifying() -> ssl.SSLContext:
    """Kept, because loading the trust store takes longer than sending a message."""
    return ssl.create_default_context()
