"""Ask the model, save, put each call through the gate, save, and again."""

import json
from collections.abc import Callable, Coroutine, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import anthropic

from .. import exact_json
from ..adapting import python_tool
from ..asking import FORM_TOOL
from ..errors import (
    ApiError,
    ConfigError,
    InvalidInput,
    NotRun,
    SignoffError,
    TimedOut,
    Unreachable,
    Waiting,
)
from ..evidence import Grader, check_request, evidence_from
from ..evidence.checks import interrupted
from ..exchange import warn
from ..gate import PARTING_SECONDS, Gate, Passage, Permit, in_run
from ..origins.conversation import of_messages
from ..records import Call, JsonObject, Provenance, Usage
from . import results
from .checking import Checker
from .checkpoints import Checkpoint, CheckpointError, MemoryCheckpoint
from .state import State, ToolUse, text_of
from .tools import Tool

SUCCESSES = ("end_turn", "stop_sequence")
OUT_OF_TURNS, OUT_OF_TIME = "error_max_turns", "error_max_seconds"
STOPPED, MALFORMED = "stopped", "error_malformed_reply"
GLANCE_SECONDS = 1.0

# Given a call and the conversation up to and including the reply that makes it.
Evidence = Callable[[ToolUse, list[JsonObject]], JsonObject | None]


def cited(_: ToolUse, messages: list[JsonObject]) -> JsonObject | None:
    return evidence_from(messages)


@dataclass(frozen=True)
class Result:
    """How a run ended or, while `waiting_for` holds calls, where it stands."""

    run: str
    stop_reason: str | None
    waiting_for: list[Call]
    text: str
    # The model's last reply, whole. One that was cut off or refused is here, and not in `messages`.
    reply: JsonObject
    messages: list[JsonObject]
    usage: Usage
    # Of the last proposal that was graded.
    checks: JsonObject | None = None

    @property
    def succeeded(self) -> bool:
        return self.stop_reason in SUCCESSES


class ToolLoop:
    """Other keyword arguments, such as `system` or `thinking`, go to `messages.create`."""

    def __init__(
        self,
        client: anthropic.Anthropic,
        tools: Iterable[Tool | Callable[..., Any]],
        *,
        model: str,
        max_tokens: int = 8192,
        server_tools: Sequence[JsonObject] = (),
        gate: Gate | None = None,
        max_turns: int = 50,
        max_seconds: float = 1800,
        max_output_bytes: int = 100_000,
        evidence: Evidence | None = cited,
        grader: Grader | None = None,
        **request: Any,
    ) -> None:
        if isinstance(client, anthropic.AsyncAnthropic):
            raise ConfigError("The loop blocks. Give it an Anthropic client, and run it in a thread.")
        if own := request.keys() & {"messages", "stream", "timeout"}:
            raise ConfigError(f"The loop sets {min(own)} itself.")
        if min(max_turns, max_seconds, max_output_bytes) <= 0:
            raise ConfigError("max_turns, max_seconds and max_output_bytes must be above zero.")
        if any(tool.get("type", "custom") == "custom" for tool in server_tools):
            raise ConfigError("server_tools is for tools that Anthropic runs. Yours go in tools.")
        offered = [tool if isinstance(tool, Tool) else Tool(tool) for tool in tools]
        definitions = [*(tool.definition for tool in offered), *server_tools]
        names = [each["name"] for each in definitions if "name" in each]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ConfigError(f"Two tools are named {repeated[0]}.")
        self.client, self.gate, self.evidence = client, gate or Gate(), evidence
        self.grader = grader or Grader(client, model=model)
        self.tools = {tool.name: tool for tool in offered}
        self.request: JsonObject = request | {"model": model, "max_tokens": max_tokens}
        self.request |= {"tools": definitions} if definitions else {}
        self.max_turns, self.max_seconds, self.max_output_bytes = max_turns, max_seconds, max_output_bytes

    def run(
        self,
        prompt: str | list[JsonObject],
        checkpoint: Checkpoint | None = None,
        *,
        history: Sequence[JsonObject] = (),
        wait: bool = True,
    ) -> Result:
        """Starts a run, or resumes the one in `checkpoint`. Without `wait`, returns if a call waits."""
        if not prompt or (isinstance(prompt, str) and not prompt.strip()):
            raise InvalidInput("The prompt is empty.")
        opening = [*history, {"role": "user", "content": prompt}]
        # By way of text, so that it is now what it will be after a resume.
        state = State.loads(State(text_of(prompt, "\n"), opening).dumps())
        if checkpoint is None:
            if not wait:
                raise ConfigError("wait=False needs a checkpoint to resume from.")
            return _Leg(self, state, MemoryCheckpoint()).only_try()
        with checkpoint.hold():
            if saved := checkpoint.load():
                opening, state = state.messages, State.loads(saved)
                if state.messages[: len(opening)] != opening:
                    raise CheckpointError("The checkpoint holds a run with another prompt. Use a new one.")
            return _Leg(self, state, checkpoint).go(wait)

    def resume(self, checkpoint: Checkpoint, *, wait: bool = True) -> Result:
        with checkpoint.hold():
            if not (saved := checkpoint.load()):
                raise CheckpointError("The checkpoint holds no run to resume.")
            return _Leg(self, State.loads(saved), checkpoint).go(wait)


