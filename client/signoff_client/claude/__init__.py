"""Runs Claude Agent SDK sessions behind Signoff. Needs the `claude` extra."""

from .driver import LeaseLost, RunResult, run
from .worker import work

__all__ = ["LeaseLost", "RunResult", "run", "work"]
