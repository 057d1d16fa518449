"""The network between a client and the test's own server. It counts, loses and fakes replies."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream_port = upstream_port
        self.connections = 0
        self.requests = []
        self.bodies = []
        self.down = False
        self.faults = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def lose_reply(self, ending, then=None):
        """The next request to such a path reaches the server, but its reply doesn't come back."""
        self.faults.append((ending, then or (lambda: None)))

    def fake_reply(self, ending, status, body=b"", headers=()):
        """The next request to such a path never reaches the server."""
        self.faults.append((ending, (status, dict(headers), body)))

    def break_reply(self, ending, beginning):
        """The next request to such a path gets only these bytes."""
        self.faults.append((ending, beginning))

    def take_fault(self, path):
        for fault in self.faults:
            if path.partition("?")[0].endswith(fault[0]):
                self.faults.remove(fault)
                return fault[1]
        return None

    def handle_error(self, *_):
        pass  # Clients hang up, and the server gets killed.

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections += 1

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {self.path}")
        self.server.bodies.append(body)
        fault = self.server.take_fault(self.path)
        if self.server.down:
            self.close_connection = True
        elif isinstance(fault, bytes):
            self.wfile.write(fault)
            self.close_connection = True
        elif isinstance(fault, tuple):
            self._send(*fault)
        elif fault:
            self._forward(body)
            fault()
            self.close_connection = True
        else:
            self._send(*self._forward(body))

    do_GET = do_POST

    def _forward(self, body):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        try:
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            return response.status, {"Content-Type": response.getheader("Content-Type")}, response.read()
        finally:
            upstream.close()

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
