"""Puts an agent's tool calls behind a Signoff server.

Hooks import this package for every tool call, so each name is loaded when it is first used.
"""

TYPE_CHECKING = False  # Importing it from typing would cost more than all the rest of this file.
if TYPE_CHECKING:
    from .client import AsyncClient, Client
    from .decorator import gated
    from .errors import (
        AlreadyClaimed,
        Answered,
        ApiError,
        Cancelled,
        ConfigError,
        Denied,
        Expired,
        HeldBack,
        InvalidInput,
        NotRun,
        Redirected,
        SignoffError,
        TimedOut,
        Unreachable,
        Waiting,
    )
    from .gate import Gate, Permit, in_run
    from .records import Call, Provenance, Run, ToolCall
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in __all__:
            for home in ("records", "errors", "client", "gate", "decorator"):
                if found := getattr(import_module(f".{home}", __name__), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AlreadyClaimed",
    "Answered",
    "ApiError",
    "AsyncClient",
    "Call",
    "Cancelled",
    "Client",
    "ConfigError",
    "Denied",
    "Expired",
    "Gate",
    "HeldBack",
    "InvalidInput",
    "NotRun",
    "Permit",
    "Provenance",
    "Redirected",
    "Run",
    "SignoffError",
    "TimedOut",
    "ToolCall",
    "Unreachable",
    "Waiting",
    "gated",
    "in_run",
]
