"""Runs Claude Agent SDK sessions behind Signoff. Needs the `claude` extra."""

from ..extras import needs_extra

with needs_extra("claude"):
    from .asking import ask_server
    from .driver import LeaseLost, RunResult, run
    from .store import ServerSessionStore
    from .waiting import gated
    from .worker import work

__all__ = ["LeaseLost", "RunResult", "ServerSessionStore", "ask_server", "gated", "run", "work"]
