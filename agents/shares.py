"""What one agent or person may use of this process at once, whatever the number of its tokens."""

import asyncio
import time

from common.executors import AsyncExecutor
from common.lanes import Lane

MOST_SMALL, MOST_LARGE, MOST_WAITS = 2_000, 500, 20_000
# A small call is analysed on the event loop, so a longer one counts as several.
BYTES_PER_TURN = 512
ALL_LARGE_MIB = 128
# Parsed, a body of this many values takes many times its size in memory, so such bodies go one at a time.
DENSE_COMMAS = 100_000
PROMPT_REFUSALS_A_SECOND = 200
HOLD_SECONDS = 0.5


class Share:
    def __init__(self, db: AsyncExecutor) -> None:
        self.db = db.for_one_caller()
        self.small = Lane(64, "requests of yours under way", most=MOST_SMALL)
        self.large = Lane(16, "large requests of yours under way", most=MOST_LARGE)  # in MiB
        self.waits = Lane(32, "waits of yours under way", most=MOST_WAITS)
        self.dense = Lane(1, "large requests of yours under way")


class Damper:
    """Holds back a flood of refusals. A caller that ignores them would otherwise fill the event loop."""

    def __init__(self) -> None:
        self._second = self._refusals = 0

    async def hold(self) -> None:
        second = int(time.monotonic())
        self._refusals = self._refusals + 1 if second == self._second else 1
        self._second = second
        if self._refusals > PROMPT_REFUSALS_A_SECOND:
            await asyncio.sleep(HOLD_SECONDS)
