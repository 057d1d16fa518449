"""Makes every tool of an agent, and of the agents that it can reach, interrupt the run and need a permit.

Agents are changed in place, because handoffs and `as_tool` hold their agent in a closure.
"""

from __future__ import annotations

import asyncio
import copy
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from agents.sandbox import SandboxAgent
from agents.tool_context import ToolContext

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ItemHelpers,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputText,
)
from agents import tool as sdk

from .. import exact_json
from ..adapting import mcp_tool, with_note
from ..asking import FORM_DESCRIPTION, FORM_INPUT, FORM_TOOL, never_runs
from ..errors import ConfigError
from ..gate import Gate, Permit

# The agent's name, the tool's name, the model's id for the call, and its arguments.
Invocation = tuple[str, str, str, str]

NO_PERMIT = "The call was not run, because Signoff has not approved it."


def ask_tool() -> FunctionTool:
    """Lets the model ask a person to fill in a form."""
    return FunctionTool(FORM_TOOL, FORM_DESCRIPTION, FORM_INPUT, never_runs, strict_json_schema=False)


class Leg:
    """What the tools share with one `run` or `resume`."""

    def __init__(self, gate: Gate, ungated: Collection[str]) -> None:
        self.gate, self.ungated = gate, ungated
        self.tools: dict[tuple[int, str], FunctionTool] = {}
        self.permits: defaultdict[Invocation, list[Permit]] = defaultdict(list)
        self.taken: dict[ToolContext[Any], Permit] = {}
        self._reports: list[asyncio.Task[None]] = []

    def take(self, invocation: Invocation, context: ToolContext[Any]) -> Permit | None:
        if context not in self.taken and self.permits[invocation]:
            self.taken[context] = permit = self.permits[invocation].pop(0)
            context.tool_arguments = exact_json.dumps(permit.input).decode()
        return self.taken.get(context)

    def report(self, permit: Permit, error: BaseException | None = None) -> None:
        """In the background, so that a slow server can't use up the tool's own time limit."""
        steps = self.gate.report(permit, error)
        self._reports.append(asyncio.create_task(self.gate.async_client.perform(steps)))

    async def settle(self) -> None:
        for permit in [*self.taken.values(), *(each for left in self.permits.values() for each in left)]:
            permit.fail("Not run: a guardrail refused it, or the run ended first.")
            self.report(permit)
        self.taken.clear()
        self.permits.clear()
        reports, self._reports = self._reports, []
        await asyncio.gather(*reports)


current_leg: ContextVar[Leg] = ContextVar("signoff_leg")
_running: ContextVar[Permit | None] = ContextVar("signoff_permit", default=None)


def adopt(first: Agent[Any], ungated: Collection[str]) -> None:
    agents, seen = [first], set()
    while agents:
        agent = agents.pop()
        if id(agent) in seen:
            continue
        seen.add(id(agent))
        if isinstance(agent, SandboxAgent):
            raise ConfigError(f"{agent.name} is a SandboxAgent, whose tools Signoff can't gate.")
        _intercept(agent, "get_all_tools", partial(_gated_tools, agent))
        for server in agent.mcp_servers:
            _intercept(server, "call_tool", _noting_mcp_errors)
        for tool in agent.tools:
            _is_gated(tool, ungated)
            if isinstance(tool, FunctionTool) and tool._agent_instance:
                agents.append(tool._agent_instance)
        for target in agent.handoffs:
            if not isinstance(target, Handoff):
                agents.append(target)
                continue
            _intercept(target, "on_invoke_handoff", _adopting)
            if known := target._agent_ref and target._agent_ref():
                agents.append(known)  # type: ignore[arg-type]


def _intercept(owner: object, name: str, around: Callable[..., Awaitable[Any]]) -> None:
    original = getattr(owner, name)
    if getattr(original, "_signoff_owner", None) != id(owner):

        @wraps(original)
        async def intercepted(*args: Any, **kwargs: Any) -> Any:
            return await around(partial(original, *args, **kwargs))

        intercepted._signoff_owner = id(owner)  # type: ignore[attr-defined]
        setattr(owner, name, intercepted)


def _leg() -> Leg:
    if (leg := current_leg.get(None)) is None:
        raise ConfigError("This agent is behind Signoff. Run it with its GatedRunner, not with Runner.")
    return leg


async def _adopting(hand_off: Callable[[], Awaitable[Agent[Any]]]) -> Agent[Any]:
    """A handoff may choose its agent only now."""
    agent = await hand_off()
    adopt(agent, _leg().ungated)
    return agent


