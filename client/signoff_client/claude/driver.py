"""Drives a run for as long as this process holds its lease: until the run parks or ends."""

import asyncio
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, Message, ResultMessage

from ..errors import ApiError, ConfigError, InvalidInput, SignoffError, Unreachable
from ..gate import PARTING_SECONDS, Gate, random_key
from ..heartbeat import Heartbeat
from ..records import Call, JsonObject, Run, ToolCall, Usage
from .answers import why_not
from .leg import Leg
from .options import fingerprint, hardened, provenance_of
from .store import RunStore
from .transcripts import has_transcript, transcript_folder

AFTER_A_CRASH = (
    "The process that was running you stopped and has been restarted. Continue the task. "
    "Before repeating a call whose result you did not see, check whether it took effect."
)


class LeaseLost(SignoffError):
    """Another process has taken the run over, or the agent's token was revoked."""


@dataclass(frozen=True)
class RunResult:
    """Where a run stands when this process lets go of it."""

    run: Run
    waiting_for: Call | None = None
    error: str | None = None
    sdk_result: ResultMessage | None = None


class Agent:
    """What `run` and `work` must have in common for one to resume what the other started."""

    def __init__(
        self,
        options: ClaudeAgentOptions | None,
        gate: Gate | None,
        profile: str | None,
        on_message: Callable[[Message], object] | None,
        store_sessions: bool,
    ) -> None:
        options = options or ClaudeAgentOptions()
        for name in ("session_store", "enable_file_checkpointing"):
            if store_sessions and getattr(options, name):
                raise ConfigError(f"store_sessions can't be combined with the option {name}.")
        self.store_sessions = store_sessions
        self.gate = gate or Gate()
        self.client = self.gate.async_client
        self.options = hardened(options, self.gate.api.config.token)
        self.profile = profile or fingerprint(options)
        self.provenance = provenance_of(self.options, self.gate.provenance)
        self.on_message = on_message
        self.home = f"{socket.gethostname()}:{transcript_folder(self.options)}"

    def state_in(self, folder: Path) -> JsonObject:
        return {"cwd": str(folder), "home": self.home, "stored": self.store_sessions}


def working_folder(path: str | Path) -> Path:
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise ConfigError(f"The working folder {folder} does not exist, or is not a folder.")
    return folder


async def run(
    goal: str,
    options: ClaudeAgentOptions | None = None,
    *,
    gate: Gate | None = None,
    profile: str | None = None,
    on_message: Callable[[Message], object] | None = None,
    store_sessions: bool = False,
) -> RunResult:
    """Starts a run. Returns when it ends, or when a call must wait for a person; `work` resumes it.

    With `store_sessions`, the server keeps the transcript, so that another machine can resume the run.
    """
    agent = Agent(options, gate, profile, on_message, store_sessions)
    if not goal.strip():
        raise ConfigError("The goal is empty.")
    state = agent.state_in(working_folder(agent.options.cwd or "."))
    lease = random_key()
    started = await agent.client.start_run(
        str(uuid.uuid4()),
        lease=lease,
        profile=agent.profile,
        goal=goal,
        state=state,
        provenance=agent.provenance,
    )
    driver = Driver(agent, started, lease)
    try:
        return await driver.drive(goal)
    except asyncio.CancelledError:
        # Whoever cancels a run that they started doesn't want a worker to bring it back.
        steps = agent.gate.api.within(PARTING_SECONDS).finish_run(
            started.id, lease, stop_reason="interrupted"
        )
        with suppress(SignoffError):
            await agent.client.perform(steps)
        raise


