"""Resumes runs as their calls are decided."""

import asyncio
import math
import time
from collections.abc import Callable
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, Message

from ..api import LONG_POLL_SECONDS
from ..errors import ApiError, ConfigError, Unreachable
from ..exchange import warn
from ..gate import Gate, random_key
from ..records import Run
from .driver import Agent, Driver, RunResult
from .transcripts import has_transcript

# How long to leave alone a run that this worker could not resume.
SKIP_SECONDS = 300


async def work(
    options: ClaudeAgentOptions | None = None,
    *,
    once: bool = False,
    concurrency: int = 4,
    gate: Gate | None = None,
    profile: str | None = None,
    on_message: Callable[[Message], object] | None = None,
    on_result: Callable[[RunResult], object] | None = None,
) -> None:
    """Resumes the runs that were started with these options, each in its own folder, until it is cancelled.

    With `once`, it resumes those that are ready now and returns.
    """
    if concurrency < 1:
        raise ConfigError("The concurrency must be at least 1.")
    worker = _Worker(Agent(options, gate, profile, on_message), concurrency, on_result)
    try:
        await worker.poll(once)
        await asyncio.gather(*worker.tasks)
    finally:
        for task in worker.tasks:
            task.cancel()
        await asyncio.gather(*worker.tasks, return_exceptions=True)


class _Worker:
    def __init__(
        self, agent: Agent, concurrency: int, on_result: Callable[[RunResult], object] | None
    ) -> None:
        self._agent = agent
        self._client = agent.client
        self._slots = asyncio.Semaphore(concurrency)
        self._on_result = on_result
        self._skip_until: dict[str, float] = {}
        self.tasks: set[asyncio.Task[None]] = set()

    async def poll(self, once: bool) -> None:
        while True:
            now = time.monotonic()
            self._skip_until = {id: until for id, until in self._skip_until.items() if once or until > now}
            try:
                ready = await self._client.ready_runs(
                    self._agent.profile, skip=list(self._skip_until), wait=0 if once else LONG_POLL_SECONDS
                )
                for run in ready:
                    await self._take(run, once)
            except Unreachable as error:
                if once or not error.temporary:
                    raise
                ready = []
            if not ready:
                if once:
                    return
                await asyncio.sleep(
                    now + 0.5 - time.monotonic()
                )  # Don't spin on a server that is going down.

    async def _take(self, offered: Run, once: bool) -> None:
        """Leases before the next poll, so that a run needs no skipping to be offered only once."""
        if once:
            self._skip_until[offered.id] = math.inf
        lacking = await self._lacking(offered)
        # Its driver died here and left no transcript, so no worker anywhere can resume it.
        stillborn = (
            lacking == "transcript"
            and offered.status == "running"
            and offered.state.get("home") == self._agent.home
        )
        if lacking and not stillborn:
            warn("Leaving run %s to another worker: its %s is not here.", offered.run, lacking)
            self._skip(offered)
            return
        await self._slots.acquire()
        lease = random_key()
        try:
            run, parked_on = await self._client.lease_run(offered.id, lease)
        except BaseException as error:
            self._slots.release()
            if isinstance(error, ApiError) and error.code == "not_ready":
                return
            raise
        driver = Driver(self._agent, run, lease)

        async def resume() -> None:
            try:
                if stillborn:
                    result = await driver.finish("error", "Its process died before the session was saved.")
                else:
                    result = await driver.drive(parked_on=parked_on)
            except Exception as error:  # One run's trouble must not end the others.
                result = RunResult(run, error=str(error) or type(error).__name__)
            finally:
                self._slots.release()
            if result.error and result.waiting_for:
                self._skip(run)
            if self._on_result:
                self._on_result(result)
            elif result.error:
                warn("Run %s: %s", run.run, result.error)

        task = asyncio.create_task(resume())
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    def _skip(self, run: Run) -> None:
        self._skip_until[run.id] = time.monotonic() + SKIP_SECONDS

    async def _lacking(self, run: Run) -> str | None:
        cwd = run.state.get("cwd")
        if not isinstance(cwd, str) or not Path(cwd).is_dir():
            return "folder"
        try:
            return None if await has_transcript(self._agent.options, run.run, cwd) else "transcript"
        except Exception as error:  # The user's session store may fail in any way.
            return f"session store ({error})"
