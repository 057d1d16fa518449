"""A server at a URL. The SDK's transport would round numbers, so only its header rules are used."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..errors import SignoffError
from ..extras import needs_extra
from ..records import JsonObject
from . import wire
from .catalogue import Catalogue
from .upstream import ENDING_SECONDS, Listener

with needs_extra("mcp"):
    import httpx2
    from mcp.shared import inbound
    from mcp_types import PROTOCOL_VERSION_META_KEY

SESSION = "mcp-session-id"
VERSION = inbound.MCP_PROTOCOL_VERSION_HEADER
INITIALIZED = "notifications/initialized"
RECONNECTIONS = 3


@dataclass
class _Stream:
    """Where the answer to one request, or the server's own messages, have got to."""

    id: wire.Id | None = None
    opens_session: bool = False
    answered: bool = False
    last_event: str = ""
    pause: float = 1


def _stated_version(message: JsonObject) -> str | None:
    """From 2026-07-28 on, each request states its version, and there is no session."""
    version = wire.part(wire.part(message, "params"), "_meta").get(PROTOCOL_VERSION_META_KEY)
    return version if isinstance(version, str) else None


class HttpUpstream:
    def __init__(self, url: str, headers: dict[str, str], catalogue: Catalogue) -> None:
        self._url, self._catalogue = url, catalogue
        self._http = httpx2.AsyncClient(
            headers={"accept": "application/json, text/event-stream", "content-type": "application/json"},
            timeout=httpx2.Timeout(None, connect=10),
            # An approved call must not queue behind open streams until its client has given up.
            limits=httpx2.Limits(max_connections=None),
        )
        self._http.headers.update(headers)
        self._session: dict[str, str] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._sessionless: dict[wire.Id, asyncio.Task[None]] = {}
        self._handshake: asyncio.Task[None] | None = None
        self._expired = asyncio.Event()

    async def serve(self, listener: Listener, ready: Callable[[], object]) -> None:
        self._listener = listener
        ready()
        await self._expired.wait()
        raise SignoffError("The MCP server has ended the session. Connect again.")

    def send(self, line: bytes, message: JsonObject) -> None:
        method = message.get("method")
        if method == wire.CANCELLED and not self._session:
            # Without a session, hanging up is the way to cancel.
            id = wire.as_id(wire.part(message, "params").get("requestId"))
            if id is not None and (task := self._sessionless.get(id)):
                task.cancel()
                self._listener.lost(id, "The request was cancelled.")
            return
        task = self._start(self._post(line, message, self._handshake if method else None))
        if method in ("initialize", INITIALIZED):
            self._handshake = task
        elif method and "id" in message and not self._session:
            self._sessionless[message["id"]] = task
            task.add_done_callback(lambda _: self._sessionless.pop(message["id"], None))

    async def close(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=ENDING_SECONDS / 2)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if SESSION in self._session:
            with suppress(httpx2.HTTPError):
                await self._http.delete(self._url, headers=self._session, timeout=ENDING_SECONDS)
        await self._http.aclose()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _headers(self, message: JsonObject) -> dict[str, str]:
        if not (version := _stated_version(message)):
            return self._session
        method, params = message.get("method", ""), message["params"]
        headers = {VERSION: version, inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "taskId")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if method == wire.CALL:
            mirrored = inbound.x_mcp_header_map(self._catalogue.definition(params["name"]).get("schema"))
            headers |= inbound.mcp_param_headers(mirrored, params["arguments"])
        return headers

    async def _post(self, line: bytes, message: JsonObject, after: asyncio.Task[None] | None) -> None:
        """Never repeated, whatever goes wrong: the server may have acted on it."""
        if after and not after.done():
            await asyncio.wait([after])
        method = message.get("method")
        stream = _Stream(message.get("id") if method else None, method == "initialize")
        if stream.opens_session:
            self._session = {}
        try:
            headers = self._headers(message)
            async with self._http.stream("POST", self._url, content=line, headers=headers) as response:
                if stream.opens_session and SESSION in response.headers:
                    self._session[SESSION] = response.headers[SESSION]
                await self._read(response, stream)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.LocalProtocolError, UnicodeError) as error:
            self._fail(stream, f"Nothing could be sent to the MCP server ({type(error).__name__}).")
        except httpx2.HTTPError:
            pass
        if method == INITIALIZED and SESSION in self._session:
            self._start(self._follow(_Stream()))
        if stream.id is not None and stream.last_event:
            await self._follow(stream)
        if stream.id is not None and not stream.answered:
            self._listener.lost(stream.id, "The MCP server's answer did not arrive.")

    async def _follow(self, stream: _Stream) -> None:
        """Takes up a stream where it broke off, or the one for messages that belong to no request."""
        failures = 0
        while not stream.answered and failures < RECONNECTIONS:
            headers = self._session | ({"last-event-id": stream.last_event} if stream.last_event else {})
            failures += 1
            with suppress(httpx2.HTTPError):
                async with self._http.stream("GET", self._url, headers=headers) as response:
                    if response.is_client_error:
                        return
                    if _is_event_stream(response):
                        failures = 0
                        await self._read(response, stream)
            if not stream.answered:
                await asyncio.sleep(stream.pause)

    async def _read(self, response: httpx2.Response, stream: _Stream) -> None:
        if _is_event_stream(response):
            async for event in httpx2.EventSource(response, max_event_size=wire.LONGEST_LINE):
                stream.last_event = event.id or stream.last_event
                stream.pause = stream.pause if event.retry is None else event.retry / 1000
                if event.event == "message":
                    self._deliver(event.data.encode(), stream)
                if stream.answered:
                    return
            return
        body = await response.aread()
        if response.is_success:
            self._deliver(body, stream)
        elif stream.id is not None and wire.part(refusal := wire.from_server(body), "error").get("code"):
            self._deliver(wire.encode(refusal | {"id": stream.id}), stream)  # It may not have read the id.
        elif not response.is_server_error:
            code = wire.METHOD_NOT_FOUND if response.status_code == 404 else wire.INTERNAL_ERROR
            advice = " Give --url its final address." if response.is_redirect else ""
            self._fail(stream, f"The MCP server answered HTTP {response.status_code}.{advice}", code)
        if response.status_code == 404 and SESSION in response.request.headers:
            self._expired.set()

    def _fail(self, stream: _Stream, reason: str, code: int = wire.INTERNAL_ERROR) -> None:
        if stream.id is not None:
            self._deliver(wire.error(stream.id, code, reason), stream)

    def _deliver(self, data: bytes, stream: _Stream) -> None:
        if not (message := wire.from_server(data)):
            return
        if stream.id is not None and wire.answered(message) == wire.key(stream.id):
            stream.answered = True
            if stream.opens_session and (version := wire.part(message, "result").get("protocolVersion")):
                self._session[VERSION] = str(version)
        self._listener.from_server(wire.one_line(data), message)


def _is_event_stream(response: httpx2.Response) -> bool:
    kind: str = response.headers.get("content-type", "")
    return response.is_success and kind.lower().startswith("text/event-stream")
