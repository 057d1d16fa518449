"""LangChain agents and LangGraph tool nodes behind the gate. A call that needs a person is an interrupt."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, cast

from .adapting import key_of, pause_for, python_tool, running_on, with_note, worth_resuming
from .asking import FORM_DESCRIPTION, FORM_INPUT, FORM_TOOL, never_runs
from .errors import Answered, ConfigError, InvalidInput, NotRun, SignoffError
from .extras import needs_extra
from .gate import Gate, Passage, Permit, in_run
from .origins.conversation import Said
from .records import JsonObject

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, hook_config
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.pydantic import get_fields
    from langgraph.constants import END
    from langgraph.errors import GraphInterrupt
    from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
    from langgraph.pregel import Pregel
    from langgraph.types import Command, Interrupt, Send, interrupt
    from pydantic import BaseModel, ValidationError

Result = ToolMessage | Command[Any]

_STOPPED = "signoff_run_stopped"


def ask_tool() -> BaseTool:
    """Lets the model ask a person to fill in a form."""
    return StructuredTool(
        name=FORM_TOOL, description=FORM_DESCRIPTION, args_schema=FORM_INPUT, func=never_runs
    )


class Signoff(AgentMiddleware[Any, Any]):
    """Goes last in `create_agent(middleware=...)`. For a graph of your own, see `tool_node` and `route`."""

    def __init__(
        self, gate: Gate | None = None, *, ungated: Collection[str] = (), messages_key: str = "messages"
    ) -> None:
        self.gate = gate or Gate()
        self._ungated = {ungated} if isinstance(ungated, str) else set(ungated)
        self._messages_key = messages_key

    def run(
        self, graph: Pregel[Any, Any, Any, Any], input: Any, config: RunnableConfig, **options: Any
    ) -> Any:
        """`graph.invoke`, resumed until it ends or only interrupts of your own are left."""
        while True:
            result = graph.invoke(input, config, **options)
            config = _latest(config)
            if (input := self.decisions(graph, config)) is None:
                return result

    async def arun(
        self, graph: Pregel[Any, Any, Any, Any], input: Any, config: RunnableConfig, **options: Any
    ) -> Any:
        while True:
            result = await graph.ainvoke(input, config, **options)
            config = _latest(config)
            if (input := await self.adecisions(graph, config)) is None:
                return result

    def decisions(
        self, graph: Pregel[Any, Any, Any, Any], config: RunnableConfig, timeout: float | None = None
    ) -> Command[Any] | None:
        """Waits for the thread's calls and gives the command that resumes it. None if no call is waiting."""
        pauses = _pauses(graph.get_state(config).interrupts)
        self.gate.client.perform(worth_resuming(self.gate, list(pauses.values()), timeout))
        return Command(resume=dict.fromkeys(pauses, True)) if pauses else None

    async def adecisions(
        self, graph: Pregel[Any, Any, Any, Any], config: RunnableConfig, timeout: float | None = None
    ) -> Command[Any] | None:
        pauses = _pauses((await graph.aget_state(config)).interrupts)
        await self.gate.async_client.perform(worth_resuming(self.gate, list(pauses.values()), timeout))
        return Command(resume=dict.fromkeys(pauses, True)) if pauses else None

    def tool_node(self, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> ToolNode:
        return ToolNode(
            tools,
            messages_key=self._messages_key,
            wrap_tool_call=self.wrap_tool_call,
            awrap_tool_call=self.awrap_tool_call,
            **options,
        )

    def route(self, state: Any, *, node: str = "tools") -> list[Send] | str:
        """Replaces `tools_condition`. Each call gets its own task, so one's pause never restarts another."""
        calls = getattr(self._messages(state)[-1], "tool_calls", [])
        return [Send(node, [call]) for call in calls] if calls and not self.stopped(state) else END

    def stopped(self, state: Any) -> bool:
        """Whether a call since the user's last message found the run stopped."""
        for message in reversed(self._messages(state)):
            if isinstance(message, HumanMessage):
                break
            if message.response_metadata.get(_STOPPED):
                return True
        return False

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Any) -> JsonObject | None:
        return {"jump_to": "end"} if self.stopped(state) else None

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        if request.tool_call["name"] in self._ungated:
            return handler(request)
        permit = None
        try:
            with self._passage(request) as permit:
                return cast(Result, _recorded(permit, request, handler(_approved(request, permit))))
        except SignoffError as error:
            if permit or isinstance(error, ConfigError):  # With a permit, it is the tool's own error.
                raise
            return _pause_or_refuse(request, error)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        if request.tool_call["name"] in self._ungated:
            return await handler(request)
        permit = None
        try:
            async with self._passage(request) as permit:
                return cast(Result, _recorded(permit, request, await handler(_approved(request, permit))))
        except SignoffError as error:
            if permit or isinstance(error, ConfigError):
                raise
            return _pause_or_refuse(request, error)

    def _messages(self, state: Any) -> list[BaseMessage]:
        if not isinstance(state, list):
            key = self._messages_key
            state = state.get(key, []) if isinstance(state, dict) else getattr(state, key, [])
        return [message for message in state if isinstance(message, BaseMessage)]

    def _passage(self, request: ToolCallRequest) -> Passage:
        call, task = request.tool_call, request.runtime.execution_info
        if task is None or task.thread_id is None:
            raise ConfigError("Signoff pauses the graph, so it needs a checkpointer and a thread_id.")
        if request.tool is None:
            known = ", ".join(tool.name for tool in request.runtime.tools)
            raise InvalidInput(f"There is no tool named {call['name']!r}. The tools are: {known}.")
        input, schema = _shown(request.tool, call["args"])

        messages = self._messages(request.state)
        prompts = [message for message in messages if isinstance(message, HumanMessage)]
        turns = [message for message in messages if isinstance(message, AIMessage)]
        turn = turns[-1] if turns else None
        # Message ids tell apart threads of one name, and turns that reuse a call id. Forks keep them.
        run = key_of(task.thread_id, prompts[0].id if prompts else None)
        place = (turn.id, len(turns)) if turn and turn.id else task.task_id
        call_id = key_of(call["id"], place, call["name"], input)
        provenance = running_on(self.gate, turn.response_metadata.get("model_name") if turn else None)
        with in_run(str(prompts[-1].text) if prompts else None, run=run, provenance=provenance):
            return self.gate.call(
                python_tool(call["name"]),
                input,
                call_id=call_id,
                schema=schema,
                wait=False,
                conversation=lambda _: _conversation(messages),
            )


