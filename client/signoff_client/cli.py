"""The `signoff-agent` command. A subcommand is imported only when used, and parses its own arguments."""

import sys
from collections.abc import Sequence
from importlib import import_module

# Name: (module, function, help).
COMMANDS = {
    "run": ("run_commands", "run", "start a Claude Agent SDK run; exits when it finishes or must wait"),
    "work": ("run_commands", "work", "resume this agent's runs as their calls are decided"),
    "hook": ("claude_code", "main", "Claude Code's hook; `hook install` sets it up"),
    "mcp": ("mcp_proxy", "main", "stand in front of an MCP server: mcp -- COMMAND..."),
    "doctor": ("doctor", "main", "check the URL, the token and the hook, and send a harmless call"),
}


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name not in COMMANDS:
        problem = f"there is no command {name!r}" if name else "name a command"
        print(f"{_usage()}\n\nsignoff-agent: {problem}", file=sys.stderr)
        return 2
    module, function, _ = COMMANDS[name]
    try:
        status: int = getattr(import_module(f".{module}", __package__), function)(arguments)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        from .errors import ConfigError, SignoffError

        if not isinstance(error, SignoffError):
            raise
        print(f"signoff-agent: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1
    return status


def _usage() -> str:
    listed = "\n".join(f"  {name:8}{purpose}" for name, (_, _, purpose) in COMMANDS.items())
    return (
        "usage: signoff-agent COMMAND [--help]\n\n"
        f"Runs agents behind Signoff. Reads SIGNOFF_URL and SIGNOFF_TOKEN.\n\n{listed}"
    )


def printable(text: str) -> str:
    """A model's words must not be able to drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
