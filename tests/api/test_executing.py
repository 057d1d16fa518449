import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from harness.api import ok, refused
from harness.races import at_once
from harness.server import wait_until
from harness.team import events, run_out_of_time, sql


@pytest.fixture
def approved(agent, reviewer):
    return reviewer.approve(agent.submit())


@pytest.fixture
def running(agent, approved):
    return ok(agent.claim(approved, attempt="first"))


def report(agent, call, status, **fields):
    return agent.post(f"calls/{call['id']}/outcome", status=status, **fields)


@pytest.mark.parametrize("attempt", [lambda n: {"attempt": str(n)}, lambda n: {}])
def test_of_50_racing_claims_one_wins(agent, approved, attempt):
    responses = at_once(50, lambda n: agent.claim(approved, **attempt(n)))
    assert sorted(response.status_code for response in responses) == [200] + [409] * 49
    assert sum(response.json().get("claimed", False) for response in responses) == 1
    assert [event.kind for event in events(approved)].count("call.claimed") == 1


def test_a_lost_reply_can_be_asked_for_again_only_while_running(agent, running):
    assert ok(agent.claim(running, attempt="first"))["claimed"]
    assert not agent.read(running)["claimed"]
    ok(report(agent, running, "succeeded", output="deployed"))
    told = refused(agent.claim(running, attempt="first"), 409, "already_claimed")["call"]["message"]
    assert "already run" in told
    assert "deployed" in told


def test_an_outcome_is_final_and_needs_a_claim(agent, reviewer, running):
    refused(report(agent, reviewer.approve(agent.submit()), "succeeded"), 409)
    assert ok(report(agent, running, "failed", output={"code": 2}))["output"] == {"code": 2}
    assert ok(report(agent, running, "failed"))["output"] == {"code": 2}
    refused(report(agent, running, "succeeded"), 409)


def test_a_changed_precondition_voids_the_approval(agent, reviewer):
    call = reviewer.approve(agent.submit(preconditions={"deploy.sh": "aa", "size": 1}))
    refused(agent.claim(call), 422)
    problem = refused(
        agent.claim(call, preconditions={"deploy.sh": "bb", "size": 1}), 409, "preconditions_changed"
    )
    assert problem["call"]["status"] == "cancelled"
    assert "deploy.sh" in problem["call"]["message"]
    refused(agent.claim(call, preconditions={"deploy.sh": "aa", "size": 1}), 409, "not_approved")


def test_unchanged_preconditions_let_it_run(agent, reviewer):
    call = reviewer.approve(agent.submit(preconditions={"a": {"x": 1, "y": 2}}))
    assert ok(agent.claim(call, preconditions={"a": {"y": 2, "x": 1}}))["claimed"]


def test_only_an_unclaimed_call_can_be_withdrawn(agent, reviewer, running):
    call = agent.submit()
    for _ in range(2):
        assert ok(agent.post(f"calls/{call['id']}/cancel"))["status"] == "cancelled"
    assert "withdrew" in refused(reviewer.decide(call, "approve"), 409)["detail"]
    refused(agent.post(f"calls/{running['id']}/cancel"), 409)


def test_a_call_waits_72_hours_by_default(agent):
    call = agent.submit()
    assert datetime.fromisoformat(call["deadline"]) - datetime.fromisoformat(call["created_at"]) == timedelta(
        hours=72
    )


def test_the_sweep_expires_a_call_and_blames_nobody(agent):
    call = agent.submit(expires_in=0.2)
    wait_until(lambda: len(events(call)) == 2, "the sweep")
    event, expired = events(call)[-1], agent.read(call)
    assert (event.kind, event.actor_kind, expired["decision"]) == ("call.expired", "system", None)
    assert "expired" in expired["message"]
    assert "denied" not in expired["message"]


def test_a_deadline_holds_before_the_sweep_gets_there(agent, reviewer, approved):
    pending = agent.submit()
    run_out_of_time(pending)
    assert refused(reviewer.decide(pending, "approve"), 409)["call"]["status"] == "expired"
    run_out_of_time(approved)
    assert refused(agent.claim(approved), 409)["call"]["cause"] == "unclaimed"


def test_approval_does_not_extend_the_agents_own_deadline(agent, reviewer):
    call = agent.submit(expires_in=600)
    assert reviewer.approve(call)["deadline"] == call["deadline"]


def test_a_heartbeat_renews_the_claim(agent, running):
    assert ok(agent.post(f"calls/{running['id']}/heartbeat"))["deadline"] > running["deadline"]


def test_a_silent_claim_becomes_unknown_and_never_runs_again(agent, running):
    run_out_of_time(running)
    problem = refused(agent.claim(running, attempt="first"), 409, "already_claimed")
    assert problem["call"]["status"] == "unknown"
    assert "unknown" in problem["call"]["message"]
    assert ok(report(agent, running, "succeeded"))["status"] == "succeeded"


def test_a_person_settles_an_unknown_outcome(agent, reviewer, running):
    path, body = f"calls/{running['id']}/settle", {"status": "failed", "reason": "Nothing was deployed"}
    refused(reviewer.post(path, **body), 409)
    run_out_of_time(running)
    refused(agent.post(path, **body), 403)
    assert "Nothing was deployed" in ok(reviewer.post(path, **body))["message"]


def test_a_wait_ends_with_the_decision(agent, reviewer):
    call = agent.submit()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(agent.read, call, wait=60)
        time.sleep(0.2)
        assert not waiting.done()
        reviewer.approve(call)
        assert waiting.result(20)["status"] == "approved"


def test_a_wait_ends_with_the_expiry_or_its_own_time(agent):
    assert agent.read(agent.submit(expires_in=0.3), wait=60)["status"] == "expired"
    assert agent.read(agent.submit(), wait=0.1)["status"] == "pending"


def test_a_wait_catches_up_after_the_listener_lost_its_connection(agent):
    call = agent.submit()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(agent.read, call, wait=60)
        time.sleep(0.2)
        sql(
            "UPDATE approvals_call SET status = 'cancelled', cause = 'withdrawn', deadline = NULL "
            "WHERE id = %s",
            call["id"],
        )
        assert sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'LISTEN signoff'")
        assert waiting.result(20)["status"] == "cancelled"
