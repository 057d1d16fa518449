import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import ok, refused
from harness.races import at_once
from harness.team import run_out_of_time, sql


@pytest.fixture
def run(agent):
    return ok(agent.post("runs", run="r", goal="Ship", profile="p", state={"cwd": "/srv"}, lease="first"))


@pytest.fixture
def call(agent, run):
    return agent.submit(run="r")


def act(agent, run, verb, lease="first", **fields):
    return agent.post(f"runs/{run['id']}/{verb}", lease=lease, **fields)


def ready(agent, **fields):
    return [run["run"] for run in ok(agent.post("runs/ready", **{"profile": "p"} | fields))["items"]]


def test_starting_again_is_harmless_only_for_the_holder(agent, run):
    assert ok(agent.post("runs", run="r", profile="p", lease="first"))["id"] == run["id"]
    refused(agent.post("runs", run="r", profile="p", lease="other"), 409)


def test_a_decision_wakes_the_worker_of_a_parked_run(team, agent, reviewer, run, call):
    ok(act(agent, run, "park", call=call["id"]))
    refused(act(agent, run, "lease", "second"), 409, "not_ready")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(ready, agent, wait=60)
        time.sleep(0.2)
        assert not waiting.done()
        reviewer.approve(call)
        assert waiting.result(20) == ["r"]
    assert ready(agent, profile="other") == ready(agent, skip=[run["id"]]) == ready(team.agent("other")) == []
    leased = ok(act(agent, run, "lease", "second"))
    assert (leased["state"], leased["call"]["status"]) == ({"cwd": "/srv"}, "approved")
    assert ready(agent) == []


def test_a_decision_made_before_parking_is_not_lost(agent, reviewer, run, call):
    reviewer.approve(call)
    assert ready(agent) == []
    ok(act(agent, run, "park", call=call["id"]))
    assert ready(agent) == ["r"]


def test_an_expiry_resumes_the_run_too(agent, run, call):
    ok(act(agent, run, "park", call=call["id"]))
    run_out_of_time(call)
    assert ready(agent, wait=30) == ["r"]


def test_of_racing_workers_one_gets_the_lease(agent, reviewer, run, call):
    ok(act(agent, run, "park", call=reviewer.approve(call)["id"]))
    responses = at_once(20, lambda n: act(agent, run, "lease", str(n)))
    assert sorted(response.status_code for response in responses) == [200] + [409] * 19


def test_a_dead_drivers_run_passes_to_another(agent, run):
    lapse = "UPDATE approvals_run SET lease_until = now() - interval '1 s' WHERE id = %s"
    sql(lapse, run["id"])
    ok(act(agent, run, "heartbeat"))
    assert ready(agent) == []
    sql(lapse, run["id"])
    assert ready(agent) == ["r"]
    ok(act(agent, run, "lease", "second"))
    refused(act(agent, run, "heartbeat"), 409, "lease_lost")
    refused(act(agent, run, "finish", stop_reason="end_turn"), 409, "lease_lost")


def test_usage_adds_up_once_for_each_leg(agent, reviewer, run, call):
    for _ in range(2):
        ok(act(agent, run, "park", call=call["id"], input_tokens=10, cost_usd=0.1, model="m"))
    reviewer.approve(call)
    ok(act(agent, run, "lease", "second"))
    for _ in range(2):
        ok(act(agent, run, "finish", "second", stop_reason="max_tokens", input_tokens=5, cost_usd=0.2))
    [ended] = ok(reviewer.get("runs", run="r"))["items"]
    assert (ended["status"], ended["stop_reason"], ended["model"]) == ("finished", "max_tokens", "m")
    assert (ended["input_tokens"], ended["cost_usd"]) == (15, 0.3)
    assert agent.read(call)["cause"] == "run_finished"


def test_a_run_parks_only_on_its_own_call(agent, run):
    refused(act(agent, run, "park", call=agent.submit()["id"]), 422)


def test_stopping_a_parked_run_lets_it_end(agent, reviewer, run, call):
    ok(act(agent, run, "park", call=call["id"]))
    assert ok(reviewer.post(f"runs/{run['id']}/stop", reason="Enough"))["stopped"]
    assert ok(act(agent, run, "lease", "second"))["call"]["run_stopped"]
