"""Reading `SIGNOFF_*` variables as people type them."""

import ipaddress
import os
from urllib.parse import urlsplit

from signoff.datadir import LAST_ADDRESS, SetupError, data_dir_path

HSTS_SECONDS = 365 * 24 * 3600


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def seconds(name: str, default: float) -> float:
    try:
        number = float(text(name) or default)
    except ValueError:
        number = 0
    if not 0 < number < 1e9:
        raise SetupError(f"{name} must be a number of seconds above 0, not {text(name)!r}.")
    return number


def trusted_proxies() -> list[str]:
    typed = text("SIGNOFF_TRUSTED_PROXIES", "127.0.0.1, ::1")
    entries = [] if typed.lower() == "none" else typed.replace(",", " ").split()
    try:
        return [str(ipaddress.ip_network(entry.strip("[]"), strict=False)) for entry in entries]
    except ValueError:
        raise SetupError(
            f"SIGNOFF_TRUSTED_PROXIES must list addresses or networks, as in 10.0.0.0/8, not {typed!r}."
        ) from None


def known_public_url() -> str:
    """As it is set, or else as the running or last `signoff serve` on this data folder had it."""
    try:
        return text("SIGNOFF_PUBLIC_URL") or (data_dir_path() / LAST_ADDRESS).read_text().strip()
    except FileNotFoundError:
        return ""


def public_url() -> str:
    url = (known_public_url() or "http://127.0.0.1:8000").rstrip("/")
    try:
        parts = urlsplit(url)
        default_port = parts.port == {"http": 80, "https": 443}[parts.scheme]
        usable = parts.hostname and not (parts.path or parts.query or parts.fragment or parts.username)
    except (ValueError, KeyError):
        usable = False
    if not usable:
        raise SetupError(f"SIGNOFF_PUBLIC_URL must look like https://signoff.example.com, not {url!r}.")
    # Spelled as a browser spells an origin.
    host = parts.netloc.rpartition(":")[0] if default_port else parts.netloc
    return f"{parts.scheme}://{host.lower()}"
