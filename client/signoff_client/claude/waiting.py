"""For sessions that the application drives itself. A call that needs a person waits in `can_use_tool`."""

import time
import weakref
from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from ..asking import ASK_YOUR_PARENT
from ..errors import Answered, ConfigError, NotRun, Pending, SignoffError
from ..gate import Gate, IfPending, Permit
from ..output import clean_text
from ..records import JsonObject, ToolCall
from . import answers
from .asking import has_form, is_subagents_question, tool_name
from .options import HOOK_SECONDS, hardened, provenance_of, with_hooks
from .permits import Permits


def gated(
    options: ClaudeAgentOptions | None = None, *, gate: Gate | None = None, timeout: float = 300
) -> ClaudeAgentOptions:
    """A copy of the options, for `query()` or `ClaudeSDKClient`, under which every call passes Signoff.

    A call that nobody has decided after `timeout` seconds is withdrawn, and the model is told so.
    """
    if not 0 < timeout < HOOK_SECONDS:
        raise ConfigError("The timeout must be more than 0 seconds and less than 24 days.")
    gate = gate or Gate()
    options = hardened(options or ClaudeAgentOptions(), gate.api.config.token, leased=False)
    keeper = _Keeper(gate, options, timeout)
    hooked = with_hooks(
        options,
        UserPromptSubmit=keeper.begin_turn,
        PreToolUse=keeper.before_tool,
        PostToolUse=keeper.after_tool,
        PostToolUseFailure=keeper.after_tool,
        PostToolBatch=keeper.after_batch,
        Stop=keeper.end_turn,
    )
    return replace(hooked, can_use_tool=keeper.can_use_tool)


class _Keeper:
    """May serve several sessions at once. Each is a run, named by its id."""

    def __init__(self, gate: Gate, options: ClaudeAgentOptions, timeout: float) -> None:
        self._gate = gate
        self._timeout = timeout
        self._provenance = provenance_of(options, gate.provenance)
        self._structured = options.output_format is not None
        self._has_form = has_form(options)
        self._goals: dict[str, str] = {}
        self._asked: dict[str | None, tuple[ToolCall, float]] = {}
        self._permits = Permits(gate)
        weakref.finalize(self, self._permits.abandon)  # No hook fires when the CLI is killed.

    async def begin_turn(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        self._forget(event["session_id"])  # An interrupted turn has no Stop event.
        self._goals[event["session_id"]] = clean_text(event["prompt"])
        return {}

    async def end_turn(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        self._forget(event["session_id"])
        return {}

    def _forget(self, run: str) -> None:
        self._goals.pop(run, None)
        self._asked = {id: asked for id, asked in self._asked.items() if asked[0].run != run}
        self._permits.abandon(run)

    async def before_tool(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        """The gate proper: the CLI would let reads, among others, go by without `can_use_tool`."""
        run, id, input = (event[name] for name in ("session_id", "tool_use_id", "tool_input"))
        tool = tool_name(event, self._has_form)
        if is_subagents_question(event, tool):
            return answers.deny(ASK_YOUR_PARENT)
        if tool == "StructuredOutput" and self._structured:
            return answers.allow(input)
        if id in self._asked or id in self._permits.held:  # `can_use_tool` knows a call by nothing else.
            return answers.deny("This call was not run: another call with the same id is under way.")
        goal, started = self._goals.get(run), time.monotonic()
        request = ToolCall(run, id, tool, input, goal, cwd=event["cwd"], provenance=self._provenance)
        request = request._replace(conversation=self._permits.conversation(event))
        try:
            permit = await self._admit(request, "pause", self._timeout)
            return answers.allow(permit.input)
        except Pending as pending:
            request = pending.request
        except SignoffError as error:
            # Only `can_use_tool` can interrupt the turn of a run that was stopped.
            if not (isinstance(error, NotRun) and error.call.run_stopped):
                return answers.refusal(error, input)
        self._asked[id] = (request, max(0, self._timeout - int(time.monotonic() - started)))
        return answers.ask()

    async def can_use_tool(
        self, tool: str, input: JsonObject, context: ToolPermissionContext
    ) -> PermissionResult:
        if context.tool_use_id not in self._asked:
            await self._permits.report(context.tool_use_id or "", answers.PROTECTED, failed=True)
            return PermissionResultDeny(message=answers.PROTECTED)
        request, seconds_left = self._asked[context.tool_use_id]
        try:
            permit = await self._admit(request, "wait", seconds_left)
            return PermissionResultAllow(updated_input=permit.input)
        except Answered as answered:
            return PermissionResultAllow(updated_input=answers.with_answers(input, answered))
        except SignoffError as error:
            stopped = isinstance(error, NotRun) and error.call.run_stopped
            return PermissionResultDeny(message=answers.why_not(error), interrupt=stopped)
        finally:
            self._asked.pop(context.tool_use_id, None)

    async def _admit(self, request: ToolCall, if_pending: IfPending, timeout: float) -> Permit:
        steps = self._gate.admit(request, if_pending=if_pending, timeout=timeout)
        return await self._permits.hold(await self._gate.async_client.perform(steps))

    async def after_tool(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        permit = await self._permits.report_event(event)
        # `can_use_tool` has no way to tell the model of an edit.
        return answers.context(event, permit.message) if permit and permit.message else {}

    async def after_batch(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        """A permit still held is for a call that the CLI, or another hook, refused after we allowed it."""
        for call in event["tool_calls"]:
            await self._permits.report(call["tool_use_id"], call.get("tool_response"), failed=True)
        return {}
