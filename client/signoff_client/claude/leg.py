"""One life of the CLI process: from a start or a resume until it defers, is interrupted or ends."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any, cast

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    Message,
    PermissionResultDeny,
    ResultError,
    ResultMessage,
    SystemMessage,
    TextBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
    query,
)

from ..asking import ASK_YOUR_PARENT
from ..errors import NotRun, Pending, SignoffError, Unreachable
from ..gate import Gate
from ..origins.conversation import Said
from ..output import clean_text
from ..records import Call, Conversation, JsonObject, Run, ToolCall
from . import answers
from .asking import has_form, is_subagents_question, tool_name
from .options import with_hooks
from .permits import Permits

LONGEST_REASON = 2000


class Leg:
    def __init__(
        self,
        gate: Gate,
        run: Run,
        confirm_lease: Callable[[], Awaitable[None]],
        *,
        parked_on: Call | None = None,
        refused: tuple[str, str] | None = None,
        cost: Decimal | None = None,
    ) -> None:
        """`refused` is a deferred call that could not be queued, and what to tell the model about it."""
        self._gate = gate
        self._run = run
        self._confirm_lease = confirm_lease
        self._unseen = parked_on
        self._cost = cost  # Of the run before this leg: the CLI tells it only when a leg ends.
        self._refused = dict([refused] if refused else [])
        self._permits = Permits(gate)
        self._paused: dict[str, ToolCall] = {}
        self._reasons: dict[str, str] = {}
        self._said: dict[str | None, str] = {}
        self._structured = self._has_form = False
        self._prompt: str | None = None
        self._over = False  # After an error the SDK takes a moment to stop the CLI.
        # A redirect or a stop. It ends the turn, so that the model does nothing more on its old plan.
        self.halted_by = parked_on if parked_on and _halts(parked_on) else None
        self.result: ResultMessage | None = None
        self.model: str | None = None
        self.transcript_saved = True

    @property
    def untouched(self) -> Call | None:
        """The call that the run was parked on, if the CLI never got as far as it."""
        return self._unseen

    @property
    def deferred(self) -> ToolCall | None:
        """Of several deferred calls the CLI keeps one, and asks the model to repeat the others."""
        if not (self.result and self.result.stop_reason == "tool_deferred" and self.result.deferred_tool_use):
            return None
        return self._with_reason(self._paused[self.result.deferred_tool_use.id])

    async def play(
        self, prompt: str | None, options: ClaudeAgentOptions, on_message: Callable[[Message], object] | None
    ) -> None:
        self._structured = options.output_format is not None
        self._has_form = has_form(options)
        self._prompt = prompt
        options = with_hooks(
            replace(options, can_use_tool=self._refuse),
            PreToolUse=self._before_tool,
            PostToolUse=self._after_tool,
            PostToolUseFailure=self._after_tool,
        )
        messages = query(prompt=_no_prompt() if prompt is None else prompt, options=options)
        try:
            async with aclosing(cast(Any, messages)):
                async for message in messages:
                    await self._observe(message)
                    if on_message:
                        on_message(message)
        except ResultError:
            if self.result is None:  # Otherwise it only repeats the result.
                raise
        finally:
            self._over = True
            self._permits.abandon()

    async def _before_tool(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        id, tool, input = event["tool_use_id"], tool_name(event, self._has_form), event["tool_input"]
        if self._unseen and self._unseen.call_id == id:
            self._unseen = None
        if self._over:
            return answers.deny("This call was not run: the agent's process is stopping.")
        if self.halted_by:
            return _end_turn(self.halted_by, event)
        if id in self._refused:
            return answers.deny(self._refused[id])
        if is_subagents_question(event, tool):
            return answers.deny(ASK_YOUR_PARENT)
        if tool == "StructuredOutput" and self._structured:
            return answers.allow(input)  # The run's final answer, with no effect of its own.
        request = self._with_reason(
            ToolCall(self._run.run, id, tool, input, cwd=event["cwd"], run_cost_usd=self._cost)
        )
        request = request._replace(conversation=self._conversation(event))
        can_defer = not event.get("agent_id")  # The CLI loses a call that is deferred inside a subagent.
        try:
            await self._confirm_lease()
            steps = self._gate.admit(request, if_pending="pause" if can_defer else "wait")
            permit = await self._permits.hold(await self._gate.async_client.perform(steps))
            return answers.allow(permit.input, permit.message)
        except SignoffError as error:
            if isinstance(error, NotRun) and _halts(error.call):
                self.halted_by = error.call
                return _end_turn(error.call, event)
            # During an outage the run waits too, instead of going on without the step.
            if can_defer and isinstance(error, Pending | Unreachable):
                self._paused[id] = error.request if isinstance(error, Pending) else request
                return answers.defer()
            return answers.refusal(error, input)

    def _conversation(self, event: JsonObject) -> Conversation:
        so_far = self._permits.conversation(event)
        return lambda clues: [Said("user", self._prompt), *so_far(clues)]

    async def _refuse(self, tool: str, input: JsonObject, context: Any) -> PermissionResultDeny:
        if self.halted_by:
            return PermissionResultDeny(message=self.halted_by.message or "", interrupt=True)
        return PermissionResultDeny(message=answers.PROTECTED)

    async def _after_tool(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        await self._permits.report_event(event)
        # This may be the call that started a halted subagent. Its parent must hear why it came back.
        return {"continue_": False, "stopReason": self.halted_by.message or ""} if self.halted_by else {}

    async def _observe(self, message: Message) -> None:
        if isinstance(message, ResultMessage):
            self.result = message
        elif isinstance(message, SystemMessage) and message.subtype == "mirror_error":
            self.transcript_saved = False
        elif isinstance(message, AssistantMessage):
            self._note_reasons(message)
            if not message.parent_tool_use_id and not message.model.startswith("<"):  # Not "<synthetic>".
                self.model = message.model
        elif isinstance(message, UserMessage):
            self._said.pop(message.parent_tool_use_id, None)
            for block in message.content:
                if isinstance(block, ToolResultBlock):
                    await self._note_result(block)

    def _note_reasons(self, message: AssistantMessage) -> None:
        for block in message.content:
            if isinstance(block, TextBlock):
                self._said[message.parent_tool_use_id] = block.text
            elif isinstance(block, ToolUseBlock) and (said := self._said.get(message.parent_tool_use_id)):
                self._reasons[block.id] = clean_text(
                    said if len(said) <= LONGEST_REASON else "…" + said[-LONGEST_REASON:]
                )

    def _with_reason(self, request: ToolCall) -> ToolCall:
        return request._replace(reason=self._reasons.get(request.call_id))

    async def _note_result(self, block: ToolResultBlock) -> None:
        """A call that the CLI refuses itself skips the Post hooks, and an invalid one the Pre hook too."""
        await self._permits.report(block.tool_use_id, block.content, failed=bool(block.is_error))
        if self._unseen and self._unseen.call_id == block.tool_use_id:
            call, self._unseen = self._unseen, None
            with suppress(
                SignoffError
            ):  # It may have been denied. If not, the run's end withdraws it anyway.
                why = clean_text(f"Claude Code refused it before it could run: {block.content}")
                await self._gate.async_client.cancel(call.id, why[:LONGEST_REASON])


def _halts(call: Call) -> bool:
    return call.status == "redirected" or call.run_stopped


def _end_turn(halted_by: Call, event: JsonObject) -> JsonObject:
    if event.get("agent_id"):
        return answers.deny(halted_by.message or "") | {"continue_": False}
    # On a resume, only an interrupt from `can_use_tool` ends the turn before the model's next request.
    return answers.ask()


async def _no_prompt() -> AsyncIterator[JsonObject]:
    """Any prompt on a resume, even an empty one, would destroy the next call that is deferred."""
    return
    yield
