"""Puts an agent's tool calls behind a Signoff server.

Hooks import this package for every tool call, so it loads asyncio, inspect and frameworks only on demand.
"""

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
