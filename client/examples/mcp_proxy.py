"""Calls one tool of a stdio MCP server through Signoff, repeating the call as a model is told to.

python mcp_proxy.py append '{"note": "hello"}' python my_server.py
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(tool: str, arguments: str, *command: str) -> None:
    behind_signoff = StdioServerParameters(
        command="signoff-agent",
        args=["mcp", "--name", "example", "--", *command],
        env={name: os.environ[name] for name in ("SIGNOFF_URL", "SIGNOFF_TOKEN")},
    )
    async with Client(behind_signoff) as client:
        await client.list_tools()
        while True:
            result = await client.call_tool(tool, json.loads(arguments))
            print(text := "\n".join(block.text for block in result.content if block.type == "text"))
            if not (result.is_error and "waiting for approval" in text):
                return


asyncio.run(main(*sys.argv[1:]))
