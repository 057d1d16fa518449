"""An MCP proxy that passes everything through and gates `tools/call`."""

from .command import main

__all__ = ["main"]