async def _noting_mcp_errors(call_tool: Callable[[], Awaitable[Any]]) -> Any:
    """The SDK passes an error result on as ordinary text."""
    result = await call_tool()
    if result.is_error and (permit := _running.get()):
        permit.status = "failed"
    return result


def mcp_name(tool: Tool) -> str | None:
    binding = tool._mcp_tool_binding if isinstance(tool, FunctionTool) else None
    return mcp_tool(binding[0], binding[1]) if binding else None


def _is_gated(tool: Tool, ungated: Collection[str]) -> bool:
    """An agent used as a tool is not: only its own calls are worth a reviewer's time."""
    # An MCP server chooses its tools' bare names, so it could choose one that is ungated.
    name = mcp_name(tool) or (tool.qualified_name if isinstance(tool, FunctionTool) else tool.name)
    if name not in ungated:
        if not isinstance(tool, FunctionTool) or tool._is_codex_tool:
            raise ConfigError(
                f"Signoff can't gate {name} ({type(tool).__name__}). "
                f"Remove it, or let it run unreviewed with ungated=[{name!r}]."
            )
        if not tool._agent_instance:
            return True
    if getattr(tool, "needs_approval", False) and not getattr(tool, "on_approval", None):
        raise ConfigError(f"{name} has needs_approval, but Signoff doesn't gate it, so nobody would answer.")
    return False


async def _gated_tools(agent: Agent[Any], list_tools: Callable[[], Awaitable[list[Tool]]]) -> list[Tool]:
    leg = _leg()
    adopt(agent, leg.ungated)  # Hooks may have added tools or handoffs since the last turn.
    tools = await list_tools()
    for index, tool in enumerate(tools):
        if _is_gated(tool, leg.ungated) and isinstance(tool, FunctionTool):
            leg.tools[id(agent), tool.qualified_name] = tool
            tools[index] = _gated(agent, tool)
    return tools


def _gated(agent: Agent[Any], tool: FunctionTool) -> FunctionTool:
    def take(context: ToolContext[Any]) -> Permit | None:
        asked = context.tool_call.arguments if context.tool_call else ""
        return _leg().take((agent.name, tool.qualified_name, context.tool_call_id, asked), context)

    def show_edit(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        take(data.context)  # The tool's own guardrails must judge what will run.
        return ToolGuardrailFunctionOutput.allow()

    async def invoke(context: ToolContext[Any], _asked: str) -> Any:
        # An approval in the saved state counts for nothing. Only a claim does.
        if (permit := take(context)) is None:
            return _as_plain_text(context, NO_PERMIT)
        leg = _leg()
        del leg.taken[context]
        try:
            result = permit.output = await _invoke(tool, context, permit)
        except BaseException as error:
            leg.report(permit, error)
            raise
        leg.report(permit)
        return _noted(tool, context, result, permit.message) if permit.message else result

    gated = copy.copy(tool)
    gated.needs_approval, gated.on_invoke_tool = True, invoke
    if tool.tool_input_guardrails:
        gated.tool_input_guardrails = [ToolInputGuardrail(show_edit, "signoff"), *tool.tool_input_guardrails]
    return gated


async def _invoke(tool: FunctionTool, context: ToolContext[Any], permit: Permit) -> Any:
    async def failed(_: RunContextWrapper[Any], error: Exception) -> Any:
        permit.status = "failed"  # The SDK turns the exception into an ordinary result.
        return await sdk.maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=error
        )

    watched = sdk.set_function_tool_failure_error_function(copy.copy(tool), failed)
    its_context: Any = sdk._get_function_tool_invoke_context(tool, context)
    _running.set(permit)  # Each call has a task of its own.
    return await watched.on_invoke_tool(its_context, exact_json.dumps(permit.input).decode())


def _noted(tool: FunctionTool, context: ToolContext[Any], result: Any, note: str) -> Any:
    if tool.output_json_schema is None and ItemHelpers._convert_tool_output_as_structured(result):
        return [*(result if isinstance(result, list | tuple) else [result]), ToolOutputText(text=note)]
    return _as_plain_text(context, with_note(result, note))


def _as_plain_text(context: ToolContext[Any], text: str) -> str:
    """Exempts it from the tool's output schema, as the SDK does its own messages."""
    setattr(context, sdk._DEFAULT_FAILURE_HANDLED_ATTR, True)
    return text
