"""What the server gives the analysis, and that no slow input holds up other requests."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from django.db import connection
from harness.api import ok, refused
from harness.server import alive, wait_until
from harness.team import sql

from common.executors import run
from common.steps import Query, compute

SLOW_COMMAND = "DB_PASSWORD=hunter2 ./migrate; " + "rm -r a; " * 200_000


def at_work(parent):
    workers = [each for each in parent.children(recursive=True) if "common.offload" in each.cmdline()]
    return [worker for worker in workers if worker.status() == psutil.STATUS_RUNNING]


def test_a_probe_is_told_where_to_look_and_nothing_of_that_is_stored(agent):
    body = {"run": "r", "call_id": "1", "tool": "Bash", "cwd": "/srv/app"}
    body["input"] = {"command": "./deploy.sh && rm -r " + " ".join(f"d{n}" for n in range(30))}
    inspect = refused(agent.post("calls", queue=False, **body), 409, "needs_approval")["inspect"]
    assert inspect == {"scripts": ["/srv/app/deploy.sh"], "deletes": [f"/srv/app/d{n}" for n in range(20)]}
    stored = sql("SELECT analysis_json FROM approvals_call WHERE id = %s", agent.submit(**body)["id"])[0][0]
    assert '"scripts"' not in stored


def test_reading_the_servers_own_folder_asks(server, agent):
    assert agent.submit(f"cat {server.data_dir.resolve()}/notes.txt")["status"] == "pending"
    assert agent.submit(f"cat {server.data_dir.resolve()}-other/notes.txt")["status"] == "approved"


def test_what_the_machine_observed_gives_a_diff_also_after_an_edit(agent, reviewer):
    report = {"path": "/srv/app/a.txt", "kind": "file", "bytes": 21, "text": "old\npassword=hunter2\n"}
    input = {"file_path": "/srv/app/a.txt", "content": "new\n"}
    call = agent.submit(tool="Write", input=input, observed={"file": report})
    edited = ok(reviewer.decide(call, "edit", input=input | {"content": "newer\n"}))
    assert {"-old", "+new"} <= set(call["diff"].splitlines())
    assert {"-old", "+newer"} <= set(edited["diff"].splitlines())
    assert "hunter2" not in str(edited)
    report = {"path": "/srv/app/data", "kind": "folder", "files": 12, "bytes": 99, "complete": True}
    assert "12 files" in agent.submit("rm -r data", observed={"deletes": [report]})["reported"][0]


def test_annotations_count_on_submit_and_on_edit(agent, reviewer):
    assert agent.submit(tool="tidy", input={"n": 1})["risk"] == "opaque"
    call = agent.submit(tool="tidy", input={"n": 1}, annotations={"destructiveHint": True})
    assert call["risk"] == ok(reviewer.decide(call, "edit", input={"n": 2}))["risk"] == "destructive"


def test_a_large_call_is_analysed_and_masked_like_a_small_one(agent, reviewer):
    command = "cat > notes.txt <<'END'\n" + "a line\n" * 150_000 + "password=hunter2\nEND\nrm -r data"
    seen = reviewer.read(agent.submit(command))
    assert seen["risk"] == "destructive"
    assert "hunter2" not in str(seen)


def test_when_the_analysis_dies_the_call_asks_and_nothing_leaks(server, agent, reviewer):
    supervisor = server.processes()[0]
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(agent.submit, SLOW_COMMAND)
        while not slow.done():
            for worker in at_work(supervisor):
                worker.kill()
            time.sleep(0.01)
    call = reviewer.read(slow.result())
    assert (call["status"], call["risk"]) == ("pending", "opaque")
    assert "could not work out" in call["warnings"][0]
    assert "hunter2" not in str(call)
    assert agent.read(call)["input"] == {"command": SLOW_COMMAND}
    assert agent.submit("ls " + "a" * 20 + " b" * 3000)["risk"] == "read"  # a new process takes over


def test_an_endless_schema_check_is_given_up_while_other_requests_are_served(server, agent, reviewer):
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(50)}
    schema = {"$defs": levels | {"50": {"type": "object"}}, "$ref": "#/$defs/0"}
    call = agent.submit(tool="tidy", input={"n": 1}, schema=schema)
    with ThreadPoolExecutor() as threads:
        edit = threads.submit(reviewer.decide, call, "edit", input={"n": 2})
        wait_until(lambda: at_work(server.processes()[0]))
        assert agent.submit("ls")["status"] == "approved"
        assert not edit.done()
    assert "too long to check" in refused(edit.result(), 422)["detail"]


def test_slow_work_ends_in_none_and_holds_no_connection(server):
    def action():
        yield Query("SELECT 1", {})
        results = [(yield from compute(time.sleep, 60, small=False, seconds=0.05))]
        assert connection.connection is None
        results.append((yield from compute(os._exit, 1, small=False)))
        for small in (True, False):
            results.append((yield from compute(int, "x", small=small)))
            results.append((yield from compute(int, "1", small=small)))
        return results

    assert run(action()) == [None, None, None, 1, None, 1]


def test_a_busy_process_ends_with_its_killed_parent():
    # The pattern backtracks for ever.
    script = """import re; from common import offload
offload.in_a_process(len, ("",), 600).result(); print(flush=True)
offload.in_a_process(re.match, ("(a*)*b", "a" * 60), 90).result()"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        idle = worker.cpu_times().user
        wait_until(lambda: worker.cpu_times().user > idle + 0.05)
        parent.kill()
    wait_until(lambda: not alive([worker]), timeout=30)
