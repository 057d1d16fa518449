"""A few processes for pure work that may be slow. Threads would not do: the parsers hold the GIL.

Each of the pool's threads starts one process when it first needs it, and hands it one job at a time.
"""

import fcntl
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

PROCESSES = 3

logger = logging.getLogger(__name__)
_threads = ThreadPoolExecutor(PROCESSES, "offload")
_own = threading.local()


def attempt(function: Callable[..., Any], args: tuple[Any, ...]) -> tuple[Any, str]:
    """The result, or None and where it failed. The error's message is left out: it may quote a secret."""
    try:
        return function(*args), ""
    except Exception as error:
        return None, f"{type(error).__name__} in\n{''.join(traceback.format_tb(error.__traceback__, -8))}"


def inline(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return _reported(function, *attempt(function, args))


def in_a_process(function: Callable[..., Any], args: tuple[Any, ...], seconds: float) -> Future[Any]:
    return _threads.submit(_hand_over, function, args, seconds)


def _reported(function: Callable[..., Any], result: Any, failure: str) -> Any:
    if failure:
        logger.warning("Gave up on %s: %s", function.__name__, failure)
    return result


def _hand_over(function: Callable[..., Any], args: tuple[Any, ...], seconds: float) -> Any:
    worker: _Worker | None = getattr(_own, "worker", None)
    try:
        if worker is None or worker.process.poll() is not None:
            worker = _own.worker = _Worker()
        worker.jobs.send((function, args, seconds))
        return _reported(function, *worker.jobs.recv())
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        _own.worker = None
        if worker is None:
            return _reported(function, None, f"no process could be started ({error})")
        worker.process.kill()
        timed_out = worker.process.wait() == -signal.SIGALRM
        return _reported(function, None, f"it took over {seconds:g} s" if timed_out else "its process died")


class _Worker:
    def __init__(self) -> None:
        self.jobs, their_jobs = Pipe()
        # Nothing is ever sent on this one. It closes when this process ends, however it ends.
        their_lifeline, self._lifeline = Pipe(duplex=False)
        with their_jobs, their_lifeline:
            descriptors = [their_jobs.fileno(), their_lifeline.fileno()]
            command = [sys.executable, "-P", "-m", __name__, *map(str, descriptors)]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors)


def _serve(jobs: Connection, lifeline: int) -> None:
    # Left to their default, these signals end the process even in the middle of a library's C code.
    for each in (signal.SIGALRM, signal.SIGIO, signal.SIGINT):
        signal.signal(each, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    with suppress(EOFError, OSError):
        while True:
            function, args, seconds = jobs.recv()
            signal.setitimer(signal.ITIMER_REAL, seconds)
            answer = attempt(function, args)
            signal.setitimer(signal.ITIMER_REAL, 0)
            jobs.send(answer)
            del args, answer  # they may be megabytes


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
