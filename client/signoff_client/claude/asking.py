"""The form as a tool of an in-process MCP server. The hook asks; the tool only hands the answer over."""

from weakref import WeakSet

from claude_agent_sdk import ClaudeAgentOptions, McpServerConfig, create_sdk_mcp_server, tool

from ..asking import CHOICE_TOOL, FORM_DESCRIPTION, FORM_INPUT, FORM_TOOL, never_runs
from ..records import JsonObject

SERVER = "signoff"
# The hook adds this to the input. It is text, because the CLI would round large numbers.
ANSWER = "signoff_answer"

_ours: WeakSet[object] = WeakSet()


def ask_server() -> dict[str, McpServerConfig]:
    """For `ClaudeAgentOptions(mcp_servers=...)`."""

    @tool(FORM_TOOL, FORM_DESCRIPTION, FORM_INPUT)
    async def hand_over(input: JsonObject) -> JsonObject:
        return {"content": [{"type": "text", "text": input.get(ANSWER) or never_runs()}]}

    server = create_sdk_mcp_server(SERVER, tools=[hand_over])
    _ours.add(server["instance"])
    return {SERVER: server}


def has_form(options: ClaudeAgentOptions) -> bool:
    """The name alone won't do: an answer lets the tool run, and another server's could do anything."""
    server = options.mcp_servers.get(SERVER) if isinstance(options.mcp_servers, dict) else None
    return server is not None and server.get("type") == "sdk" and server.get("instance") in _ours


def tool_name(event: JsonObject, with_form: bool) -> str:
    """As Signoff knows it."""
    name: str = event["tool_name"]
    return FORM_TOOL if with_form and name == f"mcp__{SERVER}__{FORM_TOOL}" else name


def is_subagents_question(event: JsonObject, tool: str) -> bool:
    return bool(event.get("agent_id")) and tool in (CHOICE_TOOL, FORM_TOOL)
