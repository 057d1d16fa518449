"""Two thin ways to run an action: on Django's connection, or on the web process's async pool."""

import asyncio
import copy
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from django.db import connection, transaction
from psycopg import AsyncConnection, AsyncCursor
from psycopg_pool import AsyncConnectionPool

from common import offload
from common.convoy import Convoy
from common.hub import NOTIFY, Hub, payloads
from common.lanes import Lane, Pace, Turn
from common.steps import Action, Atomic, Compute, Query

T = TypeVar("T")
# A plan made while a table was small is kept until its next ANALYZE, however fast the table grows.
PREFER_INDEXES = "SET enable_seqscan = off; SET jit = off"
LONGEST_SHARED = 32 * 1024
CONNECTIONS_EACH = 3


def _next_step(action: Action[Any], answer: Any) -> Any:
    """What went wrong in a transaction is raised in the action that asked for it."""
    return action.throw(answer) if isinstance(answer, Exception) else action.send(answer)


def run(action: Action[T]) -> T:
    answer: Any = None
    while True:
        try:
            step = _next_step(action, answer)
        except StopIteration as done:
            result: T = done.value
            return result
        if isinstance(step, Query):
            answer = query(step.sql, **step.params)
        elif isinstance(step, Atomic):
            try:
                with transaction.atomic():
                    answer = run(step.action)
            except Exception as error:
                answer = error
        elif isinstance(step, Compute):
            if not connection.in_atomic_block:
                connection.close()  # back to the pool
            answer = offload.in_a_process(*step).result()
        else:
            transaction.on_commit(partial(announce, *step.topics), robust=True)
            answer = None


def query(sql: str, /, **params: Any) -> list[Any]:
    """One statement on Django's connection, for code that only ever runs there."""
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description else []


def announce(*topics: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(NOTIFY, [payloads(topics, sender="-")])


async def _prefer_indexes(pooled: AsyncConnection[Any]) -> None:
    await pooled.execute(PREFER_INDEXES, prepare=False)


def _may_share(query: Query) -> bool:
    texts = (value for value in query.params.values() if type(value) is str)
    return query.brief and sum(map(len, texts)) <= LONGEST_SHARED


class _Borrowing:
    """A pooled connection, taken only once it is needed."""

    def __init__(self, pool: AsyncConnectionPool[AsyncConnection[Any]], lane: Lane) -> None:
        self._pool, self._turn = pool, Turn(lane)
        self._cursor: AsyncCursor[Any] | None = None

    async def cursor(self) -> AsyncCursor[Any]:
        if self._cursor is None:
            if not self._turn.held:
                await self._turn.take()
            self._cursor = (await self._pool.getconn()).cursor(binary=True)
        return self._cursor

    async def give_back(self) -> None:
        cursor, self._cursor = self._cursor, None
        try:
            if cursor is not None:
                await self._pool.putconn(cursor.connection)
        finally:
            self._turn.step_aside()


class AsyncExecutor:
    def __init__(self, database_url: str, hub: Hub, connections: int = 8) -> None:
        self.hub = hub
        self._convoy = Convoy(database_url, PREFER_INDEXES)
        self.pool: AsyncConnectionPool[AsyncConnection[Any]] = AsyncConnectionPool(
            database_url,
            min_size=connections,
            kwargs={"autocommit": True, "prepare_threshold": 0},
            configure=_prefer_indexes,
            timeout=20,
            open=False,
        )
        self._connections = Lane(connections, "requests for the database", status=503)
        self._processes = Lane(offload.PROCESSES, "calls to analyse", status=503)
        self.pace = Pace()

    def for_one_caller(self) -> "AsyncExecutor":
        """The same executor, but it always leaves connections and a process for the other callers."""
        narrowed = copy.copy(self)
        narrowed._connections = Lane(CONNECTIONS_EACH, "requests of yours for the database")
        narrowed._processes = Lane(self._processes.width - 1, "calls of yours to analyse")
        narrowed.pace = Pace()
        return narrowed

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.pool, asyncio.TaskGroup() as tasks:
            # After a restart of Postgres every pooled connection is dead; find out before a request does.
            with self.hub.watching(Hub.RECONNECTED, lambda: tasks.create_task(self.pool.check())):
                serving = [tasks.create_task(each.serve()) for each in (self.hub, self._convoy)]
                yield
                for task in serving:
                    task.cancel()

    async def run(self, action: Action[T]) -> T:
        topics: list[str] = []
        borrowing = _Borrowing(self.pool, self._connections)
        try:
            return await self._drive(action, borrowing, topics)
        finally:
            self.hub.publish(topics)
            await borrowing.give_back()

    async def _drive(
        self, action: Action[T], borrowing: _Borrowing, topics: list[str], *, in_transaction: bool = False
    ) -> T:
        answer: Any = None
        while True:
            if self.pace.resting_until and not in_transaction:
                await borrowing.give_back()
                await self.pace.rest()
            try:
                step = self.pace.timed(_next_step, action, answer)
            except StopIteration as done:
                result: T = done.value
                return result
            if isinstance(step, Query):
                answer = await self._convoy.rows(step) if not in_transaction and _may_share(step) else None
                if answer is None:
                    cursor = await borrowing.cursor()
                    await cursor.execute(step.sql, step.params)
                    answer = await cursor.fetchall()
            elif isinstance(step, Atomic):
                try:
                    async with (await borrowing.cursor()).connection.transaction():
                        answer = await self._drive(step.action, borrowing, topics, in_transaction=True)
                except Exception as error:
                    answer = error
            elif isinstance(step, Compute):
                if not in_transaction:
                    await borrowing.give_back()
                with Turn(self._processes) as turn:
                    await turn.take()
                    answer = await asyncio.wrap_future(offload.in_a_process(*step))
            else:
                topics.extend(step.topics)
                answer = None
