"""Open pages take turns at reading again, so that their cost is bounded however many there are."""

import asyncio
import time
from collections.abc import Callable

# So many reads are allowed without any wait, which covers a few reviewers.
BURST = 10
# Between further reads: when the API is at rest, and when it keeps the event loop busy or late.
GAP_AT_REST = 0.025
GAP_WHEN_BUSY = 0.4
VERY_LATE_SECONDS = 0.02
LOAD_WINDOW_SECONDS = 0.5

# Tells a page to read again, and returns how many parts it will read.
Page = Callable[[], int]


class Turns:
    """One per web process. Workspaces alternate, so a crowd in one holds up no other."""

    def __init__(self) -> None:
        # For each workspace, its waiting pages and the time by which each is ranked.
        self._waiting: dict[int, dict[Page, float]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._spare, self._counted_at = float(BURST), time.monotonic()
        self._load_sample = time.monotonic(), time.thread_time()
        self._busy = self._late = 0.0

    def ask(self, workspace_id: int, page: Page, *, yielding: float = 0) -> None:
        """Calls `page` at its turn. It lets those go first that ask within the next `yielding` seconds."""
        waiting, rank = self._waiting.setdefault(workspace_id, {}), time.monotonic() + yielding
        waiting[page] = min(rank, waiting.get(page, rank))
        if self._timer is None:
            self._give()

    def withdraw(self, workspace_id: int, page: Page) -> None:
        waiting = self._waiting.get(workspace_id, {})
        waiting.pop(page, None)
        if not waiting:
            self._waiting.pop(workspace_id, None)

    def _give(self) -> None:
        self._count_spare()
        while self._waiting and self._spare >= 1:
            workspace_id = next(iter(self._waiting))
            waiting = self._waiting.pop(workspace_id)
            page = min(waiting, key=waiting.__getitem__)
            del waiting[page]
            if waiting:
                self._waiting[workspace_id] = waiting
            self._spare -= page()
        if self._waiting:
            pause = (1 - self._spare) * self._gap
            self._timer = asyncio.get_running_loop().call_later(pause, self._resume, time.monotonic() + pause)

    def _resume(self, due: float) -> None:
        self._timer = None
        lateness = min(1, max(0, time.monotonic() - due) / VERY_LATE_SECONDS)
        self._late += (lateness - self._late) / 4
        self._give()

    @property
    def _gap(self) -> float:
        return GAP_AT_REST + max(self._busy, self._late) ** 2 * (GAP_WHEN_BUSY - GAP_AT_REST)

    def _count_spare(self) -> None:
        now, (sampled_at, used_then) = time.monotonic(), self._load_sample
        if now - sampled_at >= LOAD_WINDOW_SECONDS:
            # The API runs on this thread, and pages on others. Flat out, it waits half the time for Postgres.
            used = time.thread_time()
            self._busy = min(1, 2 * (used - used_then) / (now - sampled_at))
            self._load_sample = now, used
        self._spare = min(BURST, self._spare + (now - self._counted_at) / self._gap)
        self._counted_at = now
