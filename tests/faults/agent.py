"""An agent's worker process. Some threads wait at a gate; others park runs, and resume them under leases."""

import itertools
import os
import queue
import random
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

from signoff_client import ApiError, Gate, NotRun, Waiting, in_run
from signoff_client.gate import random_key
from signoff_client.heartbeat import Heartbeat

from faults.journal import Journal, Witness, read
from faults.work import ANNOUNCED, call_at

PROFILE = "fault-run"
STEPS = 3
TWINS = 0.15  # the share of waiting calls that two threads make at once


class Agent:
    def __init__(self, folder, name, life, workspace):
        self.name, self.closing = f"{name}.{life}", folder / "closing"
        self.waiters, self.most_pending = (2, 3) if workspace == ANNOUNCED else (5, 12)
        self.journal, self.tools = Journal(folder, name), Journal(folder, "tools")
        self.gate = Gate(on_pending=lambda call: None)
        self.client = self.gate.client = Witness(None, None, self.journal)
        self.gate.api = self.client.api
        self.unfinished = queue.SimpleQueue()
        earlier = read(self.journal.path)
        begun, ended = (
            {(each["run"], each["step"]) for each in earlier if each["kind"] == kind}
            for kind in ("waiting", "waited")
        )
        for each in sorted(begun - ended):
            self.unfinished.put(each)

    def work(self):
        for _ in range(2):
            _thread(self.resume_runs)
        beginners = [_thread(self.wait_at_gate, number) for number in range(self.waiters)]
        for each in [*beginners, _thread(self.start_runs)]:
            each.join()
        self.closing.with_name(f"{self.name}.closed").touch()
        threading.Event().wait()

    def call(self, run, step, seconds, wait=True):
        tool, input = call_at(run, step)
        self.journal.write("asked", run=run, call_id=str(step), tool=tool, input=input)
        with (
            suppress(NotRun),
            in_run("Settle sample orders", run=run),
            self.gate.call(tool, input, call_id=str(step), wait=wait) as permit,
        ):
            self.tools.write("ran", id=permit.call.id, run=run, call_id=str(step), input=permit.input)
            time.sleep(seconds)
            permit.output = "done"

    def wait_at_gate(self, number):
        chance = random.Random(f"{self.name} {number}")
        for count in itertools.count():
            try:
                run, step = self.unfinished.get_nowait()
            except queue.Empty:
                if self.closing.exists():
                    return
                run, step = f"{self.name}.{number}.{count // STEPS}", count % STEPS
            self.journal.write("waiting", run=run, step=step)
            if chance.random() < TWINS:
                for twin in [_thread(self.call, run, step, 0.3) for _ in range(2)]:
                    twin.join()
            else:
                self.call(run, step, chance.uniform(0, 0.2))
            self.journal.write("waited", run=run, step=step)

    def start_runs(self):
        for count in itertools.count():
            if self.closing.exists():
                return
            if len(self.client.list_calls(status="pending", limit=self.most_pending)) < self.most_pending:
                lease = random_key()
                with _unless("run_exists"):  # its lease lapsed before we heard of it
                    run = self.client.start_run(f"{self.name}.{count}", lease=lease, profile=PROFILE)
                    self.drive(run, lease)
            time.sleep(0.3)

    def resume_runs(self):
        while True:
            ready = self.client.ready_runs(PROFILE, wait=2)
            for each in random.sample(ready, min(len(ready), 3)):
                lease = random_key()
                with _unless("not_ready"):
                    self.drive(self.client.lease_run(each.id, lease)[0], lease)

    def drive(self, run, lease):
        """From the first step each time: only the server keeps a call from running again."""
        beat = Heartbeat(lambda: self.client.renew_lease(run.id, lease), float(run.heartbeat_seconds))
        with _unless("lease_lost"):
            try:
                for step in range(STEPS):
                    self.call(run.run, step, 0.05, wait=False)
                self.client.finish_run(run.id, lease, stop_reason="completed")
            except Waiting as waiting:
                self.client.park_run(run.id, lease, call=waiting.call.id)
            finally:
                beat.stop()


@contextmanager
def _unless(code):
    try:
        yield
    except ApiError as error:
        if error.code != code:
            raise


def _thread(work, *arguments):
    (thread := threading.Thread(target=work, args=arguments, daemon=True)).start()
    return thread


if __name__ == "__main__":
    agent = Agent(Path(sys.argv[1]), *sys.argv[2:])
    threading.excepthook = lambda fault: agent.journal.write(
        "crashed", why="".join(traceback.format_exception(fault.exc_value))
    )
    # Its input ends when the fault run does, however that happens.
    _thread(lambda: (sys.stdin.read(), os._exit(0)))
    agent.work()
