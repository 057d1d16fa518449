"""Pauses, limits and changes of policy: nothing runs early, and nothing is lost."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import Caller, ok
from harness.server import wait_until
from people import Reviewer
from scripted_model import bash, use
from signoff_client import Denied, Gate, HeldBack, TimedOut, ToolCall, gated

TWO = """rules: [{name: Two, when: 'tool == "Bash"', then: ask, approvals: 2}]"""


class Workspace:
    """One of their own, so that these policies and pauses reach no other test."""

    def __init__(self, server, folder):
        self.server, self.file, self.name = server, folder / "policy.yaml", uuid.uuid4().hex
        emails = ("first@example.com", "second@example.com")
        self.token, *self.people = server.workspace(self.name, *emails, roles=("reviewer", "admin"))
        self.admin = Caller(server.url, self.people[0])

    def switch(self, verb):
        ok(self.admin.post(verb))

    def apply(self, source):
        self.file.write_text(source)
        self.server.cli("policy", "apply", str(self.file), "--workspace", self.name)


@pytest.fixture(scope="module")
def workspace(server, tmp_path_factory):
    workspace = Workspace(server, tmp_path_factory.mktemp("policy"))
    yield workspace
    workspace.admin.http.close()


@pytest.fixture
def token(workspace):
    yield workspace.token
    workspace.switch("resume")


@pytest.fixture
def reviewer_token(workspace):
    return workspace.people[0]


def test_a_pause_outlasts_the_patience_for_outages_but_not_the_timeout(
    workspace, server, token, reviewer, run_key, caplog
):
    gate = Gate(server.url, token, run=run_key, on_pending=reviewer.notice, retry_seconds=0)
    ran = []
    workspace.switch("pause")
    with pytest.raises(HeldBack) as held:
        gate.client.submit(ToolCall(run_key, "1", "pay", {}))
    assert (held.value.code, held.value.retry_after) == ("paused", 2)
    with pytest.raises(TimedOut, match="paused"):
        gated(lambda: ran.append("early"), gate=gate, name="pay", timeout=0.05)()
    assert reviewer.calls(run_key) == []

    workspace.switch("resume")
    reviewer.will(lambda call: (workspace.switch("pause"), reviewer.choose(call, "approve")))
    caplog.clear()
    with ThreadPoolExecutor(1) as thread:
        paying = thread.submit(gated(lambda: ran.append("paid"), gate=gate, name="pay", timeout=30))
        wait_until(lambda: "paused" in caplog.text, "the refused claim")
        assert (ran, reviewer.statuses(run_key)) == ([], ["approved"])
        workspace.switch("resume")
        paying.result()
    assert (ran, reviewer.statuses(run_key)) == (["paid"], ["succeeded"])


def test_a_driver_waits_at_a_new_call_and_parks_at_an_approved_one(workspace, bench, reviewer, relay):
    class Overtaken(Gate):
        def admit(self, request, **options):
            workspace.switch("pause")
            return super().admit(request, **options)

    def meet_the_rate_limit():
        relay.fake_reply("/calls", 429, json.dumps({"code": "rate_limited"}).encode(), {"Retry-After": "1"})
        return [use("Read", file_path="notes")]

    (bench.folder / "notes").write_text("plain notes")
    chat = bench.script(meet_the_rate_limit, [bash("echo one >> log")])
    parked = bench.run(gate=Gate(relay.url, retry_seconds=0))
    assert "plain notes" in chat.heard() and not relay.faults
    reviewer.choose(parked.waiting_for, "approve")
    [again] = bench.work(gate=Overtaken())
    assert (again.run.status, again.waiting_for.status, bench.lines()) == ("parked", "approved", [])
    assert bench.work() == []
    workspace.switch("resume")

    workspace.apply(TWO)
    [reopened] = bench.work()
    assert (reopened.waiting_for.status, bench.lines()) == ("pending", [])
    with Reviewer(workspace.server.url, workspace.people[1]) as second:
        second.choose(reopened.waiting_for, "approve")
    [end] = bench.work()
    assert (end.run.stop_reason, bench.lines()) == ("end_turn", ["one"])
    assert "not run" not in chat.heard()


def test_a_gate_follows_a_call_that_is_reopened_and_edited(workspace, gate, reviewer):
    def approve_too_late(call):
        reviewer.choose(call, "approve")
        workspace.apply(TWO.replace("Bash", "deploy"))

    def edit_then_approve(call):
        with Reviewer(workspace.server.url, workspace.people[1]) as second:
            edited = second.choose(call, "edit", input={"to": "staging"})
        assert edited.status == "pending"
        reviewer.choose(edited, "approve")

    reviewer.will(approve_too_late)
    reviewer.will(edit_then_approve)
    with gate.call("deploy", {"to": "production"}, timeout=30) as permit:
        assert (permit.input, len(permit.call.approvals)) == ({"to": "staging"}, 2)
        assert "staging" in permit.message


def test_a_denial_at_the_claim_is_a_denial_and_a_spent_budget_ends_the_run(workspace, gate, reviewer, bench):
    source = (
        """{limits: {cost_per_run: 0.000001}, rules: [{name: "No", when: 'tool == "wipe"', then: deny}]}"""
    )
    reviewer.will(lambda call: (reviewer.choose(call, "approve"), workspace.apply(source)))
    with pytest.raises(Denied, match="Policy"), gate.call("wipe", {}):
        pytest.fail("The tool ran")

    bench.script([bash("echo one >> log")])
    out = bench.command("run", bench.goal, "--cwd", bench.folder, SIGNOFF_ACTS_FOR=" Pat@example.com\r")
    assert "finished (stopped)" in out and bench.lines() == []
    assert reviewer.find_run(out.split()[1]).acts_for == "pat@example.com"
