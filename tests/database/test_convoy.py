"""Statements that share a transaction must still succeed or fail each by itself."""

import asyncio
import time

import psycopg
import pytest
import uvloop
from django.conf import settings
from harness.team import sql

from common.executors import AsyncExecutor
from common.hub import Hub
from common.steps import Query

ADD = """UPDATE convoy_test SET total = total + 100 / %(by)s WHERE id = %(id)s
RETURNING txid_current(), pg_backend_pid()"""


def adding(row, by):
    return (yield Query(ADD, {"id": row, "by": by}, brief=True))[0]


def ending(padding=""):
    yield Query(
        "SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5), %(a)s", {"a": padding}, brief=True
    )


@pytest.fixture
def with_executor(server):
    sql("CREATE TABLE convoy_test AS SELECT generate_series(0, 9) AS id, 0 AS total")

    async def main(test):
        db = AsyncExecutor(settings.DATABASE_URL, Hub(settings.DATABASE_URL), connections=2)
        async with asyncio.timeout(30), db.running():
            # Until its connection is up, each statement goes by itself.
            while len({row[0] for row in await asyncio.gather(*(db.run(adding(9, 1)) for _ in "abc"))}) == 3:
                await asyncio.sleep(0.01)
            return await test(db)

    yield lambda test: uvloop.run(main(test))  # as the web process does
    sql("DROP TABLE convoy_test")


def totals():
    return [total for (total,) in sql("SELECT total FROM convoy_test WHERE id < 5 ORDER BY id")]


def test_one_failure_costs_the_others_nothing_and_repeats_none(with_executor):
    async def test(db):
        actions = (db.run(adding(row, by)) for row, by in enumerate([1, 1, 0, object(), 1]))
        results = await asyncio.gather(*actions, return_exceptions=True)
        await db.run(adding(0, 1))
        return [type(result).__name__ for result in results]

    assert with_executor(test) == ["tuple", "tuple", "DivisionByZero", "ProgrammingError", "tuple"]
    assert totals() == [200, 100, 0, 0, 100]


def test_a_locked_row_holds_up_only_its_own_statement(with_executor):
    async def test(db):
        with psycopg.connect(settings.DATABASE_URL) as other:
            other.execute("SELECT FROM convoy_test WHERE id = 1 FOR UPDATE")
            tasks = [asyncio.ensure_future(db.run(adding(row, 1))) for row in range(5)]
            await asyncio.gather(tasks[0], *tasks[2:])
            assert not tasks[1].done()
        await tasks[1]

    with_executor(test)
    assert totals() == [100] * 5


def test_work_goes_on_after_the_connection_is_lost(with_executor):
    async def test(db):
        _, backend = await db.run(adding(0, 1))
        async with db.pool.connection() as other:
            await other.execute("SELECT pg_terminate_backend(%s, 5000)", [backend])
        await asyncio.sleep(0.05)
        await db.run(adding(1, 1))

    with_executor(test)
    assert totals() == [100, 100, 0, 0, 0]


def test_nobody_is_answered_from_a_transaction_whose_commit_fails(with_executor):
    clash = "EXCLUDE (total WITH =) WHERE (id IN (2, 3) AND total > 0)"
    sql(f"ALTER TABLE convoy_test ADD {clash} INITIALLY DEFERRED")

    async def test(db):
        results = await asyncio.gather(*(db.run(adding(row, 1)) for row in range(5)), return_exceptions=True)
        return [100 * isinstance(result, tuple) for result in results]

    assert with_executor(test) == totals()
    assert sorted(totals()) == [0, 100, 100, 100, 100]


def test_statements_under_way_when_the_connection_ends_are_neither_confirmed_nor_repeated(with_executor):
    async def test(db):
        actions = (adding(0, 1), adding(1, 1), ending(), adding(2, 1))
        results = await asyncio.gather(*map(db.run, actions), return_exceptions=True)
        return [isinstance(result, psycopg.OperationalError) for result in results]

    assert with_executor(test) == [False, True, True, True]
    assert totals() == [100, 0, 0, 0, 0]


def test_a_connection_that_is_reset_behind_its_last_words_is_replaced(with_executor):
    async def test(db):
        # Postgres resets the connection because it ends without having read the padding.
        first, *doomed = (
            asyncio.ensure_future(db.run(each)) for each in (adding(0, 1), ending(), ending("x" * 30_000))
        )
        await first
        time.sleep(0.3)  # so that the loop meets its last words and the reset together
        _, unanswered = await asyncio.wait(doomed, timeout=5)
        assert not unanswered and all(
            isinstance(each.exception(), psycopg.OperationalError) for each in doomed
        )
        await db.run(adding(1, 1))

    with_executor(test)
    assert totals() == [100, 100, 0, 0, 0]
