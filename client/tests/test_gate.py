import asyncio
import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest
from harness.server import wait_until
from signoff_client import (
    AlreadyClaimed,
    ApiError,
    Cancelled,
    Denied,
    Expired,
    Gate,
    NotRun,
    Provenance,
    Redirected,
    TimedOut,
    ToolCall,
    Unreachable,
    in_run,
    observing,
)
from signoff_client.output import MAX_OUTPUT_BYTES

READ = {"tool": "Read", "input": {"file_path": "/srv/app/README.md"}, "cwd": "/srv/app"}


def never_runs(passage):
    with passage:
        pytest.fail("The tool ran")


@pytest.fixture
def relayed(relay, token, reviewer, run_key):
    return Gate(relay.url, token, run=run_key, on_pending=reviewer.notice, retry_seconds=0.3)


def test_an_allowed_call_costs_one_request_before_it_runs(relayed, relay, reviewer, run_key):
    with relayed.call(**READ) as permit:
        assert relay.requests == ["POST /api/v1/calls"]
        permit.output = "text"
    [call] = reviewer.calls(run_key)
    assert (call.status, call.output, permit.message, relay.connections) == ("succeeded", "text", None, 1)


def test_an_edit_runs_exactly_as_written_and_comes_with_words_for_the_model(gate, reviewer):
    edited = {"to": 2**63 - 1, "amount": Decimal("9.90"), "rate": 0.25, "memo": "a\0b"}
    reviewer.will("edit", input=edited)
    with gate.call("pay", {"to": 1, "amount": Decimal("99.00"), "rate": 0.5, "memo": ""}) as permit:
        assert repr(sorted(permit.input.items())) == repr(sorted(edited.items()))
        assert "9.90" in permit.message


@pytest.mark.parametrize(
    ("action", "details", "kind"),
    [
        ("deny", {"reason": "Wrong account", "alternative": "Ask finance"}, Denied),
        ("redirect", {"instruction": "Send an invoice"}, Redirected),
    ],
)
def test_a_refusal_carries_the_servers_words(gate, reviewer, action, details, kind):
    reviewer.will(action, **details)
    with pytest.raises(kind) as refusal:
        never_runs(gate.call("pay", {}))
    assert refusal.value.message == reviewer.get_call(refusal.value.call.id).message
    assert all(text in refusal.value.message for text in details.values())


def test_an_expiry_is_not_a_denial(gate):
    with pytest.raises(Expired, match="expired"):
        never_runs(gate.call("pay", {}, expires_in=0.1))


def test_a_stopped_run_gets_nothing_more(gate, reviewer):
    reviewer.will("deny", reason="Enough", stop=True)
    for request in ({"tool": "pay", "input": {}}, READ):
        with pytest.raises(Denied) as refusal:
            never_runs(gate.call(**request))
        assert refusal.value.call.run_stopped


def test_a_changed_precondition_voids_the_approval(gate, reviewer):
    world = {"script": "v1"}
    reviewer.will(lambda call: (world.update(script="v2"), reviewer.choose(call, "approve")))
    with pytest.raises(Cancelled, match="script"):
        never_runs(gate.call("deploy", {}, check=lambda: dict(world)))
    reviewer.will("approve")
    with gate.call("deploy", {}, check=lambda: dict(world)) as permit:
        assert permit.call.preconditions == {"script": "v2"}


def test_one_approval_runs_once_however_many_wait_for_it(gate, reviewer, run_key):
    ran = []

    def attempt(_):
        try:
            with gate.call("pay", {}, call_id="same"):
                ran.append(1)
        except AlreadyClaimed:
            return "refused"
        return "ran"

    with ThreadPoolExecutor(8) as pool:
        endings = pool.map(attempt, range(8))
        wait_until(lambda: len(reviewer.seen) == 8)
        reviewer.choose(reviewer.seen[0], "approve")
        assert sorted(endings) == ["ran"] + ["refused"] * 7
    assert ran == [1]


def test_a_replay_is_told_the_stored_outcome(gate):
    with gate.call(**READ, call_id="1") as permit:
        permit.output = "first time"
    with pytest.raises(AlreadyClaimed, match="first time"):
        never_runs(gate.call(**READ, call_id="1"))


def test_reusing_a_call_id_does_not_disturb_the_first_call(gate, reviewer):
    def reuse_then_approve(call):
        with pytest.raises(ApiError, match="another tool, input or cwd"):
            never_runs(gate.call("pay", {"n": 2}, call_id="1"))
        reviewer.choose(call, "approve")

    reviewer.will(reuse_then_approve)
    with gate.call("pay", {"n": 1}, call_id="1") as permit:
        assert permit.input == {"n": 1}


