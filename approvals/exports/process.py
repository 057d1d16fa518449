"""An export in a process of its own. In the web process, its work would hold the GIL against every request.

The job goes in as a pickle. Out comes a line, with the refusal if there is one, and then the file.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Generator
from typing import Any

import django

from audit.actors import Actor
from common import exactjson
from common.errors import Refusal

PIPE_BYTES = 256 * 1024


def written(actor: Actor, export: Any) -> Generator[bytes, None, None]:
    """The first piece is empty, and any refusal comes before it. Closing it ends the process."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        try:
            with process.stdin:
                pickle.dump((actor, export), process.stdin)
            if refusal := exactjson.loads(process.stdout.readline() or b"null"):
                raise Refusal(*refusal)
            yield b""
            while text := process.stdout.read(PIPE_BYTES):
                yield text
            # Breaking the connection off is how the browser learns that the file is not whole.
            if process.wait():
                raise subprocess.CalledProcessError(process.returncode, command)
        finally:
            process.kill()


def _main() -> None:
    os.nice(10)
    django.setup()
    from approvals.exports.exporting import pieces

    out = sys.stdout.buffer
    try:
        found = pieces(*pickle.load(sys.stdin.buffer))
    except Refusal as refusal:
        out.write(exactjson.encode([refusal.status, refusal.code, refusal.detail]) + b"\n")
        return
    out.write(b"null\n")
    out.flush()
    out.writelines(piece.text for piece in found)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # the server has stopped
    _main()
