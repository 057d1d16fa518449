"""Run limits, the rate limit and the pause switches."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import ok, refused
from harness.races import at_once
from harness.team import sql

from accounts.actions import change_agent
from audit.models import Event
from policy.actions import apply_policy


def limit(team, limits):
    apply_policy(team.operator, f"limits: {{{limits}}}")


def offer(agent, key, command="ls", **fields):
    body = {"run": "r", "call_id": str(key), "tool": "Bash", "input": {"command": command}, "cwd": "/srv/app"}
    return agent.post("calls", **body | fields)


def kinds(team, *endings):
    events = Event.objects.filter(workspace_id=team.id).order_by("id").values_list("kind", flat=True)
    return [kind for kind in events if kind.endswith(endings)]


@pytest.mark.parametrize(("command", "status"), [("ls", "approved"), ("make", "pending")])
def test_parallel_submits_get_exactly_the_limit_and_keep_it(team, agent, command, status):
    limit(team, "calls_per_run: 5")
    change_agent(team.operator, agent.name, max_pending=100)  # so that submits count under a lock too
    calls = [agent.read(call) for call in at_once(12, lambda n: ok(offer(agent, n, command)))]
    assert Counter(call["status"] for call in calls) == {status: 5, "denied": 7}
    late = next(call for call in calls if call["status"] == "denied")
    assert late["run_stopped"] and "Make no more tool calls" in late["message"]
    assert "limit of 5 calls a run" in late["message"]
    assert kinds(team, "run.stopped") == ["run.stopped"]
    assert ok(offer(agent, 1, run="another"))["status"] == "approved"


def test_a_call_within_a_spent_budget_runs_unless_a_person_stops_the_run(team, agent, reviewer):
    limit(team, "calls_per_run: 2")
    first, second, third = (ok(offer(agent, n, "make")) for n in range(3))
    assert third["run_stopped"] and ok(agent.claim(reviewer.approve(first)))["claimed"]
    refused(team.person("admin").post(f"runs/{first['run_id']}/erase"), 409)
    ok(reviewer.post(f"runs/{first['run_id']}/stop"))
    assert agent.read(second)["status"] == "cancelled"


@pytest.mark.parametrize("name", ["calls_per_run", "calls_per_minute"])
def test_repeats_and_probes_spend_nothing(team, agent, name):
    limit(team, f"{name}: 2")
    first = ok(offer(agent, 1))
    for n in range(3):
        assert ok(offer(agent, 1))["id"] == first["id"]
        refused(offer(agent, f"probe {n}", "make", queue=False), 409, "needs_approval")
    assert ok(offer(agent, 2))["status"] == "approved"
    assert ok(offer(agent, 1, claim=True))["claimed"]
    assert not ok(agent.get(f"runs/{first['run_id']}"))["stopped"]


def test_cost_is_what_the_agent_says_or_what_its_run_has_recorded(team, agent):
    limit(team, "cost_per_run: 1.5")
    assert ok(offer(agent, 1, run_cost_usd=1.49))["status"] == "approved"
    assert "limit of $1.50 a run" in ok(offer(agent, 2, run_cost_usd=1.5))["message"]
    run = ok(agent.post("runs", run="parks", profile="p", lease="l"))
    call = ok(offer(agent, 1, run="parks"))
    ok(agent.post(f"runs/{run['id']}/park", lease="l", call=call["id"], cost_usd=2))
    assert ok(offer(agent, 2, run="parks", run_cost_usd=0))["run_stopped"]


def test_failures_in_a_row_stop_a_run_and_cancel_what_waits(team, agent):
    limit(team, "errors_in_a_row: 2")
    waiting = ok(offer(agent, "waits", "make"))
    for n, status in enumerate(["failed", "succeeded", "failed", "failed"]):
        ok(agent.post(f"calls/{ok(offer(agent, n, claim=True))['id']}/outcome", status=status))
    assert "2 failed calls in a row" in ok(offer(agent, "next"))["message"]
    assert agent.read(waiting)["status"] == "cancelled"


def test_denials_and_redirects_stop_a_run(team, agent, reviewer):
    limit(team, "denials_per_run: 2")
    ok(reviewer.decide(ok(offer(agent, 1, "make")), "deny", reason="No"))
    ok(reviewer.decide(ok(offer(agent, 2, "make")), "redirect", instruction="Wait"))
    assert "2 refused calls" in ok(offer(agent, 3))["message"]


def test_the_rate_is_exact_and_says_when_to_come_back(team, agent):
    limit(team, "calls_per_minute: 3, agents: {Nightly: {calls_per_minute: 100}}")
    replies = at_once(10, lambda n: offer(agent, n, run=f"run {n}"))
    assert Counter(reply.status_code for reply in replies) == {201: 3, 429: 7}
    assert len(ok(agent.get("runs"))["items"]) == len(ok(agent.get("calls"))["items"]) == 3
    late = offer(agent, "late")
    assert "3 calls a minute" in refused(late, 429, "rate_limited")["detail"]
    wait = int(late.headers["retry-after"])
    assert 1 <= wait <= 20
    nightly = team.agent("nightly")
    assert [offer(nightly, n).status_code for n in range(5)] == [201] * 5
    earlier = """UPDATE policy_pace SET rested_at = rested_at - %s * interval '1 s'
    WHERE agent_id IN (SELECT id FROM accounts_agent WHERE workspace_id = %s)"""
    sql(earlier, wait, team.id)
    assert [offer(agent, key).status_code for key in ("late", "later")] == [201, 429]


@pytest.mark.parametrize("switch", [{}, {"agent": " BUILDER "}])
def test_a_pause_blocks_submits_and_claims_and_nothing_else(team, new_team, agent, reviewer, switch):
    approved, pending = reviewer.approve(agent.submit()), agent.submit()
    running = ok(offer(agent, "runs", claim=True))
    for _ in range(2):
        paused = ok(reviewer.post("pause", **switch))
    assert (
        paused == ok(reviewer.get("paused")) == {"workspace": not switch, "agents": ["builder"] * len(switch)}
    )
    for reply in (offer(agent, 1), offer(agent, 2, "make", queue=False), agent.claim(approved)):
        refused(reply, 423, "paused")
        assert reply.headers["retry-after"] == "2"
    assert offer(team.agent("other"), 1).status_code == (201 if switch else 423)
    ok(offer(new_team().agent(), 1))
    ok(agent.post(f"calls/{running['id']}/outcome", status="succeeded"))
    reviewer.approve(pending)

    assert ok(team.person("admin").post("resume", **switch)) == {"workspace": False, "agents": []}
    assert ok(agent.claim(approved))["claimed"]
    kind = "agent" if switch else "workspace"
    assert kinds(team, ".paused", ".resumed") == [f"{kind}.paused", f"{kind}.resumed"]


def test_who_may_switch(team, agent, reviewer):
    for caller, verb in [
        (agent, "pause"),
        (agent, "resume"),
        (team.person("auditor"), "pause"),
        (reviewer, "resume"),
    ]:
        refused(caller.post(verb), 403)
    refused(agent.get("paused"), 403)
    assert "'nobody'" in refused(reviewer.post("pause", agent="nobody"), 404)["detail"]
    admin = team.person("admin")
    ok(admin.post("pause", agent="builder"))
    ok(admin.post("pause"))
    assert admin.post("resume", agent=" ").is_client_error
    assert ok(admin.post("resume")) == {"workspace": False, "agents": ["builder"]}


def test_a_paused_run_is_offered_as_soon_as_the_command_resumes_it(server, team, agent, reviewer):
    run = ok(agent.post("runs", run="r", profile="p", lease="l"))
    ok(agent.post(f"runs/{run['id']}/park", lease="l", call=reviewer.approve(agent.submit(run="r"))["id"]))
    ok(reviewer.post("pause"))
    assert ok(agent.post("runs/ready", profile="p"))["items"] == []
    with ThreadPoolExecutor(1) as thread:
        polling = thread.submit(agent.post, "runs/ready", profile="p", wait=60)
        time.sleep(0.1)
        assert not polling.done()
        assert server.cli("resume", "--workspace", team.name).strip() == "Nothing is paused."
        assert [each["id"] for each in ok(polling.result())["items"]] == [run["id"]]
    assert "agent builder" in server.cli("pause", "--agent", "Builder", "--workspace", team.name)
    assert ok(agent.post("runs/ready", profile="p"))["items"] == []
