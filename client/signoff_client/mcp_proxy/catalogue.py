"""What the server says that its tools are, kept for their calls and told to Signoff."""

import asyncio

from ..adapting import mcp_tool
from ..errors import ApiError, InvalidInput
from ..exchange import warn
from ..gate import Gate
from ..records import JsonObject
from . import wire

TOOLS_PER_REPORT = 50


class Catalogue:
    def __init__(self, gate: Gate, server: str) -> None:
        self._gate, self._server = gate, server
        self._listed: dict[str, JsonObject] = {}
        self._unreported: dict[str, JsonObject] = {}
        self._reporting = asyncio.Lock()

    def full_name(self, tool: str) -> str:
        return mcp_tool(self._server, tool)

    def definition(self, tool: str) -> JsonObject:
        return self._listed.get(tool, {})

    def notice(self, listing: JsonObject) -> None:
        tools = listing.get("tools")
        for tool in tools if isinstance(tools, list) else ():
            if isinstance(tool, dict) and isinstance(name := tool.get("name"), str):
                definition = {
                    "name": self.full_name(name),
                    # Never left out, which would mean "as it was".
                    "description": str(tool.get("description") or ""),
                    "schema": wire.part(tool, "inputSchema"),
                    "annotations": wire.part(tool, "annotations") or None,
                }
                if definition != self._listed.get(name):
                    self._listed[name] = self._unreported[name] = definition

    async def report(self) -> None:
        """Comes before every submit, so that a changed tool can't pass on its former trust."""
        async with self._reporting:
            while batch := list(self._unreported.items())[:TOOLS_PER_REPORT]:
                await self._send([definition for _, definition in batch])
                for name, definition in batch:
                    if self._unreported[name] is definition:
                        del self._unreported[name]

    async def _send(self, tools: list[JsonObject]) -> None:
        try:
            await self._gate.async_client.perform(self._gate.api.within(0).report_tools(tools))
        except (ApiError, InvalidInput) as error:
            if isinstance(error, ApiError) and error.status != 422:
                raise
            if len(tools) == 1:
                warn("The tool %.300r is not in Signoff's catalogue. %s", tools[0]["name"], error)
                return
            for tool in tools:  # One bad definition must not keep the others out.
                await self._send([tool])
