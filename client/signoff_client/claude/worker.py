"""Resumes runs as their calls are decided and, if told to, starts those that people ask for."""

import asyncio
import math
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, Message

from ..api import LONG_POLL_SECONDS
from ..errors import ApiError, ConfigError, Unreachable
from ..exchange import warn
from ..gate import Gate, random_key
from ..records import Run
from .driver import Agent, Driver, RunResult, working_folder
from .store import ServerSessionStore
from .transcripts import has_transcript, is_session_id

# How long to leave alone a run that this worker could not resume.
SKIP_SECONDS = 300


async def work(
    options: ClaudeAgentOptions | None = None,
    *,
    once: bool = False,
    concurrency: int = 4,
    accept_runs_in: str | Path | None = None,
    gate: Gate | None = None,
    profile: str | None = None,
    on_message: Callable[[Message], object] | None = None,
    on_result: Callable[[RunResult], object] | None = None,
    store_sessions: bool = False,
) -> None:
    """Resumes the runs that were started with these options, each in its own folder, until it is cancelled.

    With `once`, it resumes those that are ready now and returns. With `accept_runs_in`, reviewers can
    also start runs from the browser, which work in that folder. With `store_sessions`, it also resumes runs
    whose transcripts the server keeps, and has it keep those of the runs that it starts.
    """
    if concurrency < 1:
        raise ConfigError("The concurrency must be at least 1.")
    if accept_runs_in == "":  # An unset shell variable must not open up the current folder.
        raise ConfigError("The folder to accept runs in is empty: name one.")
    folder = None if accept_runs_in is None else working_folder(accept_runs_in)
    worker = _Worker(
        Agent(options, gate, profile, on_message, store_sessions), concurrency, folder, on_result
    )
    try:
        await worker.poll(once)
        await asyncio.gather(*worker.tasks)
    finally:
        for task in worker.tasks:
            task.cancel()
        await asyncio.gather(*worker.tasks, return_exceptions=True)


class _Worker:
    def __init__(
        self,
        agent: Agent,
        concurrency: int,
        folder: Path | None,
        on_result: Callable[[RunResult], object] | None,
    ) -> None:
        self._agent = agent
        self._client = agent.client
        self._slots = asyncio.Semaphore(concurrency)
        self._on_result = on_result
        self._offer = (
            {"worker": random_key(), "place": f"{socket.gethostname()}:{folder}"} if folder else None
        )
        self._new_state = agent.state_in(folder) if folder else {}
        self._skip_until: dict[str, float] = {}
        self.tasks: set[asyncio.Task[None]] = set()

    async def poll(self, once: bool) -> None:
        has_answered = False
        while True:
            now = time.monotonic()
            self._skip_until = {id: until for id, until in self._skip_until.items() if once or until > now}
            try:
                ready = await self._client.ready_runs(
                    self._agent.profile,
                    skip=list(self._skip_until),
                    wait=0 if once else LONG_POLL_SECONDS,
                    offer=self._offer,
                )
                has_answered = True
                for run in ready:
                    await self._take(run, once)
            except Unreachable as error:
                if once or not (error.temporary or (error.foreign and has_answered)):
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
        is_new = offered.status == "requested"
        lacking = self._lacking_to_start(offered) if is_new else await self._lacking(offered)
        # No worker can resume it: the server lacks its transcript, or its driver died here with none.
        lost = lacking == "transcript" and (
            offered.state.get("stored")
            or (offered.status == "running" and offered.state.get("home") == self._agent.home)
        )
        if lacking and not lost:
            warn("Leaving run %s to another worker: its %s is not here.", offered.run, lacking)
            self._skip(offered)
            return
        await self._slots.acquire()
        lease = random_key()
        try:
            run, parked_on = await (self._begin if is_new else self._client.lease_run)(offered.id, lease)
        except BaseException as error:
            self._slots.release()
            if isinstance(error, ApiError) and error.code == "not_ready":
                return
            raise
        run.run = offered.run  # The name that was checked.
        driver = Driver(self._agent, run, lease)

        async def drive() -> None:
            try:
                if lost and offered.state.get("stored"):
                    why = "Its transcript was erased, or its process died before the session was saved."
                    result = replace(await driver.finish("error", why), error=why)
                elif lost:
                    result = await driver.finish("error", "Its process died before the session was saved.")
                else:
                    result = await driver.drive(run.goal if is_new else None, parked_on)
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

        task = asyncio.create_task(drive())
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def _begin(self, id: str, lease: str) -> tuple[Run, None]:
        run = await self._client.take_run(id, lease, self._new_state, self._agent.provenance)
        run.state = self._new_state  # The folder is never the server's to choose.
        return run, None

    def _lacking_to_start(self, run: Run) -> str | None:
        if not self._offer:
            return "permission to start"
        return None if is_session_id(run.run) else "session"

    def _skip(self, run: Run) -> None:
        self._skip_until[run.id] = time.monotonic() + SKIP_SECONDS

    async def _lacking(self, run: Run) -> str | None:
        cwd = run.state.get("cwd")
        # Through a link, an approved command would run in a folder other than the one that was shown.
        if not isinstance(cwd, str) or not Path(cwd).is_dir() or str(Path(cwd).resolve()) != cwd:
            return "folder"
        options = self._agent.options
        if run.state.get("stored"):
            if not self._agent.store_sessions:  # A copy on this disk may be out of date.
                return "transcript, which takes --store-sessions,"
            options = replace(options, session_store=ServerSessionStore(self._agent.gate))
        try:
            return None if await has_transcript(options, run.run, cwd) else "transcript"
        except Exception as error:  # The user's session store may fail in any way.
            return f"session store ({error})"
