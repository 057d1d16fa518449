"""Pydantic AI agents behind the gate. A call that needs a person is a deferred tool request."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

from . import exact_json, values
from .adapting import key_of, parse_arguments, pause_for, python_tool, running_on, with_note, worth_resuming
from .asking import FORM_DESCRIPTION, FORM_INPUT, FORM_TOOL, never_runs
from .errors import Answered, ConfigError, InvalidInput, NotRun, SignoffError
from .extras import needs_extra
from .gate import Gate, Passage, Permit, in_run
from .origins.conversation import Said
from .records import JsonObject

with needs_extra("pydantic-ai"):
    from pydantic import ValidationError
    from pydantic_ai import (
        ApprovalRequired,
        DeferredToolRequests,
        DeferredToolResults,
        ModelRetry,
        RunContext,
        Tool,
        ToolDefinition,
        ToolDenied,
        ToolReturn,
    )
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError
    from pydantic_ai.messages import (
        BaseToolCallPart,
        BaseToolReturnPart,
        ModelResponse,
        ToolCallPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext


def ask_tool() -> Tool[Any]:
    """Lets the model ask a person to fill in a form."""
    tool: Tool[Any] = Tool.from_schema(never_runs, FORM_TOOL, FORM_DESCRIPTION, FORM_INPUT)
    tool.strict = False  # A strict schema can't hold another schema.
    return tool


class Signoff(AbstractCapability[Any]):
    """Goes in `Agent(capabilities=...)`, whose `output_type` must include `DeferredToolRequests`."""

    def __init__(self, gate: Gate | None = None, *, ungated: Collection[str] = ()) -> None:
        super().__init__()
        self.gate = gate or Gate()
        self._ungated = {ungated} if isinstance(ungated, str) else set(ungated)
        self._stopped = False

    def decisions(
        self, requests: DeferredToolRequests, timeout: float | None = None, **own: Any
    ) -> DeferredToolResults:
        """Waits for the calls, and gives what resumes the run. Those still undecided then defer again.

        `own` answers requests that are not Signoff's, with the arguments of `requests.build_results`.
        """
        results, pauses = _answers(requests, own)
        self.gate.client.perform(worth_resuming(self.gate, pauses, timeout))
        return results

    async def adecisions(
        self, requests: DeferredToolRequests, timeout: float | None = None, **own: Any
    ) -> DeferredToolResults:
        results, pauses = _answers(requests, own)
        await self.gate.async_client.perform(worth_resuming(self.gate, pauses, timeout))
        return results

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # A gate holds a token, which has no place in an agent's spec.

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Signoff:
        return copy(self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if self._stopped:  # Not at once: siblings that are running get to finish.
            ctx.cancel()
        return request_context

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: JsonObject,
        handler: Callable[[JsonObject], Any],
    ) -> Any:
        if call.tool_name in self._ungated:
            return await handler(args)
        permit, text = None, ""
        try:
            current = exact_json.dumps(_shown(ctx, call, args)).decode()
            # A default such as the time differs on resume. The server checks that this is what it first got.
            text = (ctx.tool_call_metadata or {}).get("signoff_input", current)
            async with self._passage(ctx, call, tool_def, parse_arguments(text)) as permit:
                if permit.call.edited or text != current:
                    args = await _validated(ctx, call, permit)
                return await _run(handler, args, permit)
        except SignoffError as error:
            if permit:  # The tool's own error.
                raise
            if pause := pause_for(error):
                raise ApprovalRequired({"signoff": pause, "signoff_input": text}) from None
            self._stopped |= isinstance(error, NotRun) and error.call.run_stopped
            return error.message if isinstance(error, Answered) else ToolDenied(error.message)

    def _passage(
        self, ctx: RunContext[Any], call: ToolCallPart, tool: ToolDefinition, input: JsonObject
    ) -> Passage:
        turns = (each for each in reversed(ctx.messages) if isinstance(each, ModelResponse))
        turn = next(turns, None)
        # The turn's time is saved with the history, and tells apart turns that reuse a call id.
        call_id = key_of(call.tool_call_id, turn.timestamp.timestamp() if turn else ctx.run_id)
        provenance = running_on(self.gate, ctx.model.model_name)
        with in_run(_goal(ctx), run=key_of(ctx.conversation_id), provenance=provenance):
            return self.gate.call(
                python_tool(call.tool_name),
                input,
                call_id=call_id,
                schema=tool.parameters_json_schema,
                wait=False,
                conversation=lambda _: _conversation(ctx),
            )


def _answers(requests: DeferredToolRequests, own: JsonObject) -> tuple[DeferredToolResults, list[JsonObject]]:
    """Our answer is always yes, which only brings the call back to the gate."""
    ours = {id: saved for id, saved in requests.metadata.items() if "signoff" in saved}
    approvals = dict.fromkeys(ours, True) | (own.get("approvals") or {})
    metadata = (own.get("metadata") or {}) | ours
    answers: JsonObject = own | {"approvals": approvals, "metadata": metadata}
    results = requests.build_results(**answers)
    if left := requests.remaining(results):
        names = ", ".join(f"{call.tool_name} ({call.tool_call_id})" for call in left.approvals + left.calls)
        raise ConfigError(f"Signoff did not defer {names}. Answer with `approvals=` or `calls=`.")
    return results, [saved["signoff"] for saved in ours.values()]


def _goal(ctx: RunContext[Any]) -> str | None:
    for message in reversed(ctx.messages):
        for part in reversed(message.parts):
            if isinstance(part, UserPromptPart):
                content = [part.content] if isinstance(part.content, str) else part.content
                return "\n".join(each for each in content if isinstance(each, str))
    return None


def _conversation(ctx: RunContext[Any]) -> Iterator[Said]:
    for message in ctx.messages:
        # What a tool returns as extra `content` comes as a prompt, beside its result.
        result = None
        for part in message.parts:
            if isinstance(part, BaseToolCallPart):
                yield Said("agent", part.args, part.tool_name, part.tool_call_id)
            elif isinstance(part, BaseToolReturnPart):
                yield (result := Said("tool", part.content, part.tool_name, part.tool_call_id))
            elif isinstance(part, UserPromptPart):
                yield result._replace(content=part.content) if result else Said("user", part.content)


def _shown(ctx: RunContext[Any], call: ToolCallPart, args: JsonObject) -> JsonObject:
    """The validated arguments, if the tool would read them back as they are. Otherwise the model's own."""
    assert ctx.tool_manager
    assert ctx.tool_manager.tools
    validator = ctx.tool_manager.tools[call.tool_name].args_validator
    with suppress(InvalidInput):
        shown = values.show(args, ())
        # A tool whose only parameter is a model offers that model's fields as its own.
        forms = [form for form in shown.values() if len(shown) == 1 and isinstance(form, dict)]
        for form in [*forms, shown]:
            with suppress(ValidationError):
                again = validator.validate_json(exact_json.dumps(form), context=ctx.validation_context)
                if values.show(again, ()) == shown:
                    return dict(form)
    return parse_arguments(call.args_as_json_str())


