"""A long job in a process of its own. In the web process, it would hold the GIL against every request."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import django


@contextmanager
def started(module: str, *job: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs the module, which calls `take_job` and answers on standard output. Leaving ends the process."""
    command = [sys.executable, "-P", "-m", module]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        try:
            # If it has died already, its reader finds that out as for a later death.
            with suppress(BrokenPipeError), process.stdin:
                pickle.dump(job, process.stdin)
            yield process
        finally:
            process.kill()


def take_job(niceness: int) -> Any:
    # Left to their default, these end the process even in the middle of a library's own code.
    for each in (signal.SIGPIPE, signal.SIGALRM, signal.SIGINT):
        signal.signal(each, signal.SIG_DFL)
    os.nice(niceness)
    django.setup()
    return pickle.load(sys.stdin.buffer)
