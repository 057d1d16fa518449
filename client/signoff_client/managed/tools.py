"""What a session's tools are called in Signoff, and whether they all ask."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from anthropic import BaseModel

from ..adapting import mcp_tool
from ..records import JsonObject

_ASK = {"permission_policy": {"type": "always_ask"}}
# Each built-in tool's listed twin, the fields that it needs, and those that it may have besides.
_LISTED: dict[str, tuple[str, set[str], set[str]]] = {
    "bash": ("Bash", {"command"}, {"timeout_ms"}),
    "read": ("Read", {"file_path"}, {"view_range"}),
    "write": ("Write", {"file_path", "content"}, set()),
    "edit": ("Edit", {"file_path", "old_string", "new_string"}, {"replace_all"}),
    "glob": ("Glob", {"pattern"}, {"path"}),
    "grep": ("Grep", {"pattern"}, {"path"}),
    "web_fetch": ("WebFetch", {"url"}, set()),
    "web_search": ("WebSearch", {"query"}, set()),
}


def in_signoff(use: JsonObject) -> tuple[str, JsonObject]:
    """The tool and input to submit for a tool event. No edit comes back, so this need not be reversible."""
    name, input = use["name"], use["input"]
    if use["type"] == "agent.mcp_tool_use":
        return mcp_tool(use["mcp_server_name"], name), input
    if use["type"] == "agent.custom_tool_use":
        return f"custom:{name}", input
    return _as_listed(name, input) or (f"managed:{name}", input)


def _as_listed(name: str, input: JsonObject) -> tuple[str, JsonObject] | None:
    if name not in _LISTED:
        return None
    tool, needed, optional = _LISTED[name]
    fields = {key: value for key, value in input.items() if value is not None}
    if name == "bash" and fields.get("restart") is False:
        del fields["restart"]
    if not needed <= fields.keys() <= needed | optional:
        return None
    if timeout := fields.pop("timeout_ms", None):
        fields["timeout"] = timeout
    if name == "grep":
        fields["output_mode"] = "content"  # Its twin would only name the files.
    match fields.pop("view_range", None):
        case None:
            pass
        case [int(first), int(last)] if first >= 1 and (last <= 0 or last >= first):
            fields |= {"offset": first} | ({"limit": last - first + 1} if last > 0 else {})
        case _:
            return None
    return tool, fields


def always_ask(tools: Iterable[Mapping[str, Any]]) -> list[Any]:
    """The same `tools` for creating an agent, with every one set to ask."""
    return [{**tool, **(_ASK if tool["type"] == "custom" else _asking_toolset(tool))} for tool in tools]


def _asking_toolset(toolset: Mapping[str, Any]) -> JsonObject:
    return {
        "default_config": {**(toolset.get("default_config") or {}), **_ASK},
        "configs": [{**config, **_ASK} for config in toolset.get("configs") or ()],
    }


def ungated(agent: BaseModel) -> list[str]:
    """What in a session's `agent`, or its subagents, could run without asking."""
    return sorted(set(_ungated(agent.to_dict(warnings=False))))


def _ungated(agent: JsonObject) -> Iterator[str]:
    for tool in agent.get("tools") or ():
        prefix = mcp_tool(tool["mcp_server_name"], "") if "mcp_server_name" in tool else ""
        settings = [{"name": "*", **(tool.get("default_config") or {})}, *(tool.get("configs") or ())]
        if tool["type"] == "custom":
            prefix, settings = "custom:", [tool]
        for each in settings:
            if (
                each.get("enabled", True)
                and (each.get("permission_policy") or {}).get("type") != "always_ask"
            ):
                yield prefix + each["name"]
    team = agent.get("multiagent") or {}
    for part in (team, team.get("subagents") or {}, team.get("workflows") or {}):
        if (part.get("inline_agents") or {}).get("type") == "enabled":
            yield "inline_agents"  # Their tools are not known beforehand.
        for member in (*part.get("agents", ()), *part.get("predefined_agents", ())):
            yield from _ungated(member)
