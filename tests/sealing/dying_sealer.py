"""Run with a workspace's id. Seals again and again, killed one line later each time until it gets through.

Prints, as JSON, each checkpoint that was in the data folder after a death.
"""

import itertools
import json
import os
import signal
import sys

import django

django.setup()

from django.conf import settings  # noqa: E402

from audit import sealer  # noqa: E402
from audit.actors import system  # noqa: E402
from audit.log import Entry, record  # noqa: E402

workspace_id = int(sys.argv[1])
WATCHED = {"_extend", "_sign", "_locked", "_write"}


def seal_and_die(lines_left):
    def trace(frame, event, argument):
        nonlocal lines_left
        if frame.f_code.co_name not in WATCHED or not frame.f_globals["__name__"].startswith("audit."):
            return None
        if event == "line" and (lines_left := lines_left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sealer.seal(workspace_id)  # recovers from the last death
    record(system(workspace_id, "command"), Entry("sample.logged"))
    sys.settrace(trace)
    sealer.seal(workspace_id)
    os._exit(0)


for lines in itertools.count():
    if not (child := os.fork()):
        seal_and_die(lines)
    ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if ending != -signal.SIGKILL:
        sys.exit(ending)
    print(json.dumps((settings.SEALS_DIR / f"{workspace_id}.checkpoint").read_text()), flush=True)
