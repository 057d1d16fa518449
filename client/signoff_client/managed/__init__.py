"""Answers a Managed Agents session's tool confirmations from Signoff."""

from ..extras import needs_extra

with needs_extra("anthropic"):
    from .following import Result, follow
    from .tools import always_ask, ungated

__all__ = ["Result", "always_ask", "follow", "ungated"]
