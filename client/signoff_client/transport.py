"""Blocking HTTP on kept-alive connections. With no redirects and no proxy, the token goes to one place."""

import http.client
import os
import threading
import time

from .config import Config
from .steps import Reply, Sleep, Step

MAX_IDLE_CONNECTIONS = 32


class Transport:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._idle: list[http.client.HTTPConnection] = []
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def do(self, step: Step) -> Reply | None:
        if isinstance(step, Sleep):
            time.sleep(step.seconds)
            return None
        connection = self._take()
        try:
            connection.timeout = step.timeout
            if connection.sock:
                connection.sock.settimeout(step.timeout)
            connection.request(step.method, step.path, step.body or None, self._config.headers)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            reply = Reply(response.status, headers, response.read())
            if not reply.body and response.length is None and not response.chunked:
                # http.client takes a connection that ends within the headers for a whole reply.
                raise http.client.IncompleteRead(b"")
        except BaseException as error:
            connection.close()
            self.close()  # If the server went away, the other connections are dead too.
            if isinstance(error, http.client.HTTPException):
                raise ConnectionError(f"broken reply: {type(error).__name__}") from error
            raise
        with self._lock:
            if len(self._idle) < MAX_IDLE_CONNECTIONS:
                self._idle.append(connection)
                return reply
        connection.close()
        return reply

    def _take(self) -> http.client.HTTPConnection:
        if self._pid != os.getpid():
            # After a fork, a shared socket could hand one process's claim to the other.
            self._pid, self._idle, self._lock = os.getpid(), [], threading.Lock()
        with self._lock:
            if self._idle:
                return self._idle.pop()
        kind = http.client.HTTPSConnection if self._config.tls else http.client.HTTPConnection
        return kind(self._config.host, self._config.port)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()
