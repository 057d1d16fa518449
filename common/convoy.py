"""Brief statements that arrive while others are under way go to Postgres together, and share a commit.

That halves what a busy server spends on each. psycopg's own pipeline costs more Python than it saves, so this
uses its libpq layer.
"""

import asyncio
import re
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer

from common.steps import Query

MOST_TOGETHER = 32
MOST_PREPARED = 500
RECONNECT_SECONDS = 0.5
LOOK_SECONDS = 0.5
# All brief statements wait on this one connection, so a database that vanishes must be noticed soon.
SILENCE_MS = 15_000
# One statement that waits for a lock must not hold up the others, nor deadlock with the locks that they hold.
IMPATIENT = "SET lock_timeout = '20ms'"

Rows = list[tuple[Any, ...]]
_Rider = tuple[Query, "asyncio.Future[Rows | None]"]
_PLACE = re.compile(r"%\((\w+)\)s|%%")


@lru_cache(MOST_PREPARED)
def _numbered(sql: str) -> tuple[bytes, tuple[str, ...]]:
    names = tuple(dict.fromkeys(filter(None, _PLACE.findall(sql))))
    return _PLACE.sub(lambda place: f"${names.index(place[1]) + 1}" if place[1] else "%", sql).encode(), names


class Convoy:
    def __init__(self, database_url: str, settings: str) -> None:
        self._database_url, self._settings = database_url, f"{settings}; {IMPATIENT}"
        self._road: _Road | None = None

    async def rows(self, query: Query) -> Rows | None:
        """None if nothing came of it, so that it must be run by itself."""
        return await self._road.board(query) if self._road else None

    async def serve(self) -> None:
        while True:
            with suppress(psycopg.OperationalError):
                connection = await psycopg.AsyncConnection.connect(
                    self._database_url,
                    autocommit=True,
                    tcp_user_timeout=SILENCE_MS,
                    keepalives_idle=5,
                    keepalives_interval=5,
                )
                try:
                    await connection.execute(self._settings)
                    self._road = _Road(connection)
                    await self._road.until_lost()
                finally:
                    if self._road:
                        self._road.close()
                    self._road = None
                    await connection.close()
            await asyncio.sleep(RECONNECT_SECONDS)


class _Road:
    """One connection, with at most one transaction under way."""

    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self.lost = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._libpq, self._socket = connection.pgconn, connection.fileno()
        self._adapter = Transformer(connection)
        self._prepared: dict[tuple[str, tuple[int, ...] | None], bytes] = {}
        self._numbers = count()
        self._waiting: list[_Rider] = []
        self._under_way: list[_Rider] = []
        self._results: list[pq.abc.PGresult] = []
        self._libpq.enter_pipeline_mode()
        self._loop.add_reader(self._socket, self._guarded, self._receive)

    def board(self, query: Query) -> "asyncio.Future[Rows | None]":
        answer: asyncio.Future[Rows | None] = self._loop.create_future()
        self._waiting.append((query, answer))
        if self.lost.is_set():
            self.close()
        elif not self._under_way:
            self._guarded(self._depart)
        return answer

    async def until_lost(self) -> None:
        """After a reset uvloop calls a reader just once, which may find only Postgres's last words."""
        while not self.lost.is_set():
            self._guarded(self._receive)
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await self.lost.wait()

    def close(self) -> None:
        if not self.lost.is_set():
            self.lost.set()
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        for _, answer in self._under_way:  # they may or may not have committed
            if not answer.done():
                answer.set_exception(psycopg.OperationalError("The connection to the database was lost."))
        _turn_back(self._waiting)
        self._waiting, self._under_way = [], []

    def _guarded(self, work: Any) -> None:
        try:
            work()
        except psycopg.OperationalError:
            self.close()

    def _depart(self) -> None:
        riders, self._waiting = self._waiting[:MOST_TOGETHER], self._waiting[MOST_TOGETHER:]
        for rider in riders:
            try:
                self._send(rider[0])
            except Exception:  # by itself it fails again, where its caller sees why
                _turn_back([rider])
            else:
                self._under_way.append(rider)
        if self._under_way:
            self._libpq.pipeline_sync()
            self._flush()
        elif self._waiting:
            self._depart()

    def _send(self, query: Query) -> None:
        sql, names = _numbered(query.sql)
        adapter = self._adapter
        values = adapter.dump_sequence([query.params[name] for name in names], [PyFormat.AUTO] * len(names))
        if (name := self._prepared.get((query.sql, adapter.types))) is None:
            name = self._prepared[query.sql, adapter.types] = b"convoy%d" % next(self._numbers)
            self._libpq.send_prepare(name, sql, adapter.types)
        self._libpq.send_query_prepared(name, values, adapter.formats, pq.Format.BINARY)

    def _flush(self) -> None:
        if self._libpq.flush():
            self._loop.add_writer(self._socket, self._guarded, self._flush_again)

    def _flush_again(self) -> None:
        self._loop.remove_writer(self._socket)
        self._flush()

    def _receive(self) -> None:
        self._libpq.consume_input()
        while self._under_way and not self._libpq.is_busy():
            if (result := self._libpq.get_result()) is None:
                if self._libpq.status == pq.ConnStatus.BAD:
                    return self.close()
            elif result.status == pq.ExecStatus.PIPELINE_SYNC:
                return self._arrive()
            elif result.status != pq.ExecStatus.COMMAND_OK:  # that of preparing
                self._results.append(result)
        return None

    def _arrive(self) -> None:
        riders, results = self._under_way, self._results
        self._under_way, self._results = [], []
        if all(result.status == pq.ExecStatus.TUPLES_OK for result in results):
            for (_, answer), result in zip(riders, results, strict=True):
                if not answer.done():
                    self._adapter.set_pgresult(result)
                    answer.set_result(self._adapter.load_rows(0, result.ntuples, tuple))
            self._adapter.set_pgresult(None)
        else:  # all were rolled back, and we can't tell which were prepared
            _turn_back(riders)
            self._forget_prepared()
        if len(self._prepared) > MOST_PREPARED:
            self._forget_prepared()
        self._depart()

    def _forget_prepared(self) -> None:
        self._prepared.clear()
        self._libpq.send_query_params(b"DEALLOCATE ALL", None)


def _turn_back(riders: list[_Rider]) -> None:
    for _, answer in riders:
        if not answer.done():
            answer.set_result(None)
