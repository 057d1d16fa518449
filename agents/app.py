"""The API as a bare ASGI app. Django's handler costs more than a whole submit, and a thread for each wait."""

import asyncio
import logging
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
from agents.routing import PREFIX, Exchange, HungUp, Stopping, WrongMethod, resolve
from agents.tokens import Tokens
from audit.actors import Actor
from common import exactjson
from common.errors import NotNow, Refusal, validated
from common.executors import AsyncExecutor
from common.hub import Hub

HEALTH_PATH = "/healthz"
LIVENESS_PATH = "/livez"
HEALTH_SECONDS = 2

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
                status, reply = 200, await self._health()
            elif scope["path"] == LIVENESS_PATH:
                status, reply = 200, {"status": "alive"}
            elif scope["path"] == f"{PREFIX}openapi.json":
                status, reply = 200, description()
            else:
                endpoint, row_id = resolve(scope["method"], scope["path"])
                sent = dict(scope["headers"])
                authenticate = partial(self._tokens.holder, sent.get(b"authorization", b"").decode("latin-1"))
                actor = await authenticate()
                body = await _read_body(receive, int(sent.get(b"content-length", 0)), endpoint.largest_mib)
                data = _query(scope) if scope["method"] == "GET" else exactjson.parse(body or b"{}")
                exchange = Exchange(actor, row_id, self._db, receive, authenticate)
                reply = await endpoint.handler(exchange, validated(endpoint.request, data, tag=endpoint.tag))
                status = exchange.status
            headers = _JSON
        except Exception as error:
            refusal = _as_refusal(error)
            status, reply = refusal.status, problem(actor, refusal)
            headers = _PROBLEM + _advice(refusal)
        body = exactjson.encode(reply)
        headers = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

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


async def _read_body(receive: Receive, declared_length: int, largest_mib: int) -> bytes:
    largest = largest_mib * 1024 * 1024
    chunks, length, more = [], 0, declared_length <= largest
    while more and length <= largest:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HungUp
        chunks.append(message.get("body", b""))
        length += len(chunks[-1])
        more = message.get("more_body", False)
    if max(length, declared_length) > largest:
        raise Refusal(413, "too_large", f"The request is larger than the limit of {largest_mib} MiB.")
    return b"".join(chunks)


def _query(scope: Scope) -> dict[str, str]:
    return {
        name: ",".join(values) for name, values in parse_qs(scope["query_string"].decode("latin-1")).items()
    }
