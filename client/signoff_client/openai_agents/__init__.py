"""Runs OpenAI Agents SDK agents behind Signoff. Needs the `openai` extra."""

from ..extras import needs_extra

with needs_extra("openai"):
    from .runner import GatedRunner, Interrupted, Outcome
    from .tools import ask_tool

__all__ = ["GatedRunner", "Interrupted", "Outcome", "ask_tool"]
