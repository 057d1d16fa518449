"""Turns at something scarce: first come, first served, with a bound on how many wait and for how long.

Unlike asyncio's semaphore, a turn has a weight, and one that is free at once needs no timer.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from common.errors import NotNow

# Shorter than a client waits for its reply.
PATIENCE_SECONDS = 20


class Overloaded(NotNow):
    """429 if the caller has used up its own share, and 503 if all callers together are too many."""

    def __init__(self, status: int, crowd: str) -> None:
        super().__init__(status, "overloaded", f"There are too many {crowd}. Try again in a moment.", 1)


class Lane:
    def __init__(self, width: int, crowd: str, *, most: int = 100_000, status: int = 429) -> None:
        """`most` counts all who have joined: those who have their turn, wait for it or have stepped aside."""
        self.width, self._free, self._places = width, width, most
        self._crowd, self._status = crowd, status
        self._queue: OrderedDict[asyncio.Future[None], Turn] = OrderedDict()

    def _call_next(self) -> None:
        while self._queue:
            called, turn = next(iter(self._queue.items()))
            if turn.weight > self._free:
                return
            del self._queue[called]
            if not called.done():
                self._free -= turn.weight
                turn.held = True
                called.set_result(None)


class Turn:
    """`with Turn(lane) as turn:` joins the lane, `await turn.take()` waits, and leaving gives all back."""

    __slots__ = ("held", "lane", "weight")

    def __init__(self, lane: Lane, weight: int = 1) -> None:
        self.lane, self.weight, self.held = lane, weight, False

    def __enter__(self) -> "Turn":
        lane = self.lane
        if not lane._places:
            raise Overloaded(lane._status, lane._crowd)
        lane._places -= 1
        return self

    def __exit__(self, *error: object) -> None:
        self.lane._places += 1
        self.step_aside()

    async def take(self) -> None:
        lane = self.lane
        if self.weight <= lane._free and not lane._queue:
            lane._free -= self.weight
            self.held = True
            return
        loop = asyncio.get_running_loop()
        called = loop.create_future()
        lane._queue[called] = self
        timer = loop.call_later(PATIENCE_SECONDS, self._give_up, called)
        try:
            await called
        finally:
            timer.cancel()
            if lane._queue.pop(called, None):
                lane._call_next()

    def _give_up(self, called: "asyncio.Future[None]") -> None:
        if not called.done():
            called.set_exception(Overloaded(self.lane._status, self.lane._crowd))

    def step_aside(self) -> None:
        if self.held:
            self.held = False
            self.lane._free += self.weight
            if self.lane._queue:
                self.lane._call_next()


class Pace:
    """After one caller's work has held the event loop for long, the others get it for twice as long."""

    LONG_SECONDS = 0.004
    SUSPECTED_STEPS = 200

    def __init__(self) -> None:
        self.resting_until, self._suspicion = 0.0, 0

    async def rest(self) -> None:
        while (left := self.resting_until - time.monotonic()) > 0:
            await asyncio.sleep(max(left, 0.001))
        self.resting_until = 0

    def timed(self, work: Callable[..., Any], *args: Any) -> Any:
        # Only the thread's own clock tells work from waiting for a core, but it is dear to read. So it is
        # used for a while after something seemed slow by the cheap one.
        suspected = self._suspicion > 0
        clock = time.thread_time if suspected else time.monotonic
        started = clock()
        try:
            return work(*args)
        finally:
            if (spent := clock() - started) > self.LONG_SECONDS:
                self._suspicion = self.SUSPECTED_STEPS
                if suspected:
                    self.resting_until = max(self.resting_until, time.monotonic()) + 2 * spent
            elif suspected:
                self._suspicion -= 1
