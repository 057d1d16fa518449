"""Two thin ways to run an action: on Django's connection, or on the web process's async pool."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from django.db import connection, transaction
from psycopg import AsyncConnection, AsyncCursor
from psycopg_pool import AsyncConnectionPool

from common.hub import NOTIFY, Hub, payloads
from common.steps import Action, Atomic, Query

T = TypeVar("T")


def run(action: Action[T]) -> T:
    answer: Any = None
    while True:
        try:
            step = action.send(answer)
        except StopIteration as done:
            result: T = done.value
            return result
        if isinstance(step, Query):
            with connection.cursor() as cursor:
                cursor.execute(step.sql, step.params)
                answer = cursor.fetchall()
        elif isinstance(step, Atomic):
            with transaction.atomic():
                answer = run(step.action)
        else:
            transaction.on_commit(partial(announce, *step.topics), robust=True)
            answer = None


def announce(*topics: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(NOTIFY, [payloads(topics, sender="-")])


class AsyncExecutor:
    def __init__(self, database_url: str, hub: Hub, connections: int = 8) -> None:
        self.hub = hub
        self.pool: AsyncConnectionPool[AsyncConnection[Any]] = AsyncConnectionPool(
            database_url,
            min_size=connections,
            kwargs={"autocommit": True, "prepare_threshold": 0},
            timeout=20,
            open=False,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.pool, asyncio.TaskGroup() as tasks:
            # After a restart of Postgres every pooled connection is dead; find out before a request does.
            with self.hub.watching(Hub.RECONNECTED, lambda: tasks.create_task(self.pool.check())):
                serving = tasks.create_task(self.hub.serve())
                yield
                serving.cancel()

    async def run(self, action: Action[T]) -> T:
        topics: list[str] = []
        pooled = await self.pool.getconn()
        try:
            return await self._drive(action, pooled.cursor(binary=True), topics)
        finally:
            self.hub.publish(topics)
            await self.pool.putconn(pooled)

    async def _drive(self, action: Action[T], cursor: AsyncCursor[Any], topics: list[str]) -> T:
        answer: Any = None
        while True:
            try:
                step = action.send(answer)
            except StopIteration as done:
                result: T = done.value
                return result
            if isinstance(step, Query):
                await cursor.execute(step.sql, step.params)
                answer = await cursor.fetchall()
            elif isinstance(step, Atomic):
                async with cursor.connection.transaction():
                    answer = await self._drive(step.action, cursor, topics)
            else:
                topics.extend(step.topics)
                answer = None