class _Leg:
    """One process's share of a run."""

    def __init__(self, loop: ToolLoop, state: State, checkpoint: Checkpoint) -> None:
        self.loop, self.gate, self.state, self.checkpoint = loop, loop.gate, state, checkpoint
        self.checker = Checker(state, loop.tools, loop.grader, loop.gate.client)

    def save(self) -> None:
        self.checkpoint.save(self.state.dumps())

    def only_try(self) -> Result:
        """Nothing can resume this run, so a failure ends it and takes its calls out of the inbox."""
        try:
            return self.go(wait=True)
        except BaseException as error:
            self.report_end("error" if isinstance(error, Exception) else "interrupted")
            raise

    def go(self, wait: bool) -> Result:
        state = self.state
        given = self.gate.provenance or Provenance()
        provenance = given._replace(model=self.loop.request["model"], api=given.api or "anthropic-messages")
        waiting: list[Call] = []
        self.save()
        with in_run(state.goal, run=state.run, provenance=provenance):
            while state.open_in or not state.stop_reason:
                if not state.open_in:
                    self.ask_model()
                elif waiting := self.make_calls():
                    if not wait:
                        break
                    self.wait_for_any(waiting)
        if not waiting and state.stop_reason and not state.reported:
            state.reported = self.report_end(state.stop_reason)
            self.save()
        reason = None if waiting else state.stop_reason
        checks = interrupted(state.last_checks) if reason and state.last_checks else state.last_checks
        return Result(
            state.run, reason, waiting, state.text(), state.last_reply(), state.messages, self.usage(), checks
        )

    def seconds_left(self) -> float:
        return self.loop.max_seconds - self.state.seconds

    def usage(self) -> Usage:
        return Usage(self.state.last_reply().get("model"), self.state.input_tokens, self.state.output_tokens)

    def ask_model(self) -> None:
        state = self.state
        if state.turns >= self.loop.max_turns:
            state.stop_reason = OUT_OF_TURNS
        elif (reply := self.next_reply()) is None:
            state.stop_reason = OUT_OF_TIME
        else:
            self.take(reply)
        self.save()

    def next_reply(self) -> str | None:
        """None if the time ran out."""
        if (left := self.seconds_left()) <= 0:
            return None
        request: JsonObject = self.loop.request | {"messages": self.state.messages, "timeout": left}
        if self.state.container and not isinstance(request.get("container"), dict):
            request["container"] = self.state.container
        check_request(request)
        # Raw, so that blocks and fields newer than the SDK go back as they came.
        create = self.loop.client.messages.with_raw_response.create
        try:
            with self.state.working():
                return self.checker.best_reply(lambda: str(create(**request).http_response.text))
        except anthropic.APITimeoutError:
            if self.seconds_left() > 0:
                raise
            return None

    def take(self, text: str) -> None:
        state = self.state
        state.reply = text
        reply = state.last_reply()
        state.turns += 1
        state.count(reply["usage"])
        state.checks, state.graded = {}, False
        state.container = (reply.get("container") or {}).get("id") or state.container
        reason, calls = reply.get("stop_reason"), bool(state.tool_uses())
        if not reason or (reason in SUCCESSES and calls) or (reason == "tool_use" and not calls):
            state.stop_reason = MALFORMED
        elif reason in (*SUCCESSES, "tool_use", "pause_turn"):
            if reply["content"]:
                state.messages.append({"role": "assistant", "content": reply["content"]})
            state.stop_reason = reason if reason in SUCCESSES else None
            state.open_in = str(Path.cwd()) if calls else None
        else:
            # Cut off, refused or unknown: even a call that looks whole may not be what the model meant.
            state.stop_reason = reason

    def make_calls(self) -> list[Call]:
        """Those that still wait. Once none does, the results join the conversation."""
        state, waiting = self.state, []
        uses = state.tool_uses()
        self.checker.grade(self.seconds_left, self.save, can_revise=state.turns < self.loop.max_turns)
        for use in uses:
            if use.call_id not in state.results:
                if call := self.make_call(use):
                    waiting.append(call)
                self.save()
        if waiting and self.seconds_left() <= 0:
            return self.make_calls()  # Nobody should approve a call that there is no time to run.
        if not waiting:
            content = [state.results[use.call_id] for use in uses]
            content += [{"type": "text", "text": aside} for aside in state.asides]
            state.messages.append({"role": "user", "content": content})
            state.open_in, state.results, state.evidence, state.asides = None, {}, {}, []
            self.save()
        return waiting

    def make_call(self, use: ToolUse) -> Call | None:
        """Records a result, or returns the call if it has to wait."""
        state = self.state
        try:
            with self.passage(use) as permit:
                state.run_id = permit.call.run_id
                self.run_tool(self.loop.tools[use.name], permit)
        except Waiting as waiting:
            state.run_id = waiting.call.run_id
            return waiting.call
        except NotRun as refusal:
            state.run_id = refusal.call.run_id
            if refusal.call.run_stopped:
                state.stop_reason = STOPPED
            failed = refusal.call.status not in ("succeeded", "answered")
            results.tell(state, use, refusal.message, failed=failed)
        except InvalidInput as misfit:
            results.tell(state, use, f"This call was not run. {misfit.message}")
        except TimedOut as late:
            results.tell(state, use, late.message)
        except ApiError as error:
            if use.name == FORM_TOOL and error.code == "invalid":  # The model can correct its form.
                results.tell(state, use, error.message)
                return None
            if error.code != "call_mismatch":
                raise
            raise CheckpointError(
                f"Signoff holds another call as {use.call_id} of this run. Either a newer copy of the "
                "checkpoint has gone further, or the tool's defaults have changed."
            ) from error
        else:
            results.tell_outcome(state, use, permit, self.loop.max_output_bytes)
        return None

    def passage(self, use: ToolUse) -> Passage:
        state = self.state
        if self.seconds_left() <= 0:
            raise TimedOut("The run reached its time limit with no result for this call.")
        if state.open_in != str(Path.cwd()):
            raise CheckpointError(f"The run's calls were made in {state.open_in}. Resume it from there.")
        if use.toolset_name or not (tool := self.loop.tools.get(use.name)):
            raise InvalidInput(f"There is no tool {use.name!r}. There are: {', '.join(self.loop.tools)}.")
        return self.gate.call(
            python_tool(tool.name),
            tool.shown(use.input),
            call_id=use.call_id,
            reason=state.text() or None,
            cwd=state.open_in,
            schema=tool.schema,
            evidence=self.evidence_for(use),
            conversation=lambda _: of_messages(state.messages),
            expires_in=tool.expires_in,
            wait=False,
        )

    def evidence_for(self, use: ToolUse) -> JsonObject | None:
        """Worked out once and saved: it may cost model calls, and it is part of what a reviewer approves."""
        state = self.state
        if self.loop.evidence and use.call_id not in state.evidence:
            with state.working():
                found = self.loop.evidence(use, deepcopy(state.messages))
            state.evidence[use.call_id] = json.loads(exact_json.dumps(found))
            self.save()
        found, checked = state.evidence.get(use.call_id), self.checker.evidence(use)
        return (found or {}) | checked if checked else found

    def run_tool(self, tool: Tool, permit: Permit) -> None:
        try:
            with self.state.working():
                output = tool.prepare(permit.input, permit.call.id)()
            if isinstance(output, Coroutine):
                output.close()
                raise TypeError(f"{tool.name} returned a coroutine, which the loop can't run.")
        except Exception as error:
            permit.fail(f"{type(error).__name__}: {error}")
        else:
            permit.output = results.presentable(output)

    def wait_for_any(self, calls: list[Call]) -> None:
        """Any, since an approval that lay unused until the others were decided could lapse."""
        if len(calls) == 1:
            self.gate.wait_for(calls)
            return
        for call in cycle(calls):
            try:
                if self.gate.wait_for([call], GLANCE_SECONDS / len(calls)):
                    return
            except Unreachable as error:
                if not error.temporary:
                    raise

    def report_end(self, stop_reason: str) -> bool:
        """Whether it is recorded. A run that made no call has no page."""
        state, api = self.state, self.gate.api.within(PARTING_SECONDS)
        if not state.run_id:
            return True
        ending = api.finish_run(
            state.run_id, state.run, stop_reason=stop_reason, result=state.text(), usage=self.usage()
        )
        try:
            self.gate.client.perform(ending)
        except SignoffError as failure:
            warn("The run's end is not recorded. %s", failure)
            return False
        return True
