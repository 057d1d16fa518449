"""One life of the CLI process: from a start or a resume until it defers, is interrupted or ends."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any, cast

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    HookMatcher,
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

from ..errors import Answered, NotRun, Pending, SignoffError, Unreachable
from ..gate import Gate, Permit
from ..output import clean_text
from ..records import Call, JsonObject, Run, ToolCall
from . import answers

# A subagent's call waits inside the hook. This is about the longest time-out that the CLI's timers hold.
HOOK_SECONDS = 24 * 86400
LONGEST_REASON = 2000
# Their results repeat whole files, which the server has no need to keep.
FILE_TOOLS = ("Read", "Write", "Edit", "NotebookEdit")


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
        self._permits: dict[str, Permit] = {}
        self._paused: dict[str, ToolCall] = {}
        self._reasons: dict[str, str] = {}
        self._said: dict[str | None, str] = {}
        self._structured = False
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
        hooks: Any = dict(options.hooks or {})
        for event, hook in (
            ("PreToolUse", self._before_tool),
            ("PostToolUse", self._after_tool),
            ("PostToolUseFailure", self._after_tool),
        ):
            ours = HookMatcher(hooks=[hook], timeout=HOOK_SECONDS, on_failure="block")
            hooks[event] = [*hooks.get(event, []), ours]
        options = replace(options, hooks=hooks, can_use_tool=self._refuse)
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
            # Nobody saw these end. Without heartbeats they become unknown, and go to a person.
            for permit in self._permits.values():
                permit.heartbeat.stop()

    async def _before_tool(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        id, tool, input = event["tool_use_id"], event["tool_name"], event["tool_input"]
        if self._unseen and self._unseen.call_id == id:
            self._unseen = None
        if self._over:
            return answers.deny("This call was not run: the agent's process is stopping.")
        if self.halted_by:
            return _end_turn(self.halted_by, event)
        if id in self._refused:
            return answers.deny(self._refused[id])
        if tool == "StructuredOutput" and self._structured:
            return answers.allow(input)  # The run's final answer, with no effect of its own.
        request = self._with_reason(
            ToolCall(self._run.run, id, tool, input, cwd=event["cwd"], run_cost_usd=self._cost)
        )
        can_defer = not event.get("agent_id")  # The CLI loses a call that is deferred inside a subagent.
        try:
            await self._confirm_lease()
            steps = self._gate.admit(request, if_pending="pause" if can_defer else "wait")
            return await self._start(await self._gate.async_client.perform(steps))
        except Answered as answered:
            return answers.allow(input | {"answers": (answered.call.decision or {})["answers"]})
        except NotRun as refusal:
            if not _halts(refusal.call):
                return answers.deny(refusal.message)
            self.halted_by = refusal.call
            return _end_turn(refusal.call, event)
        except SignoffError as error:
            # During an outage the run waits too, instead of going on without the step.
            if can_defer and isinstance(error, Pending | Unreachable):
                self._paused[id] = error.request if isinstance(error, Pending) else request
                return answers.defer()
            return answers.deny(not_submitted(error))

    async def _start(self, permit: Permit) -> JsonObject:
        self._permits[permit.call.call_id] = permit
        if _fits_javascript(permit.input):
            return answers.allow(permit.input, permit.message)
        why = "This call was not run: a person edited in a number that the Claude CLI would round."
        await self._report(permit.call.call_id, why, failed=True)
        return answers.deny(why)

    async def _refuse(self, tool: str, input: JsonObject, context: Any) -> PermissionResultDeny:
        if self.halted_by:
            return PermissionResultDeny(message=self.halted_by.message or "", interrupt=True)
        return PermissionResultDeny(
            message="This call was not run: Claude Code's own rules protect its target."
        )

    async def _after_tool(self, event: Any, tool_use_id: str | None, context: Any) -> Any:
        failed = event["hook_event_name"] == "PostToolUseFailure"
        output = event["error"] if failed else _output(event["tool_name"], event["tool_response"])
        await self._report(event["tool_use_id"], output, failed=failed)
        # This may be the call that started a halted subagent. Its parent must hear why it came back.
        return {"continue_": False, "stopReason": self.halted_by.message or ""} if self.halted_by else {}

    async def _report(self, id: str, output: object, *, failed: bool) -> None:
        if permit := self._permits.pop(id, None):
            permit.status, permit.output = "failed" if failed else "succeeded", output
            await self._gate.async_client.perform(self._gate.report(permit))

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
        await self._report(block.tool_use_id, block.content, failed=bool(block.is_error))
        if self._unseen and self._unseen.call_id == block.tool_use_id:
            call, self._unseen = self._unseen, None
            with suppress(
                SignoffError
            ):  # It may have been denied. If not, the run's end withdraws it anyway.
                why = clean_text(f"Claude Code refused it before it could run: {block.content}")
                await self._gate.async_client.cancel(call.id, why[:LONGEST_REASON])


def not_submitted(error: SignoffError) -> str:
    return f"This call was not run, because it could not be put up for approval. {error}"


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


def _output(tool: str, response: Any) -> object:
    if tool == "Bash" and isinstance(response, dict):
        return "\n".join(filter(None, (response.get("stdout"), response.get("stderr"))))
    return None if tool in FILE_TOOLS else response


def _fits_javascript(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_fits_javascript, value.values() if isinstance(value, dict) else value))
    if type(value) is int:
        return Decimal(repr(float(Decimal(value)))) == value
    return not isinstance(value, Decimal)  # The gate has made a float of every fraction that fits one.
