"""The same HTTP for asyncio. A parked wait holds a socket and no thread."""

import asyncio
import ssl
import threading

import h11

from .config import Config
from .steps import Reply, Request, Sleep, Step
from .transport import MAX_IDLE_CONNECTIONS


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer
        self.http = h11.Connection(h11.CLIENT)

    async def exchange(self, request: Request, headers: dict[str, str]) -> Reply:
        fields = [*headers.items(), ("Content-Length", str(len(request.body)))]
        head = h11.Request(method=request.method, target=request.path, headers=fields)
        events = (head, h11.Data(request.body), h11.EndOfMessage())
        self.writer.write(b"".join(self.http.send(event) or b"" for event in events))
        status, received, chunks = 0, {}, []
        while not isinstance(event := self.http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self.http.receive_data(await self.reader.read(1 << 16))
            elif isinstance(event, h11.Response):
                status = event.status_code
                received = {name.decode(): value.decode("latin-1") for name, value in event.headers}
            elif isinstance(event, h11.Data):
                chunks.append(event.data)
            elif not isinstance(event, h11.InformationalResponse):
                raise ConnectionError("the connection closed before the reply")
        return Reply(status, received, b"".join(chunks))


class AsyncTransport:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._tls = ssl.create_default_context() if config.tls else None
        self._thread = threading.local()

    async def do(self, step: Step) -> Reply | None:
        if isinstance(step, Sleep):
            await asyncio.sleep(step.seconds)
            return None
        idle = self._idle()
        connection = idle.pop() if idle else None
        try:
            async with asyncio.timeout(step.timeout):
                connection = connection or _Connection(
                    *await asyncio.open_connection(self._config.host, self._config.port, ssl=self._tls)
                )
                reply = await connection.exchange(step, self._config.headers)
        except BaseException as error:
            if connection:
                connection.writer.transport.abort()
            self.close()  # If the server went away, the other connections are dead too.
            if isinstance(error, h11.RemoteProtocolError):
                raise ConnectionError("broken reply") from error
            raise
        if connection.http.their_state is h11.DONE and len(idle) < MAX_IDLE_CONNECTIONS:
            connection.http.start_next_cycle()
            idle.append(connection)
        else:
            connection.writer.close()
        return reply

    def _idle(self) -> list[_Connection]:
        # A connection belongs to the event loop that opened it, and one client may outlive several loops.
        loop = asyncio.get_running_loop()
        if getattr(self._thread, "loop", None) is not loop:
            self._thread.loop, self._thread.idle = loop, []
        idle: list[_Connection] = self._thread.idle
        return idle

    def close(self) -> None:
        idle = self._idle()
        while idle:
            idle.pop().writer.transport.abort()