class Driver:
    def __init__(self, agent: Agent, run: Run, lease: str) -> None:
        self._agent = agent
        self._client = agent.client
        self._run = run
        self._lease = lease
        self._store = (
            RunStore(agent.gate, lease) if agent.store_sessions and run.state.get("stored") else None
        )
        self._renewed_at = time.time()  # The wall clock, which also counts the time that a laptop sleeps.
        self._letting_go = False
        self._result: ResultMessage | None = None
        self._model: str | None = None

    async def drive(self, goal: str | None = None, parked_on: Call | None = None) -> RunResult:
        """With a goal, starts the session; without, resumes it."""
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(None) as self._leased:
                heartbeat = Heartbeat(
                    self._renew_lease,
                    float(self._run.heartbeat_seconds),
                    lambda _: loop.call_soon_threadsafe(self._lose_lease),
                )
                try:
                    return await self._play_legs(goal, parked_on)
                finally:
                    heartbeat.stop()
        except (TimeoutError, ApiError) as error:
            if self._leased.expired() or (isinstance(error, ApiError) and error.code == "lease_lost"):
                raise LeaseLost(f"This process no longer holds run {self._run.run}, so it stopped.") from None
            raise

    def _renew_lease(self) -> None:
        gate, asked_at = self._agent.gate, time.time()
        gate.client.perform(gate.api.within(0).renew_lease(self._run.id, self._lease))
        self._renewed_at = asked_at

    def _lose_lease(self) -> None:
        if self._letting_go:  # The heartbeat crossed our park or finish, which checks the lease itself.
            return
        with suppress(RuntimeError):  # The drive has ended, or is ending already.
            self._leased.reschedule(0)

    async def _confirm_lease(self) -> None:
        """Before each call: after a stall, the heartbeat may not know yet that the run was taken."""
        if time.time() - self._renewed_at > float(self._run.lease_seconds) / 2:
            await self._client.renew_lease(self._run.id, self._lease)

    async def _play_legs(self, goal: str | None, parked_on: Call | None) -> RunResult:
        if self._run.stopped:
            return await self.finish("stopped")
        options = replace(self._agent.options, cwd=self._run.state["cwd"])
        if self._store:
            options = replace(options, session_store=self._store)
        resuming = replace(options, resume=self._run.run)
        options = replace(options, session_id=self._run.run) if goal else resuming
        prompt, refused = goal, None
        while True:
            leg = Leg(
                self._agent.gate,
                self._run,
                self._confirm_lease,
                parked_on=parked_on,
                refused=refused,
                cost=self._cost(),
            )
            try:
                await leg.play(prompt, options, self._agent.on_message)
            except Exception as error:
                return await self._fail(leg, "error", str(error) or type(error).__name__)
            finally:
                self._result, self._model = leg.result or self._result, leg.model or self._model
            had_prompt, unsaved = prompt is not None, await self._unsaved(leg, options)
            options, prompt, parked_on, refused = resuming, None, None, None

            if leg.halted_by and leg.halted_by.run_stopped:
                return await self.finish("stopped")
            if unsaved and (leg.halted_by or leg.deferred or leg.result is None):
                why = f"The session store failed, so the run can't be resumed. {unsaved}"
                return await self._fail(leg, "error", why)
            if leg.halted_by:
                # As the user's own words: a model distrusts orders in results.
                prompt = leg.halted_by.message
            elif leg.result is None and not had_prompt:
                prompt = AFTER_A_CRASH  # Nothing was deferred: the last driver died in the middle of a turn.
            elif leg.result is None:
                return await self._fail(leg, "error", "The Claude CLI ended without a result.")
            elif leg.result.is_error:
                return await self._fail(leg, *_failure(leg.result))
            elif not (request := leg.deferred):
                return await self.finish(_stop_reason(leg.result), leg.result.result)
            elif isinstance(queued := await self._enqueue(request), str):
                refused = (request.call_id, queued)
            elif queued.run_stopped:
                return await self.finish("stopped")
            else:
                return await self._park(queued, tidy=goal is None)

    async def _unsaved(self, leg: Leg, options: ClaudeAgentOptions) -> str | None:
        """Why the session store lacks some of the transcript, if it does."""
        try:
            if self._store:
                await self._store.flush()
            elif not leg.transcript_saved:
                return "It refused a write."
            # The SDK drops every write, with no error, if it expects the CLI's files in another folder.
            first_deferral = options.session_store is not None and options.session_id and leg.deferred
            if first_deferral and not await has_transcript(options, self._run.run, str(options.cwd)):
                return "It was sent nothing. If the options set HOME, set CLAUDE_CONFIG_DIR there too."
        except Exception as error:  # The user's session store may fail in any way.
            if isinstance(error, Unreachable) and error.temporary:
                raise  # The lease lapses, and a worker goes on from what was stored.
            return str(error) or type(error).__name__
        return None

    async def _enqueue(self, request: ToolCall) -> Call | str:
        """The queued call, or why there is none."""
        request = request._replace(run_cost_usd=self._cost())
        try:
            return await self._client.perform(self._agent.gate.enqueue(request))
        except (ApiError, InvalidInput) as error:
            if isinstance(error, ApiError) and error.status in (401, 403):
                raise
            return why_not(error)

    async def _park(self, call: Call, *, tidy: bool, error: str | None = None) -> RunResult:
        if tidy:
            # Calls that a dead driver left behind. No hook will ever ask for them again.
            for orphan in await self._client.list_calls(
                status="pending,approved", run=self._run.run, limit=None
            ):
                if orphan.id != call.id:
                    with suppress(ApiError):
                        await self._client.cancel(orphan.id, "The session moved on without it.")
        self._letting_go = True
        parked = await self._client.park_run(self._run.id, self._lease, call=call.id, usage=self._usage())
        return RunResult(parked, call, error, self._result)

    async def _fail(self, leg: Leg, stop_reason: str, error: str) -> RunResult:
        if leg.untouched:
            # The decision is unused, so a worker whose set-up is whole can still act on it.
            return await self._park(leg.untouched, tidy=False, error=error)
        return replace(await self.finish(stop_reason, error), error=error)

    async def finish(self, stop_reason: str, result: str | None = None) -> RunResult:
        self._letting_go = True
        finished = await self._client.finish_run(
            self._run.id, self._lease, stop_reason=stop_reason, result=result, usage=self._usage()
        )
        return RunResult(finished, sdk_result=self._result)

    def _cost(self) -> Decimal | None:
        """Of the whole session, up to the end of the last leg in this process."""
        return round(Decimal(self._result.total_cost_usd or 0), 6) if self._result else None

    def _usage(self) -> Usage:
        """The CLI counts from the start of the session, and the server wants what is new."""
        if self._result is None:
            return Usage(self._model)
        models = (self._result.model_usage or {}).values()
        read = sum(
            m["inputTokens"] + m["cacheReadInputTokens"] + m["cacheCreationInputTokens"] for m in models
        )
        written = sum(m["outputTokens"] for m in models)
        return Usage(
            self._model,
            max(0, read - self._run.input_tokens),
            max(0, written - self._run.output_tokens),
            max(Decimal(0), (self._cost() or Decimal(0)) - self._run.cost_usd),
        )


def _stop_reason(result: ResultMessage) -> str:
    # A structured answer is a tool call, so the model's own reason would be "tool_use".
    return "completed" if result.structured_output is not None else result.stop_reason or "unknown"


def _failure(result: ResultMessage) -> tuple[str, str]:
    # A failed request to the model also has the subtype "success".
    stop_reason = "error" if result.subtype == "success" else result.subtype
    return stop_reason, "\n".join(result.errors or []) or result.result or result.stop_reason or stop_reason
