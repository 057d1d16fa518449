"""A Claude Agent SDK run that exits while a person decides, and goes on from any machine with its folder.

Usage: python claude_deferring.py GOAL to start, and without GOAL to resume whatever has been decided.
Set SIGNOFF_URL, SIGNOFF_TOKEN and ANTHROPIC_API_KEY.
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions
from signoff_client import claude

options = ClaudeAgentOptions(tools=["Bash", "Read"])


def show(result: claude.RunResult) -> None:
    call = result.waiting_for
    print(result.error or (f"Waiting: {call.url}" if call else result.run.result))


if sys.argv[1:]:
    show(asyncio.run(claude.run(sys.argv[1], options, store_sessions=True)))
else:
    asyncio.run(claude.work(options, once=True, store_sessions=True, on_result=show))