def test_lost_replies_at_every_step_still_give_one_execution(relayed, relay, reviewer, run_key):
    for ending in ("/calls", "/claim", "/outcome"):
        relay.lose_reply(ending)
    reviewer.will("approve")
    with relayed.call("pay", {}):
        pass
    relay.lose_reply("/calls")
    with relayed.call(**READ):
        pass
    assert (relay.faults, reviewer.statuses(run_key)) == ([], ["succeeded", "succeeded"])


def test_a_wait_outlasts_an_outage_longer_than_the_retry_limit(relayed, relay, reviewer):
    def approve_during_an_outage(call):
        relay.down = True
        reviewer.choose(call, "approve")
        threading.Timer(1, setattr, (relay, "down", False)).start()

    reviewer.will(approve_during_an_outage)
    with relayed.call("pay", {}) as permit:
        assert permit.call.claimed


@pytest.fixture
def lose_claim(relayed, relay, reviewer):
    """Leaves an approved call claimed, though the gate never heard so."""

    def lose_claim(request, if_pending="queue"):
        reviewer.choose(relayed.client.perform(relayed.enqueue(request)), "approve")
        relay.lose_reply("/claim", then=lambda: setattr(relay, "down", True))
        for _ in range(2):
            with pytest.raises(Unreachable):
                relayed.client.perform(relayed.admit(request, if_pending=if_pending))
        relay.down = False

    return lose_claim


@pytest.mark.parametrize("if_pending", ["queue", "pause"])
def test_a_claim_lost_in_an_outage_is_taken_up_once(relayed, lose_claim, reviewer, run_key, if_pending):
    request = ToolCall(run_key, "1", "pay", {}, check=lambda: {"rate": 0.1}, claim_seconds=60)
    lose_claim(request, if_pending)

    def retry(_):
        with suppress(AlreadyClaimed):
            return relayed.client.perform(relayed.admit(request, if_pending=if_pending))

    with ThreadPoolExecutor(4) as pool:
        [permit] = filter(None, pool.map(retry, range(4)))
    assert retry(None) is None
    relayed.client.perform(relayed.report(permit))
    assert reviewer.statuses(run_key) == ["succeeded"]


def test_a_lost_claim_is_not_taken_up_once_its_preconditions_changed(relayed, lose_claim, reviewer, run_key):
    world = {"script": "v1"}
    request = ToolCall(run_key, "1", "deploy", {}, check=lambda: dict(world), claim_seconds=60)
    lose_claim(request)
    world["script"] = "v2"
    with pytest.raises(NotRun, match="changed during an outage"):
        relayed.client.perform(relayed.admit(request, if_pending="queue"))
    assert reviewer.statuses(run_key) == ["failed"]


def test_a_claim_after_a_wait_outlasts_an_outage_until_the_callers_deadline(relayed, relay, reviewer):
    for _ in range(12):
        relay.fake_reply("/claim", 503)
    reviewer.will("approve")
    with relayed.call("pay", {}):
        assert relay.faults == []
    for _ in range(200):
        relay.fake_reply("/claim", 503)
    reviewer.will("approve")
    with pytest.raises(Unreachable):
        never_runs(relayed.call("pay", {}, timeout=0.5))
    assert relay.faults


def test_a_proxys_408_is_retried_and_its_404_page_does_not_end_a_wait(relayed, relay, reviewer):
    def approve_during_a_restart(call):
        relay.fake_reply(call.id, 404, b"<h1>Not found</h1>")
        reviewer.choose(call, "approve")

    relay.fake_reply("/calls", 408)
    reviewer.will(approve_during_a_restart)
    with relayed.call("pay", {}):
        assert relay.faults == []


def test_nothing_runs_while_the_server_is_down(relayed, relay):
    relay.down = True
    with pytest.raises(Unreachable):
        never_runs(relayed.call(**READ))


@pytest.mark.parametrize(
    "reply", [{"status": "running", "claimed": False}, {"status": "novel", "claimed": "true"}]
)
def test_only_a_claim_runs_a_tool(relayed, relay, reply):
    relay.fake_reply("/calls", 200, json.dumps({"id": "1", "message": None, **reply}).encode())
    with pytest.raises(NotRun):
        never_runs(relayed.call(**READ))


def test_a_result_is_kept_when_it_cannot_be_reported(relayed, relay, reviewer, run_key, caplog):
    with relayed.call(**READ):
        relay.down = True
    assert "not recorded" in caplog.text
    relay.down = False
    assert reviewer.awaited(run_key, "unknown")


def test_a_timeout_withdraws_the_call(gate, reviewer, run_key):
    with pytest.raises(TimedOut):
        never_runs(gate.call("pay", {}, timeout=0.05))
    assert reviewer.statuses(run_key) == ["cancelled"]


