"""A tool loop on the Anthropic Messages API, for agents that have no framework."""

from ..extras import needs_extra

with needs_extra("anthropic"):
    from ..evidence.sources import Blocks
    from .checkpoints import Checkpoint, CheckpointError, FileCheckpoint, MemoryCheckpoint
    from .loop import Result, ToolLoop
    from .state import ToolUse
    from .tools import Tool, ask_tool

__all__ = [
    "Blocks",
    "Checkpoint",
    "CheckpointError",
    "FileCheckpoint",
    "MemoryCheckpoint",
    "Result",
    "Tool",
    "ToolLoop",
    "ToolUse",
    "ask_tool",
]
