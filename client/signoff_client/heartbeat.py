"""Keeps a claim or a lease alive."""

import threading
from collections.abc import Callable

from .errors import ApiError, Unreachable


class Heartbeat:
    """Beats from a thread, so that a tool which blocks the event loop doesn't look dead."""

    def __init__(
        self,
        beat: Callable[[], object],
        seconds: float,
        on_refusal: Callable[[ApiError], object] | None = None,
    ) -> None:
        self._stopped = threading.Event()
        threading.Thread(
            target=self._run, args=(beat, seconds, on_refusal), name="signoff-heartbeat", daemon=True
        ).start()

    def _run(
        self, beat: Callable[[], object], seconds: float, on_refusal: Callable[[ApiError], object] | None
    ) -> None:
        pause = seconds
        while not self._stopped.wait(pause):
            try:
                beat()
                pause = seconds
            except Unreachable:
                pause = min(seconds, 1)
            except ApiError as error:
                if on_refusal and not self._stopped.is_set():
                    on_refusal(error)
                return

    def stop(self) -> None:
        self._stopped.set()
