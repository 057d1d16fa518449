import ipaddress


def is_loopback(host: str) -> bool:
    """By its spelling alone: any other name may lead off this machine tomorrow."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
