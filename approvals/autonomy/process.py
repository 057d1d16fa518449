"""A backtest in a process of its own: it would hold the GIL for seconds, and a rule can loop for ever."""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Generator
from typing import Any

import django

SECONDS = 120
# For a single call that takes so long that the replay can't stop by itself.
GRACE_SECONDS = 30


def replay(workspace_id: int, source: str) -> Generator[Any, None, None]:
    """As `replaying.replay`, but with no result if the process dies. Closing it ends the process."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        try:
            with process.stdin:
                pickle.dump((workspace_id, source), process.stdin)
            while True:
                yield pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return
        finally:
            process.kill()


def _main() -> None:
    # Left to their default, these end the process even in the middle of a library's own code.
    for each in (signal.SIGPIPE, signal.SIGALRM, signal.SIGINT):
        signal.signal(each, signal.SIG_DFL)
    signal.alarm(SECONDS + GRACE_SECONDS)
    os.nice(5)
    django.setup()
    from approvals.autonomy import replaying

    gc.set_threshold(100_000)  # a replay makes many objects and next to no cycles
    workspace_id, source = pickle.load(sys.stdin.buffer)
    for news in replaying.replay(workspace_id, source, seconds=SECONDS):
        pickle.dump(news, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