def _conversation(messages: list[BaseMessage]) -> Iterator[Said]:
    for message in messages:
        if isinstance(message, HumanMessage):
            # A summary of earlier turns takes the user's role, and repeats what tools said.
            if message.additional_kwargs.get("lc_source") != "summarization":
                yield Said("user", str(message.text))
        elif isinstance(message, AIMessage):
            yield from (Said("agent", call["args"], call["name"], call["id"]) for call in message.tool_calls)
        elif isinstance(message, ToolMessage):
            yield Said("tool", message.content, message.name, message.tool_call_id)


def _shown(tool: BaseTool, arguments: JsonObject) -> tuple[JsonObject, JsonObject]:
    """The arguments with their defaults and without what the graph injects, and their schema."""
    offered: Any = tool.tool_call_schema
    if isinstance(offered, dict):
        return arguments, offered
    whole = tool.get_input_schema()
    injected = get_fields(whole).keys() - get_fields(offered).keys()
    input = {name: value for name, value in arguments.items() if name not in injected}
    schema = offered.model_json_schema() if issubclass(offered, BaseModel) else offered.schema()
    fields = schema.get("properties", {})
    defaults = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
    if issubclass(whole, BaseModel):
        _check(whole, input, injected)
        if whole.model_config.get("extra") != "allow":
            # The tool would drop an unknown argument in silence, so an edit may not add one.
            schema = schema | {
                "properties": dict.fromkeys(input, True) | fields,
                "additionalProperties": False,
            }
    return defaults | input, schema


def _check(model: type[BaseModel], input: JsonObject, injected: Collection[str]) -> None:
    """Nobody should be asked about a call that its tool would reject."""
    try:
        with suppress(KeyError):  # A validator that reads an injected argument has to wait for the run.
            model.model_validate(dict(input))
    except ValidationError as error:
        faults = [each for each in error.errors() if not each["loc"] or each["loc"][0] not in injected]
        if faults:
            causes = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in faults)
            raise InvalidInput(f"The call was not run. Its arguments are not valid. {causes}") from None


def _pause(value: object) -> NoReturn:
    """Resume values are used up unread: only the server says what may run."""
    while True:
        interrupt(value)


def _approved(request: ToolCallRequest, permit: Permit) -> ToolCallRequest:
    with suppress(GraphInterrupt):
        _pause(None)  # Or an interrupt inside the tool would take our resume value for a person's answer.
    return request.override(tool_call={**request.tool_call, "args": permit.input})


def _pause_or_refuse(request: ToolCallRequest, error: SignoffError) -> ToolMessage:
    call = request.tool_call
    if pause := pause_for(error):
        _pause({"signoff": pause, "name": call["name"], "tool_call_id": call["id"]})
    stopped = isinstance(error, NotRun) and error.call.run_stopped
    return ToolMessage(
        error.message,
        name=call["name"],
        tool_call_id=call["id"],
        status="success" if isinstance(error, Answered) else "error",
        response_metadata={_STOPPED: True} if stopped else {},
    )


def _recorded(permit: Permit, request: ToolCallRequest, result: Any) -> Any:
    """Takes the outcome from the call's message, wherever the result holds it, and adds the edit's note."""
    if type(result) is list:
        return [_recorded(permit, request, each) for each in result]
    if isinstance(result, Command):
        update = result.update
        if type(update) is dict:
            update = {key: _recorded(permit, request, each) for key, each in update.items()}
        return replace(result, update=_recorded(permit, request, update))
    if isinstance(result, ToolMessage) and result.tool_call_id == request.tool_call["id"]:
        if result.status == "error":
            permit.fail(result.content)
        return result.model_copy(update={"content": _noted(permit, result.content)})
    return result


def _noted(permit: Permit, content: Any) -> Any:
    permit.output = content
    if not permit.message:
        return content
    if isinstance(content, list):
        return [*content, {"type": "text", "text": permit.message}]
    return with_note(content, permit.message)


def _pauses(interrupts: Sequence[Interrupt]) -> dict[str, JsonObject]:
    ours = [each for each in interrupts if isinstance(each.value, dict) and "signoff" in each.value]
    return {each.id: each.value["signoff"] for each in ours}


def _latest(config: RunnableConfig) -> RunnableConfig:
    """The thread as it is now, even if the caller began at an earlier checkpoint."""
    settings = config.get("configurable", {})
    return {**config, "configurable": {key: settings[key] for key in settings.keys() - {"checkpoint_id"}}}
