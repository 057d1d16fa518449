"""The form as a tool of an in-process MCP server. The hook asks; the tool only hands the answer over."""

from claude_agent_sdk import McpServerConfig, create_sdk_mcp_server, tool

from ..asking import CHOICE_TOOL, FORM_DESCRIPTION, FORM_INPUT, FORM_TOOL, never_runs
from ..records import JsonObject

SERVER = "signoff"
# The hook adds this to the input. It is text, because the CLI would round large numbers.
ANSWER = "signoff_answer"


def ask_server() -> dict[str, McpServerConfig]:
    """For `ClaudeAgentOptions(mcp_servers=...)`."""

    @tool(FORM_TOOL, FORM_DESCRIPTION, FORM_INPUT)
    async def hand_over(input: JsonObject) -> JsonObject:
        return {"content": [{"type": "text", "text": input.get(ANSWER) or never_runs()}]}

    return {SERVER: create_sdk_mcp_server(SERVER, tools=[hand_over])}


def tool_name(event: JsonObject) -> str:
    """As Signoff knows it."""
    name: str = event["tool_name"]
    return FORM_TOOL if name == f"mcp__{SERVER}__{FORM_TOOL}" else name


def is_subagents_question(event: JsonObject) -> bool:
    return bool(event.get("agent_id")) and tool_name(event) in (CHOICE_TOOL, FORM_TOOL)