def test_ctrl_c_withdraws_the_call(server, token, reviewer, run_key):
    program = (
        f"import signoff_client\nwith signoff_client.Gate(run={run_key!r}).call('pay', {{}}): print('ran')"
    )
    env = {"SIGNOFF_URL": server.url, "SIGNOFF_TOKEN": token}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], env=env, **pipes) as process:
        assert reviewer.awaited(run_key).url in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (out, err.splitlines()[-1], reviewer.statuses(run_key)) == ("", "KeyboardInterrupt", ["cancelled"])


@pytest.mark.parametrize(
    ("during", "status"), [("/calls", "cancelled"), ("wait", "cancelled"), ("/claim", "failed")]
)
def test_a_cancelled_task_leaves_nothing_open(relayed, relay, reviewer, run_key, during, status):
    async def main():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()

        def cancel(*_):
            loop.call_soon_threadsafe(task.cancel)

        if during == "wait":
            reviewer.will(cancel)
        else:
            reviewer.will("approve")
            relay.lose_reply(during, then=cancel)
        async with relayed.call("pay", {}):
            pytest.fail("The tool ran")

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert reviewer.statuses(run_key) == [status]


def test_a_claim_stays_alive_while_a_tool_blocks_the_event_loop(gate, reviewer, run_key):
    async def main():
        async with gate.call(**READ):
            time.sleep(3)
            return reviewer.statuses(run_key)

    assert asyncio.run(main()) == ["running"]


def test_a_tools_error_is_reported_and_raised(gate, reviewer, run_key):
    with pytest.raises(ZeroDivisionError), gate.call(**READ):
        _ = 1 / 0
    [call] = reviewer.calls(run_key)
    assert (call.status, call.output) == ("failed", "ZeroDivisionError: division by zero")


def test_an_oversized_output_is_shortened_and_marked(gate, reviewer, run_key):
    with gate.call(**READ) as permit:
        permit.output = "start \udcff " + "é\0" * 3_000_000 + "\nThe end"
    [call] = reviewer.calls(run_key)
    assert call.output.startswith("start \\udcff")
    assert "[Shortened: " in call.output
    assert call.output.endswith("]\nThe end")


@pytest.mark.parametrize("separator", ["\n", " "])
def test_shortening_leaves_no_part_of_a_secret(gate, reviewer, run_key, separator):
    secret = "Zq7Xw2Rv9Kp4Tm6Yb3Nc8Hd5Jf1Lg0Qs"
    entry = f"Authorization: Bearer {secret}{separator}"
    for shift in range(0, len(entry), 8):
        with gate.call(**READ) as permit:
            permit.output = (
                "." * shift + separator + entry * (MAX_OUTPUT_BYTES // len(entry) + 9) + "." * shift
            )
    for call in reviewer.calls(run_key):
        assert "[Shortened: " in call.output
        assert secret[:4] not in call.output and secret[-4:] not in call.output


def test_an_allowed_call_that_comes_again_without_its_preconditions(gate, reviewer, run_key, tmp_path):
    """A resumed session repeats a command, but no longer knows which scripts it was bound to."""
    script = tmp_path / "check.sh"
    script.write_text("true")
    request = ToolCall(run_key, "1", "Bash", {"command": "ls"}, cwd=str(tmp_path))
    same, changed = request, request._replace(call_id="2")
    facts = observing.look(request._replace(inspect={"scripts": ["check.sh"]})).preconditions
    for each in (same, changed):
        assert gate.client.submit(each, preconditions=facts).status == "approved"
    with pytest.raises(ApiError, match="preconditions"):
        gate.client.submit(same, attempt="bare")
    assert reviewer.statuses(run_key) == ["approved", "approved"]

    gate.client.perform(gate.report(gate.client.perform(gate.admit(same))))
    script.write_text("false")
    with pytest.raises(Cancelled, match=r"check\.sh"):
        gate.client.perform(gate.admit(changed))
    assert reviewer.statuses(run_key) == ["succeeded", "cancelled"]


def test_in_run_groups_calls_under_a_goal(gate, reviewer, run_key):
    with in_run("Read the manual") as inner, gate.call(**READ):
        pass
    with gate.call(**READ):
        pass
    assert [call.goal for call in reviewer.calls(inner)] == ["Read the manual"]
    assert len(reviewer.calls(run_key)) == 1


def test_provenance_is_passed_on(server, token, run_key):
    told = Provenance("model-1", "responses", "prompt 7", "tools 3", {"ticket": "OPS-12"})
    gate = Gate(server.url, token, provenance=Provenance(model="the gate's"))
    with in_run(run=run_key, provenance=told), gate.call(**READ):
        pass
    with gate.call(**READ) as permit:
        pass
    run = gate.client.find_run(run_key)
    assert Provenance(*(getattr(run, name) for name in Provenance._fields)) == told
    assert gate.client.get_run(permit.call.run_id).model == "the gate's"
    gate.client.close()
