"""Each process says in the database that it runs, and whether it does its job, by Postgres's clock."""

import os
import signal
import socket
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn

from django.db import Error, connection

from common.executors import query

BEAT_SECONDS, FIRST_BEATS_SECONDS = 10, 0.5
SILENT_SECONDS = 30
STUCK_SECONDS = 45
LEAVING_SECONDS = 1

_BEAT = """WITH forgotten AS (
  DELETE FROM signoff_heartbeat WHERE id IN (SELECT id FROM signoff_heartbeat
    WHERE seen_at < now() - interval '15 min' AND id <> %(id)s FOR UPDATE SKIP LOCKED))
INSERT INTO signoff_heartbeat AS last
VALUES (%(id)s, %(kind)s, %(host)s, %(pid)s, now(), CASE WHEN %(worked)s THEN now() END, %(failing)s::text[])
ON CONFLICT (id) DO UPDATE
SET seen_at = now(), worked_at = coalesce(excluded.worked_at, last.worked_at), failing = excluded.failing"""

_ALL = """SELECT kind, host, pid, greatest(extract(epoch FROM now() - seen_at), 0)::float,
  extract(epoch FROM now() - worked_at)::float, failing
FROM signoff_heartbeat ORDER BY kind, host, pid"""


class Process(NamedTuple):
    kind: str
    host: str
    pid: int
    seconds_since_beat: float
    seconds_since_work: float | None
    failing: list[str]

    @property
    def is_running(self) -> bool:
        return self.seconds_since_beat < SILENT_SECONDS

    @property
    def is_working(self) -> bool:
        since = self.seconds_since_work
        return self.is_running and since is not None and since < STUCK_SECONDS


def processes() -> list[Process]:
    return [Process(*row) for row in query(_ALL)]


class Heartbeat:
    """A process shows that it works by setting `worked`, or through `is_working`, which each beat asks."""

    def __init__(
        self,
        kind: str,
        is_working: Callable[[], bool] = lambda: False,
        after_beat: Callable[[], None] = lambda: None,
    ) -> None:
        self.worked = False
        # Our own names for what keeps failing, never an error's text: every workspace's admins see them.
        self.failing: tuple[str, ...] = ()
        self._is_working, self._after_beat = is_working, after_beat
        self._who = {"id": uuid.uuid4(), "kind": kind, "host": socket.gethostname(), "pid": os.getpid()}
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def leave(self) -> None:
        """So that a process which was stopped on purpose is not shown as lost."""
        self._leaving.set()
        if self._thread.is_alive():
            self._thread.join(LEAVING_SECONDS)

    def leave_and_exit(self, *_: object) -> NoReturn:
        self.leave()
        os._exit(0)

    def start_until_sigterm(self) -> None:
        """For a process whose every step is a transaction, so that it may end at any moment."""
        self.start()
        signal.signal(signal.SIGTERM, self.leave_and_exit)

    def _keep_beating(self) -> None:
        pause = FIRST_BEATS_SECONDS
        while not self._leaving.is_set():
            worked, self.worked = self.worked or self._is_working(), False
            try:
                query(_BEAT, worked=worked, failing=list(self.failing), **self._who)
                pause = BEAT_SECONDS if worked else min(pause * 1.2, BEAT_SECONDS)
                self._after_beat()
            except Error:  # the process's own work reports a database that is away
                self.worked |= worked
                pause = FIRST_BEATS_SECONDS
            finally:
                connection.close()
            self._leaving.wait(pause)
        with suppress(Error):
            query("DELETE FROM signoff_heartbeat WHERE id = %(id)s", id=self._who["id"])
        connection.close()
