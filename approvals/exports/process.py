"""An export in a process of its own. Out comes a line, with any refusal, and then the file."""

import subprocess
import sys
from collections.abc import Generator
from typing import Any

from audit.actors import Actor
from common import apart, exactjson
from common.errors import Refusal

PIPE_BYTES = 256 * 1024


def written(actor: Actor, export: Any) -> Generator[bytes, None, None]:
    """The first piece is empty, and any refusal comes before it. Closing it ends the process."""
    with apart.started(__name__, actor, export) as process:
        assert process.stdout
        if refusal := exactjson.loads(process.stdout.readline() or b"null"):
            raise Refusal(*refusal)
        yield b""
        while text := process.stdout.read(PIPE_BYTES):
            yield text
        # Breaking the connection off is how the browser learns that the file is not whole.
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)


def _main() -> None:
    actor, export = apart.take_job(niceness=10)
    from approvals.exports.exporting import pieces

    out = sys.stdout.buffer
    try:
        found = pieces(actor, export)
    except Refusal as refusal:
        out.write(exactjson.encode([refusal.status, refusal.code, refusal.detail]) + b"\n")
        return
    out.write(b"null\n")
    out.flush()
    out.writelines(piece.text for piece in found)


if __name__ == "__main__":
    _main()
