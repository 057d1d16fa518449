"""The API as a bare ASGI app. Django's handler costs more than a whole submit, and a thread for each wait."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import parse_qs

import psycopg

from accounts.access import ACCESS_CHANGED
from agents import brakes, calls, checkpoints, grants, history, incidents, runs, sessions, tools  # noqa: F401 (they register their endpoints)
from agents.openapi import description
from agents.replies import problem
from agents.routing import PREFIX, Endpoint, Exchange, Stopping, WrongMethod, resolve
from agents.shares import ALL_LARGE_MIB, BYTES_PER_TURN, DENSE_COMMAS, Damper, Share
from agents.tokens import Tokens
from audit.actors import Actor
from common import exactjson
from common.bodies import SMALL_BODY, expected_length, read_body, whole_mib
from common.errors import NotNow, Refusal, validated
from common.executors import AsyncExecutor
from common.hub import Hub
from common.lanes import Lane, Turn

HEALTH_PATH = "/healthz"
LIVENESS_PATH = "/livez"
HEALTH_SECONDS = 2
LARGE_REPLY = 256 * 1024

logger = logging.getLogger(__name__)
Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]

_ALWAYS: Headers = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_JSON: Headers = [(b"content-type", b"application/json"), *_ALWAYS]
_PROBLEM: Headers = [(b"content-type", b"application/problem+json"), *_ALWAYS]
UNAVAILABLE = "The database can't be reached just now. Try again: every request is safe to repeat."


class Api:
    def __init__(self, database_url: str, hub: Hub) -> None:
        self._db = AsyncExecutor(database_url, hub)
        self._tokens = Tokens(self._db)
        self._shares: defaultdict[tuple[str, int | None], Share] = defaultdict(partial(Share, self._db))
        self._all_large = Lane(ALL_LARGE_MIB, "large requests under way", status=503)
        self._damper = Damper()
        self._probe: asyncio.Task[bool] | None = None

    @staticmethod
    def serves(path: str) -> bool:
        return path.startswith("/api/") or path in (HEALTH_PATH, LIVENESS_PATH)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._db.running():
            with self._db.hub.watching(ACCESS_CHANGED, self._tokens.forget_all):
                yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        actor: Actor | None = None
        try:
            if scope["path"] == HEALTH_PATH:
                return await _reply(send, 200, await self._health())
            if scope["path"] == LIVENESS_PATH:
                return await _reply(send, 200, {"status": "alive"})
            if scope["path"] == f"{PREFIX}openapi.json":
                return await _reply(send, 200, description())
            endpoint, row_id = resolve(scope["method"], scope["path"])
            sent = dict(scope["headers"])
            authenticate = partial(self._tokens.holder, sent.get(b"authorization", b"").decode("latin-1"))
            actor = await authenticate()
            share = self._shares[actor.kind, actor.id]
            length = expected_length(sent, endpoint.largest_mib)
            del sent  # ten thousand waits may hold this frame
            turn = Turn(share.waits if endpoint.may_wait else share.small)
            exchange = Exchange(actor, row_id, share.db, receive, authenticate, turn)
            if length <= SMALL_BODY:
                body = await read_body(receive, length)  # first, so that one that trickles in holds no turn
                turn.weight += length // BYTES_PER_TURN
                data = exactjson.parse(body) if body else {}
            else:
                mib = whole_mib(length)
                own, overall = Turn(share.large, mib), Turn(self._all_large, mib)
                with own, overall, Turn(share.dense) as alone:
                    await own.take()
                    await overall.take()
                    body = await read_body(receive, length) or b"{}"
                    if body.count(b",") > DENSE_COMMAS:
                        await alone.take()
                    await share.db.pace.rest()
                    data = share.db.pace.timed(exactjson.parse, body)
                    del body
                    if not endpoint.may_wait:
                        return await _handle(endpoint, exchange, scope, data, send)
            with turn:
                await turn.take()
                await _handle(endpoint, exchange, scope, data, send)
        except Exception as error:
            refusal = _as_refusal(error)
            if actor is None or refusal.retry_after:
                await self._damper.hold()
            await _reply(send, refusal.status, problem(actor, refusal), _PROBLEM + _advice(refusal))

    async def _health(self) -> Any:
        # Shared and never cancelled: cancelling a query would itself wait for a database that hangs.
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._database_answers())
        answers = await asyncio.wait_for(asyncio.shield(self._probe), HEALTH_SECONDS)
        if self._db.hub.stopping:
            raise Stopping
        if not (answers and self._db.hub.listening):
            raise NotNow(503, "unavailable", UNAVAILABLE, 1)
        return {"status": "ready"}

    async def _database_answers(self) -> bool:
        try:
            async with self._db.pool.connection(HEALTH_SECONDS) as connection:
                await connection.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True


async def _handle(endpoint: Endpoint, exchange: Exchange, scope: Scope, data: Any, send: Send) -> None:
    # Its body, or its turn, may have been long in coming.
    exchange.actor = await exchange.authenticate_again()
    request = validated(
        endpoint.request, _query(scope) if scope["method"] == "GET" else data, tag=endpoint.tag
    )
    reply = await endpoint.handler(exchange, request)
    await _reply(send, exchange.status, reply)


async def _reply(send: Send, status: int, reply: Any, headers: Headers = _JSON) -> None:
    body = exactjson.encode(reply)
    headers = [*headers, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    if len(body) > LARGE_REPLY:
        # The next send waits for this one to be read. So replies that nobody reads keep their turns, and
        # can't pile up in memory.
        await send({"type": "http.response.body", "body": body, "more_body": True})
        body = b""
    await send({"type": "http.response.body", "body": body})


def _advice(refusal: Refusal) -> Headers:
    if isinstance(refusal, WrongMethod):
        return [(b"allow", refusal.allowed.encode())]
    if refusal.retry_after:
        return [(b"retry-after", b"%d" % refusal.retry_after)]
    return [(b"www-authenticate", b"Bearer")] if refusal.status == 401 else []


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, psycopg.OperationalError | asyncio.TimeoutError):
        return NotNow(503, "unavailable", UNAVAILABLE, 1)
    logger.error("An API request failed.", exc_info=error)
    return Refusal(500, "internal", "Signoff failed. The server's log has the cause.")


def _query(scope: Scope) -> dict[str, str]:
    return {
        name: ",".join(values) for name, values in parse_qs(scope["query_string"].decode("latin-1")).items()
    }
