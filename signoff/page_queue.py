"""The queue for the pages' few threads. A request gets one only when its whole body has arrived."""

from contextlib import ExitStack
from typing import Any

from agents.app import Receive, Scope, Send
from agents.shares import Damper
from common.bodies import MIB, SMALL_BODY, expected_length, read_body, whole_mib
from common.errors import Refusal
from common.lanes import Lane, Turn

MOST_WAITING = 1000
BODIES_MIB = 64


class PageQueue:
    def __init__(self, pages: Any, threads: int, session_cookie: str, largest_body: int) -> None:
        self._pages, self._largest_mib = pages, largest_body // MIB
        self._cookie = f"{session_cookie}=".encode()
        self._threads, self._damper = _lane(threads), Damper()
        # A program that keeps fetching a call's link has no session, and must leave threads for those who do.
        self._signed_out = _lane(threads // 2)
        self._bodies = {has_session: _lane(BODIES_MIB) for has_session in (True, False)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sent = dict(scope["headers"])
        has_session = self._cookie in sent.get(b"cookie", b"")
        with ExitStack() as turns:
            try:
                length = expected_length(sent, self._largest_mib)
                if length > SMALL_BODY:
                    await turns.enter_context(Turn(self._bodies[has_session], whole_mib(length))).take()
                body = await read_body(receive, length)
                if not has_session:
                    await turns.enter_context(Turn(self._signed_out)).take()
                await turns.enter_context(Turn(self._threads)).take()
            except Refusal as refusal:
                turns.close()
                await self._damper.hold()
                await _refuse(send, refusal)
                return
            unread = [{"type": "http.request", "body": body}]

            async def replay() -> dict[str, Any]:
                return unread.pop() if unread else await receive()

            await self._pages(scope, replay, send)


def _lane(width: int) -> Lane:
    return Lane(width, "requests for pages", most=MOST_WAITING, status=503)


async def _refuse(send: Send, refusal: Refusal) -> None:
    body = f"{refusal.detail} Nothing was changed.".encode()
    headers = [(b"content-type", b"text/plain; charset=utf-8"), (b"content-length", b"%d" % len(body))]
    headers.append((b"cache-control", b"no-store"))
    if refusal.retry_after:
        headers.append((b"retry-after", b"%d" % refusal.retry_after))
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
