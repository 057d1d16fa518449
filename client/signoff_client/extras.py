"""Turns a missing framework into one line that says what to install."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import ConfigError


class MissingExtra(ImportError, ConfigError):
    """An adapter was imported without its framework."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around an adapter's imports."""
    try:
        yield
    except ImportError as error:
        package = (error.name or "").partition(".")[0]
        if package in ("", __package__):
            raise
        raise MissingExtra(
            f"This adapter needs the {extra} extra, as `{package}` is missing or is another version: "
            f"pip install 'signoff-client[{extra}]'",
            name=error.name,
        ) from None
