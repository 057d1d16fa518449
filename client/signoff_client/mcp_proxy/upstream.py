"""The server behind the proxy, and its stdio form."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Protocol

from ..errors import ConfigError, SignoffError
from ..records import JsonObject
from . import wire

# Clients commonly give the proxy itself two seconds to end.
ENDING_SECONDS = 0.8
# Leads the server's process group, and ends it when our pipe closes. That works even if we are killed, and
# reaches what a launcher such as npx has started.
_WATCHER = ("/bin/sh", "-c", "trap '' TERM; read line; kill -s KILL 0")


class Listener(Protocol):
    def from_server(self, line: bytes, message: JsonObject) -> None: ...

    def lost(self, id: wire.Id, reason: str) -> None:
        """No answer will come, though the server may have acted."""


class Upstream(Protocol):
    async def serve(self, listener: Listener, ready: Callable[[], object]) -> None:
        """Returns, or raises a `SignoffError`, once the server is gone."""

    def send(self, line: bytes, message: JsonObject) -> None: ...

    async def close(self) -> None: ...


class StdioUpstream:
    def __init__(self, command: Sequence[str], token: str) -> None:
        self._command = command
        self._env = {
            name: value
            for name, value in os.environ.items()
            if name.upper() != "SIGNOFF_TOKEN" and token not in value
        }
        self._process: asyncio.subprocess.Process | None = None
        self._group: int | None = None
        self._watching = ExitStack()

    async def serve(self, listener: Listener, ready: Callable[[], object]) -> None:
        pipe = subprocess.PIPE
        if sys.platform != "win32":
            watcher = subprocess.Popen(
                _WATCHER, stdin=pipe, stdout=subprocess.DEVNULL, env={}, process_group=0
            )
            self._group = self._watching.enter_context(watcher).pid
        try:
            self._process = process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=pipe,
                stdout=pipe,
                env=self._env,
                limit=wire.LONGEST_LINE,
                process_group=self._group,
            )
        except OSError as error:
            raise ConfigError(f"Can't start {self._command[0]!r}: {error.strerror}.") from None
        ready()
        while process.stdout and (line := await _next_line(process.stdout)):
            listener.from_server(line.rstrip(b"\r\n"), wire.from_server(line))
        if await self._ended() and process.returncode:
            raise SignoffError(f"The MCP server ended with status {process.returncode}.")

    def send(self, line: bytes, message: JsonObject) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(line + b"\n")

    async def close(self) -> None:
        with self._watching, suppress(ProcessLookupError):
            if self._process and self._process.stdin:
                self._process.stdin.close()
                if await self._ended():
                    return
                if self._group:
                    os.killpg(self._group, signal.SIGTERM)
                if not await self._ended():
                    self._process.kill()
        await self._ended()

    async def _ended(self) -> bool:
        with suppress(TimeoutError):
            if self._process:
                await asyncio.wait_for(self._process.wait(), ENDING_SECONDS)
            return True
        return False


async def _next_line(stream: asyncio.StreamReader) -> bytes:
    try:
        return await stream.readline()
    except ValueError:
        raise SignoffError("The MCP server sent a message of over 64 MiB.") from None