async def _validated(ctx: RunContext[Any], call: ToolCallPart, permit: Permit) -> JsonObject:
    assert ctx.tool_manager
    approved = replace(call, args=exact_json.dumps(permit.input).decode())
    try:
        checked = await ctx.tool_manager.validate_tool_call(
            approved, approved=True, wrap_validation_errors=False
        )
    except (ValidationError, ModelRetry, ToolFailed) as error:
        refusal = f"The call was not run, because the tool rejects the approved input: {error}"
        raise ToolFailed(_noted(refusal, permit)) from None
    if checked.deferral:
        raise checked.deferral
    assert checked.validated_args is not None
    return checked.validated_args


async def _run(handler: Callable[[JsonObject], Any], args: JsonObject, permit: Permit) -> Any:
    try:
        result = await handler(args)
    except (ToolRetryError, ToolFailedError) as error:
        part = error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed
        part.content = _noted(part.content, permit)
        raise
    if isinstance(result, ToolReturn):
        permit.output = result.return_value
        return replace(result, return_value=_noted(result.return_value, permit))
    permit.output = result
    return _noted(result, permit)


def _noted(result: Any, permit: Permit) -> Any:
    if not permit.message:
        return result
    if isinstance(result, str):
        return with_note(result, permit.message)
    return [*result, permit.message] if isinstance(result, list) else [result, permit.message]
