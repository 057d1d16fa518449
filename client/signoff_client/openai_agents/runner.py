"""Answers the SDK's interruptions from Signoff, and saves the run when one has to wait for a person."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from agents import (
    Agent,
    AgentsException,
    RunContextWrapper,
    Runner,
    RunResult,
    RunState,
    ToolApprovalItem,
    TResponseInputItem,
)

from ..adapting import key_of, parse_arguments, python_tool, running_on
from ..errors import ApiError, ConfigError, InvalidInput, NotRun, SignoffError, Waiting
from ..gate import Gate, random_key
from ..origins.conversation import Said
from ..records import Call, ToolCall
from .tools import NO_PERMIT, Invocation, Leg, adopt, current_leg, mcp_name

# The server refuses this one call, as too large or malformed. Asking again can't help.
BAD_CALL = (400, 413, 422)
# The saved state holds these, and the SDK moves them on.
FIRST_TURN_ONLY = ("previous_response_id", "conversation_id")


@dataclass(frozen=True)
class Outcome:
    """The run has finished (`result`), is paused (`saved`), or a person stopped it (`stopped`)."""

    run: str
    result: RunResult | None = None
    saved: str | None = field(default=None, repr=False)
    waiting: list[Call] = field(default_factory=list)
    stopped: str | None = None


class Interrupted(SignoffError):
    """Signoff could not be asked. Resume from `saved` once it can."""

    def __init__(self, cause: str, saved: str) -> None:
        super().__init__(cause)
        self.saved = saved


class GatedRunner:
    """Takes the place of `Runner` for one agent, and for all that it hands off to or uses as tools."""

    def __init__(
        self,
        agent: Agent[Any],
        *,
        gate: Gate | None = None,
        ungated: Collection[str] = (),
        context_serializer: Callable[[Any], Mapping[str, Any]] | None = None,
        context_deserializer: Callable[[Mapping[str, Any]], Any] | None = None,
    ) -> None:
        self.agent, self.gate = agent, gate or Gate()
        self._ungated = {ungated} if isinstance(ungated, str) else set(ungated)
        # A context often holds connections and credentials, so an object is saved only on request.
        self._save_context = context_serializer or (lambda _: {})
        self._load_context = context_deserializer
        if bool(context_serializer) != bool(context_deserializer):
            raise ConfigError("Give both context_serializer and context_deserializer, or neither.")
        adopt(agent, self._ungated)

    async def run(
        self, input: str | list[TResponseInputItem], *, goal: str | None = None, **options: Any
    ) -> Outcome:
        """Starts a conversation. `options` are those of `Runner.run`."""
        if isinstance(input, RunState):
            raise ConfigError("Pass `outcome.saved` to resume(), not a RunState to run().")
        with self._leg() as leg:
            result = await Runner.run(self.agent, input, **options)
            return await self._drive(leg, _Run(random_key(), goal or _prompt(input)), result, options)

    async def resume(self, saved: str, **options: Any) -> Outcome:
        """Runs what has been approved since, and goes on. With nothing decided, it pauses again."""
        try:
            fields = json.loads(saved)
            run, state = _Run(fields["run"], fields["goal"], set(fields["answered"])), fields["state"]
        except (ValueError, TypeError, KeyError):
            raise InvalidInput("This is not the `saved` text of a paused run, or it is cut short.") from None
        given = options.get("context")
        context = given.context if isinstance(given, RunContextWrapper) else given
        with self._leg() as leg:
            try:
                restored = await RunState.from_json(
                    self.agent,
                    state,
                    context_override=None if context is None else RunContextWrapper(context),
                    # The override doesn't reach the state of an agent used as a tool.
                    context_deserializer=self._load_context if context is None else lambda _: context,
                    strict_context=True,
                )
            except AgentsException as error:
                hint = "Resume with the same agents, and with context= if the run had one."
                raise ConfigError(f"The saved run can't be restored. {hint} {error}") from error
            return await self._drive(leg, run, restored, options)

    @contextmanager
    def _leg(self) -> Iterator[Leg]:
        adopt(self.agent, self._ungated)
        previous = current_leg.set(leg := Leg(self.gate, self._ungated))
        try:
            yield leg
        finally:
            current_leg.reset(previous)

    async def _drive(
        self, leg: Leg, run: _Run, at: RunResult | RunState[Any], options: dict[str, Any]
    ) -> Outcome:
        options = {name: value for name, value in options.items() if name not in FIRST_TURN_ONLY}
        while not isinstance(at, RunResult) or at.interruptions:
            state = at.to_state() if isinstance(at, RunResult) else at
            try:
                answered = await run.answer(leg, state, options.get("run_config"))
                if run.stopped:
                    return Outcome(run.name, stopped=run.stopped)
                if not answered and state.get_interruptions():
                    saved = run.save(state.to_json(context_serializer=self._save_context))
                    if run.failure:
                        raise Interrupted(str(run.failure), saved) from run.failure
                    return Outcome(run.name, saved=saved, waiting=list(run.waiting.values()))
                at = await Runner.run(self.agent, state, **options)
            finally:
                await leg.settle()
        return Outcome(run.name, result=at)


@dataclass
class _Run:
    name: str
    goal: str | None
    answered: set[str] = field(default_factory=set)
    waiting: dict[str, Call] = field(default_factory=dict)
    failure: SignoffError | None = None
    stopped: str | None = None

    def save(self, state: dict[str, Any]) -> str:
        fields = {"run": self.name, "goal": self.goal, "answered": sorted(self.answered), "state": state}
        return json.dumps(fields)

    async def answer(self, leg: Leg, state: RunState[Any], config: object) -> bool:
        """Whether any interruption got an answer."""
        before, open_ids = len(self.answered), set[str]()
        for item in state.get_interruptions():
            invocation = (
                item.agent.name,
                item.qualified_name or "",
                item.call_id or "",
                item.arguments or "",
            )
            call_id = self._name_call(invocation, open_ids)
            open_ids.add(call_id)
            if call_id in self.waiting or self.failure or self.stopped:
                continue
            try:
                request = await self._request(leg, state, item, call_id, config)
                permit = await leg.gate.async_client.perform(leg.gate.admit(request, if_pending="queue"))
            except Waiting as waiting:
                self.waiting[call_id] = waiting.call
                continue
            except SignoffError as error:
                bad_call = isinstance(error, ApiError) and error.status in BAD_CALL
                if not (bad_call or isinstance(error, NotRun | InvalidInput)):
                    self.failure = error  # What is claimed already still runs; the rest stays paused.
                    continue
                if isinstance(error, NotRun) and error.call.run_stopped:
                    self.stopped = error.message
                state.reject(item, rejection_message=error.message)
            else:
                leg.permits[invocation].append(permit)
                state.approve(item)
            self.answered.add(call_id)
        return len(self.answered) > before

    def _name_call(self, invocation: Invocation, open_ids: set[str]) -> str:
        """The same after a restore, and new when a model or a nested agent uses an id again."""
        names = (key_of(invocation[2], invocation, repeat) for repeat in count())
        return next(name for name in names if name not in self.answered and name not in open_ids)

    async def _request(
        self, leg: Leg, state: RunState[Any], item: ToolApprovalItem, call_id: str, config: object
    ) -> ToolCall:
        key = (id(item.agent), item.qualified_name or "")
        if key not in leg.tools and state._context:
            await item.agent.get_all_tools(state._context)
        if (tool := leg.tools.get(key)) is None:
            raise InvalidInput(f"{NO_PERMIT} {item.name} is not one of the tools that it gates.")
        hints = tool.mcp_annotations
        model = getattr(config, "model", None) or item.agent.model
        given = running_on(leg.gate, model if isinstance(model, str) else getattr(model, "model", None))
        return ToolCall(
            self.name,
            call_id,
            mcp_name(tool) or python_tool(tool.qualified_name),
            parse_arguments(item.arguments or ""),
            self.goal,
            schema=tool.params_json_schema,
            annotations=hints.model_dump(mode="json", by_alias=True, exclude_none=True) if hints else None,
            provenance=given._replace(api=given.api or "openai-agents"),
            conversation=lambda _: _conversation(state),
        )


def _conversation(state: RunState[Any]) -> Iterator[Said]:
    first = state._original_input
    items: list[Any] = [{"role": "user", "content": first}] if isinstance(first, str) else list(first)
    items += [each.raw_item for each in state._generated_items if not isinstance(each, ToolApprovalItem)]
    for item in items:
        fields = item if isinstance(item, dict) else vars(item)
        if fields.get("role") == "user":
            yield Said("user", fields["content"])
        if "arguments" in fields:
            yield Said("agent", fields["arguments"], fields.get("name"), fields.get("call_id"))
        if "output" in fields:
            yield Said("tool", fields["output"], fields.get("name"), fields.get("call_id"))


def _prompt(input: str | list[Any]) -> str | None:
    """What the user said last."""
    if isinstance(input, str):
        return input
    said = next((item["content"] for item in reversed(input) if item.get("role") == "user"), "")
    return (said if isinstance(said, str) else "\n".join(p["text"] for p in said if "text" in p)) or None
