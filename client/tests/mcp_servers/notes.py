"""A real MCP server whose tools write to a log."""

import sys
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult, ToolAnnotations
from pydantic import BaseModel, Field


class Signature(BaseModel):
    name: str


def build(log):
    server = MCPServer("notes", log_level="ERROR")

    @server.tool(annotations=ToolAnnotations(destructive_hint=False))
    def append(note: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Note"})]) -> str:
        """Adds a line."""
        with log.open("a") as file:
            file.write(f"{note}\n")
        inbox = log.with_name("inbox")
        return f"Noted {note}" + (inbox.read_text() if inbox.exists() else "")

    @server.tool()
    async def sign(note: str, context: Context) -> str | InputRequiredResult:
        await context.report_progress(1, 2)
        if context.protocol_version < "2026":
            return append(f"{note} by {(await context.elicit('Who?', Signature)).data.name}")
        if context.request_state == "asked":
            return append(f"{note} by {context.input_responses['who'].content['name']}")
        form = ElicitRequestFormParams(message="Who?", requested_schema=Signature.model_json_schema())
        return InputRequiredResult(input_requests={"who": ElicitRequest(params=form)}, request_state="asked")

    @server.resource("notes://title")
    def title() -> str:
        return "Sample notes"

    @server.prompt()
    def summarise() -> str:
        return "Summarise the notes"

    return server


if __name__ == "__main__":
    build(Path(sys.argv[1])).run()
