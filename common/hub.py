"""Wake-ups within and between processes. They carry a topic and no data: whoever wakes reads the database.

NOTIFY inside a write would make all commits queue behind one lock, so topics are sent afterwards, in batches.
"""

import asyncio
import logging
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import psycopg

CHANNEL = "signoff"
NOTIFY = f"SELECT pg_notify('{CHANNEL}', payload) FROM unnest(%s::text[]) AS payload"
TOPICS_PER_PAYLOAD = 150  # Postgres takes 8,000 bytes
BATCH_SECONDS = 0.02
RECONNECT_SECONDS = 0.5
# After a reconnection, so many topics are woken in each batch: all at once would hold up every request.
TOPICS_CAUGHT_UP = 50

logger = logging.getLogger(__name__)
Watcher = Callable[[], object]


def payloads(topics: Collection[str], sender: str) -> list[str]:
    listed = list(topics)
    starts = range(0, len(listed), TOPICS_PER_PAYLOAD)
    return [" ".join([sender, *listed[start : start + TOPICS_PER_PAYLOAD]]) for start in starts]


class Hub:
    """One per web process."""

    RECONNECTED = "reconnected"

    def __init__(self, database_url: str) -> None:
        self.listening = False
        self.stopping = False
        self._database_url = database_url
        self._name = secrets.token_hex(6)
        self._watchers: dict[str, set[Watcher]] = {}
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()

    @contextmanager
    def watching(self, topic: str, watcher: Watcher) -> Iterator[None]:
        watchers = self._watchers.setdefault(topic, set())
        watchers.add(watcher)
        try:
            yield
        finally:
            watchers.discard(watcher)
            if not watchers:
                del self._watchers[topic]

    def publish(self, topics: Collection[str]) -> None:
        if topics:
            self._wake(topics)
            self._unsent.update(topics)
            self._has_unsent.set()

    def begin_stopping(self) -> None:
        """Tells this process's own waits, and no other's."""
        self.stopping = True
        self._wake(self._watchers.keys() - {self.RECONNECTED})

    def _wake(self, topics: Collection[str]) -> None:
        for topic in topics:
            for watcher in tuple(self._watchers.get(topic, ())):  # one may stop watching
                watcher()

    async def serve(self) -> None:
        while True:
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._listen(tasks))
                    tasks.create_task(self._send())
            except* psycopg.OperationalError:
                if self.listening:
                    logger.warning("Lost the database connection for wake-ups; reconnecting.")
            self.listening = False
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen(self, tasks: asyncio.TaskGroup) -> None:
        async with await psycopg.AsyncConnection.connect(self._database_url, autocommit=True) as listener:
            await listener.execute(f"LISTEN {CHANNEL}")
            self.listening = True
            # NOTIFY is not replayed, so anything may have happened. The oldest watchers are the process's own
            # caches, which must not be trusted for another moment.
            watched = list(self._watchers)
            self._wake(watched[:TOPICS_CAUGHT_UP])
            tasks.create_task(self._wake_gradually(watched[TOPICS_CAUGHT_UP:]))
            async for notice in listener.notifies():
                sender, *topics = notice.payload.split()
                if sender != self._name:
                    self._wake(topics)

    async def _wake_gradually(self, topics: list[str]) -> None:
        for start in range(0, len(topics), TOPICS_CAUGHT_UP):
            await asyncio.sleep(BATCH_SECONDS)
            self._wake(topics[start : start + TOPICS_CAUGHT_UP])

    async def _send(self) -> None:
        async with await psycopg.AsyncConnection.connect(self._database_url, autocommit=True) as sender:
            await sender.execute("SET synchronous_commit = off")
            while True:
                await self._has_unsent.wait()
                self._has_unsent.clear()
                topics, self._unsent = self._unsent, set()
                await sender.execute(NOTIFY, [payloads(topics, self._name)])
                await asyncio.sleep(BATCH_SECONDS)
