"""Drivers that die, stall or lose the server, at each point of a run."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from harness.server import wait_until
from scripted_model import bash, say, use
from signoff_client import Gate, Unreachable

SLOW = "echo started >> log; sleep 60"


@pytest.fixture(scope="module")
def unused_tokens(server, request):
    tests = [test for test in request.session.items if test.module is request.module]
    return server.together(*(["token", "create", "--agent", test.name] for test in tests))


@pytest.fixture
def token(unused_tokens):
    """The command has one profile, so each test is an agent of its own."""
    return unused_tokens.pop()


def work_until_it_finds_a_run(bench):
    return wait_until(lambda: bench.command("work", "--once"), "a run to become resumable")


def test_a_driver_that_dies_before_parking_loses_nothing(bench, reviewer, relay):
    bench.script([bash("echo one >> log")], [say("Done\x1b[2J")])
    relay.fake_reply("/park", 503, headers={"Retry-After": "30"})
    driver = bench.spawn("run", bench.goal, "--cwd", bench.folder, SIGNOFF_URL=relay.url)
    wait_until(lambda: not relay.faults, "the attempt to park")
    bench.kill(driver)
    [call] = Gate().client.list_calls()
    assert call.url in work_until_it_finds_a_run(bench)
    reviewer.choose(call, "approve")
    # The model's words can't drive the terminal.
    assert bench.command("work", "--once").endswith("finished (end_turn).\nDone\\x1b[2J\n")
    assert (bench.lines(), reviewer.statuses(call.run)) == (["one"], ["succeeded"])


def test_a_driver_that_dies_after_the_claim_is_not_followed_by_a_second_execution(bench, reviewer):
    chat = bench.script([bash(SLOW)])
    call = bench.start_command()
    reviewer.choose(call, "approve")
    worker = bench.spawn("work")
    wait_until(bench.lines, "the command to start")
    bench.kill(worker)
    assert "finished (end_turn)" in work_until_it_finds_a_run(bench)
    assert bench.lines() == ["started"]
    assert "outcome is unknown" in chat.heard()
    assert reviewer.awaited(call.run, "unknown").id == call.id


def test_a_subagents_call_is_withdrawn_when_its_driver_has_died(bench, reviewer):
    task = f"{bench.goal}, delegated"
    bench.model.script(task, [bash("echo inner >> log")])
    bench.script(
        [use("Agent", description="Help", prompt=task, subagent_type="general-purpose")], [bash("touch a")]
    )
    parked = bench.run(tools=["Agent", "Bash"])
    reviewer.choose(parked.waiting_for, "approve")
    options = f"ClaudeAgentOptions(system_prompt={str(bench.home)!r}, tools=['Agent', 'Bash'])"
    worker = bench.spawn_python(f"asyncio.run(claude.work({options}))")
    inner = reviewer.awaited(parked.run.run)
    bench.kill(worker)
    [second] = wait_until(lambda: bench.work(tools=["Agent", "Bash"]), "the lease to lapse")
    assert (second.waiting_for.input, reviewer.get_call(inner.id).status) == (
        {"command": "touch a"},
        "cancelled",
    )
    assert bench.lines() == []


def test_a_driver_that_dies_while_the_model_thinks_is_replaced(bench, reviewer):
    thinking, killed = threading.Event(), threading.Event()

    def think():
        thinking.set()
        killed.wait(60)
        return [say("Nobody hears this.")]

    chat = bench.script([bash("echo one >> log")], think)
    reviewer.choose(bench.start_command(), "approve")
    worker = bench.spawn("work")
    assert thinking.wait(60)
    wait_until(lambda: "tool_result" in next(bench.home.rglob("*.jsonl")).read_text(), "the transcript")
    bench.kill(worker)
    killed.set()
    assert "finished (end_turn)" in work_until_it_finds_a_run(bench)
    assert bench.lines() == ["one"]
    assert "has been restarted" in chat.heard()


def test_a_driver_that_dies_before_its_session_is_saved_does_not_stay_running(bench, relay):
    started = threading.Event()
    relay.lose_reply("/runs", then=started.set)
    relay.fake_reply("/runs", 503, headers={"Retry-After": "30"})
    driver = bench.spawn("run", bench.goal, "--cwd", bench.folder, SIGNOFF_URL=relay.url)
    assert started.wait(60)
    bench.kill(driver)
    assert "died before the session was saved" in work_until_it_finds_a_run(bench)


def test_a_stalled_driver_that_lost_its_lease_starts_nothing(bench, reviewer):
    thinking, stalled = threading.Event(), threading.Event()

    def think():
        thinking.set()
        stalled.wait(60)
        return [use("Read", file_path="notes")]

    bench.script(think)
    driver = bench.spawn("run", bench.goal, "--cwd", bench.folder)
    assert thinking.wait(60)
    wait_until(lambda: list(bench.home.rglob("*.jsonl")), "the transcript")
    driver.send_signal(signal.SIGSTOP)
    stalled.set()
    assert "finished (end_turn)" in work_until_it_finds_a_run(bench)
    driver.send_signal(signal.SIGCONT)
    assert "no longer holds" in driver.communicate(timeout=60)[1]
    assert (driver.returncode, Gate().client.list_calls()) == (1, [])


def test_an_outage_pauses_the_run_instead_of_skipping_the_step(bench, reviewer, relay):
    def cut_off():
        relay.down = True
        return [use("Read", file_path="notes")]

    (bench.folder / "notes").write_text("plain notes")
    chat = bench.script(cut_off)
    with pytest.raises(Unreachable):
        bench.run(gate=Gate(relay.url, retry_seconds=0.1))
    assert len(chat.requests) == 1
    [end] = wait_until(bench.work, "the lease to lapse")
    assert (end.run.stop_reason, reviewer.statuses(end.run.run)) == ("end_turn", ["succeeded"])
    assert "plain notes" in chat.heard()


def test_a_call_that_cannot_be_queued_is_denied_with_the_cause(bench, relay):
    def fill_the_queue():
        relay.fake_reply("/calls", 409, json.dumps({"code": "needs_approval"}).encode())
        relay.fake_reply("/calls", 429, json.dumps({"code": "too_many_pending", "detail": "Full."}).encode())
        return [bash("echo one >> log")]

    chat = bench.script(fill_the_queue)
    end = bench.run(gate=Gate(relay.url))
    assert (end.run.stop_reason, bench.lines()) == ("end_turn", [])
    assert "Full." in chat.heard()


def test_a_bug_in_the_hook_denies(bench, relay):
    relay.fake_reply("/calls", 200, b'{"claimed": true}')
    (bench.folder / "notes").write_text("plain notes")
    chat = bench.script([use("Read", file_path="notes")])
    bench.run(gate=Gate(relay.url))
    assert chat.tool_results()[0]["is_error"]
    assert "plain notes" not in chat.heard()


def test_ctrl_c_ends_a_run_for_good(bench, reviewer):
    interrupted = threading.Event()

    def interrupt():
        driver.send_signal(signal.SIGINT)
        interrupted.wait(1)
        return [bash("echo one >> log")]

    bench.script([use("Read", file_path="absent")], interrupt)
    driver = bench.spawn("run", bench.goal, "--cwd", bench.folder)
    assert (driver.communicate(timeout=60)[0], driver.returncode) == ("", 130)
    [call] = Gate().client.list_calls()
    assert (reviewer.get_run(call.run_id).stop_reason, bench.lines()) == ("interrupted", [])


def test_the_command_names_what_is_wrong(bench):
    assert "SIGNOFF_TOKEN is not set" in bench.command("work", status=2, SIGNOFF_TOKEN="")
    assert "(401)" in bench.command("work", status=1, SIGNOFF_TOKEN="wrong")
    assert "does not exist" in bench.command("run", "Tidy", "--cwd", "absent", status=2)
    without_sdk = (
        "import sys, signoff_client.cli as c; sys.modules['claude_agent_sdk'] = None; c.main(['work'])"
    )
    failed = subprocess.run(
        [sys.executable, "-c", without_sdk], env=bench.env, capture_output=True, text=True
    )
    assert "signoff-client[claude]" in failed.stderr
