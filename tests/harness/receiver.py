"""A webhook endpoint on loopback."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Post:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def event(self):
        return json.loads(self.body)


class Receiver:
    """`answers` maps a path to (status, headers), "hang" or "drip". Other paths get 204."""

    def __init__(self, tls=None):
        self.posts, self.answers, self.connections = [], {}, 0
        self.released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def at(self, path):
        return [post for post in list(self.posts) if post.path == path]


class _Handler(BaseHTTPRequestHandler):
    def setup(self):
        self.server.receiver.connections += 1
        super().setup()

    def do_POST(self):
        receiver = self.server.receiver
        answer = receiver.answers.get(self.path, (204, {}))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        receiver.posts.append(Post(self.path, dict(self.headers), body))
        if answer == "hang":
            receiver.released.wait()
        elif answer == "drip":
            with suppress(OSError):
                while not receiver.released.wait(0.05):
                    self.wfile.write(b"H")
        else:
            self.send_response(answer[0])
            for name, value in answer[1].items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *arguments):
        pass
