"""A Claude Agent SDK session that you drive yourself. Each risky call waits up to two minutes for a person.

Usage: python claude_waiting.py GOAL, with SIGNOFF_URL, SIGNOFF_TOKEN and ANTHROPIC_API_KEY set.
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query
from signoff_client import claude


async def main(goal: str) -> None:
    options = claude.gated(ClaudeAgentOptions(tools=["Bash", "Read"]), timeout=120)
    async for message in query(prompt=goal, options=options):
        if isinstance(message, ResultMessage):
            print(message.result)


asyncio.run(main(sys.argv[1]))
