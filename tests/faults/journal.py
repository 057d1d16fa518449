"""What each party meant, was told and did, written so that a SIGKILL takes nothing back."""

import os
import time

from signoff_client import Client, exact_json
from signoff_client.steps import drive

PATIENCE = 180


class Journal:
    def __init__(self, folder, who):
        self.who, self.path = who, folder / f"{who}.journal"
        self._file = self.path.open("ab", buffering=0)
        self._file.write(b"\n")  # in case the last writer was killed within a line

    def write(self, kind, **facts):
        entry = {"kind": kind, "who": self.who, "pid": os.getpid(), "at": time.monotonic_ns()}
        self._file.write(exact_json.dumps(entry | facts) + b"\n")

    def close(self):
        self._file.close()


def read(*paths):
    entries = []
    for path in paths:
        for line in path.read_bytes().splitlines():
            try:
                entries.append(exact_json.loads(line))
            except ValueError:  # its writer did not live to act on it
                continue
    return sorted(entries, key=lambda entry: entry["at"])


class Witness(Client):
    """The real client. It notes each reply before the library gets to act on it."""

    def __init__(self, url, token, journal):
        super().__init__(url, token, retry_seconds=PATIENCE)
        self.journal = journal

    def perform(self, steps):
        return drive(steps, self._do)

    def _do(self, step):
        if (reply := self._transport.do(step)) is None:
            return None
        if reply.status == 500:
            self.journal.write("server error", path=step.path)
        body = exact_json.loads(reply.body or b"{}") if reply.status < 500 else {}
        if "digest" in (call := body.get("call") or body):
            self.journal.write("told", **{name: call[name] for name in ("id", "status", "digest")})
        elif "profile" in body:
            self.journal.write("told of run", id=body["id"], status=body["status"])
        return reply
