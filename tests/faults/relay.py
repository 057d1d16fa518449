"""A bad network between the clients and the run's own server."""

import random
import select
import socket
import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress

MISHAP_SHARE = 0.01  # of the packets, in each direction


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 256

    def __init__(self, server_port, seed):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.server_port, self.url = server_port, f"http://127.0.0.1:{self.server_address[1]}"
        self.chance, self.share, self.mishaps = random.Random(seed), MISHAP_SHARE, Counter()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def mishap(self, *kinds):
        if self.chance.random() >= self.share:
            return None
        self.mishaps[kind := self.chance.choice(kinds)] += 1
        return kind


class _Connection(socketserver.BaseRequestHandler):
    is_slacks = False

    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.server_port)) as server:
            for each in (self.request, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self.carry(self.request, server):
                pass

    def carry(self, client, server):
        source = select.select([client, server], [], [])[0][0]
        if not (data := source.recv(1 << 20)):
            return False
        self.is_slacks |= data.startswith(b"POST /slack/")
        kinds = ("request lost", "request late") if source is client else ("reply lost", "reply cut short")
        match self.server.mishap(*kinds):
            case None:
                (server if source is client else client).sendall(data)
                return True
            case "reply cut short" if not self.is_slacks:  # the stand-in would take half for the whole
                client.sendall(data[: len(data) // 2])
            case "request late":  # so that it races its own repeat, or arrives after what came next
                client.shutdown(socket.SHUT_RDWR)
                time.sleep(self.server.chance.choice([0.002, 0.02, 0.5]))
                server.sendall(data)
                select.select([server], [], [], 2)
        return False
