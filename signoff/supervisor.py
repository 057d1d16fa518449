"""Child processes that are restarted when they crash, and that don't outlive us."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import psutil

from signoff.datadir import SetupError, data_dir

FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 30.0
STEADY_SECONDS = 30  # A child that lived this long starts again with the first backoff.
LEFTOVER_GRACE, LEFTOVER_PATIENCE = 3, 30
PR_SET_PDEATHSIG = 1

logger = logging.getLogger(__name__)


@dataclass
class Child:
    """`command` ends in `--OPTION={tag()}`, by which `end_leftovers` knows the process."""

    name: str
    command: list[str]
    options: dict[str, Any] = field(default_factory=dict)  # for subprocess.Popen
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL
    stop_seconds: float = 5

    def __post_init__(self) -> None:
        self._backoff = FIRST_BACKOFF
        self._restart_at: float | None = None

    def start(self) -> None:
        # In a session of its own, Ctrl-C reaches only us, and we stop the children in the right order.
        self._process = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=_signal_when_orphaned(self.orphan_signal),
            **self.options,
        )
        self._started_at = time.monotonic()
        self._restart_at = None

    def ending(self) -> str | None:
        """How the process ended, or None while it runs."""
        code = self._process.poll()
        if code is None:
            return None
        return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"

    def tend(self) -> None:
        now = time.monotonic()
        if self._restart_at is None and (ending := self.ending()):
            if now - self._started_at > STEADY_SECONDS:
                self._backoff = FIRST_BACKOFF
            logger.warning("The %s process %s; restarting it in %g s.", self.name, ending, self._backoff)
            self._restart_at = now + self._backoff
            self._backoff = min(self._backoff * 2, LONGEST_BACKOFF)
        elif self._restart_at is not None and now >= self._restart_at:
            try:
                self.start()
            except OSError as error:
                logger.warning("Can't restart the %s process yet: %s.", self.name, error)
                self._restart_at = now + LONGEST_BACKOFF

    def ask_to_stop(self) -> None:
        self._process.send_signal(self.stop_signal)

    def finish(self, asked_at: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0, asked_at + self.stop_seconds - time.monotonic()))
        self._process.kill()
        self._process.wait()


@contextmanager
def running(*children: Child) -> Iterator[None]:
    """Starts the children together and stops them together."""
    started = []
    try:
        for child in children:
            child.start()
            started.append(child)
        yield
    finally:
        asked_at = time.monotonic()
        for child in started:
            child.ask_to_stop()
        for child in started:
            child.finish(asked_at)


def keep_alive(*children: Child) -> None:
    """Runs until it is interrupted."""
    while True:
        for child in children:
            child.tend()
        time.sleep(0.2)


def _signal_when_orphaned(number: signal.Signals) -> Callable[[], object] | None:
    """On Linux the kernel ends a child whose parent was killed. Elsewhere the next start does."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl  # Looked up here: after the fork, taking the loader's lock could hang.
    return lambda: prctl(PR_SET_PDEATHSIG, int(number))


def tag() -> str:
    """Names the data folder by inode, so that a moved folder keeps its tag and a copy gets another."""
    status = data_dir().stat()
    return f"signoff-{status.st_dev:x}-{status.st_ino:x}"


def end_leftovers(postgres_uid: int) -> None:
    """Ends what a killed supervisor left. Call it only while holding the data folder's lock.

    Processes are known by the tag in their command line, never by a saved pid, which could have been reused.
    """
    began = time.monotonic()
    while leftovers := _tagged(tag(), {os.geteuid(), postgres_uid}):
        waited = time.monotonic() - began
        if waited > LEFTOVER_PATIENCE:
            raise SetupError(f"Process {leftovers[0].pid}, left from an earlier start, does not end.")
        for process in leftovers:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGINT if waited < LEFTOVER_GRACE else signal.SIGKILL)
        time.sleep(0.1)


def _tagged(name: str, uids: set[int]) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            line = " ".join(process.cmdline())
            is_tagged = line.endswith(f"={name}") or line.startswith(f"postgres: {name}: ")
            if is_tagged and process.uids().real in uids:
                found.append(process)
    return found
