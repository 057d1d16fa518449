"""Reading `SIGNOFF_*` variables as people type them."""

import os
from urllib.parse import urlsplit

from signoff.datadir import SetupError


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


def public_url() -> str:
    url = text("SIGNOFF_PUBLIC_URL", "http://127.0.0.1:8000").rstrip("/")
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
