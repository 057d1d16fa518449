"""A backtest in a process of its own: it would hold the GIL for seconds, and a rule can loop for ever."""

import gc
import pickle
import signal
import sys
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from common import apart

SECONDS = 120
# For a single call that takes so long that the replay can't stop by itself.
GRACE_SECONDS = 30


def replay(workspace_id: int, source: str) -> Generator[Any, None, None]:
    """As `replaying.replay`, but with no result if the process dies. Closing it ends the process."""
    with apart.started(__name__, workspace_id, source) as process, suppress(EOFError, pickle.UnpicklingError):
        assert process.stdout
        while True:
            yield pickle.load(process.stdout)


def _main() -> None:
    workspace_id, source = apart.take_job(niceness=5)
    signal.alarm(SECONDS + GRACE_SECONDS)
    from approvals.autonomy import replaying

    gc.set_threshold(100_000)  # a replay makes many objects and next to no cycles
    for news in replaying.replay(workspace_id, source, seconds=SECONDS):
        pickle.dump(news, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
