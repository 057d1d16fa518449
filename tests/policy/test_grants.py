"""Approve and remember, through the API."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import ok, refused
from harness.team import events, sql

from accounts import actions
from approvals.actions import erasing
from approvals.actions.remembering import MOST_LIVE
from common import executors
from policy.models import Grant, Version

WIDE = {"scope": "subcommand", "for": "agent"}


def remember(agent, reviewer, wish=WIDE, command="pytest -q", **fields):
    call = agent.submit(command, **fields)
    assert ok(reviewer.decide(call, "approve", remember=wish))["status"] == "approved"
    return call, ok(reviewer.get("grants"))["items"][0]


def finish(agent, call):
    ok(agent.claim(call))
    ok(agent.post(f"calls/{call['id']}/outcome", status="succeeded"))


def test_true_means_this_exact_call_in_this_run_for_an_hour(team, agent, reviewer):
    call, grant = remember(agent, reviewer, True, run="one")
    stored = Grant.objects.get(pk=grant["id"])
    assert (grant["run"], (stored.expires_at - stored.created_at).total_seconds()) == ("one", 3600)
    again = agent.submit("pytest -q", run="one", call_id="2", claim=True)
    assert again["claimed"] and again["policy"]["grants"] == [grant["id"]]
    assert agent.submit("pytest -x", run="one", call_id="3")["status"] == "pending"
    assert agent.submit("pytest -q", run="two")["status"] == "pending"
    assert team.agent("other").submit("pytest -q", run="one")["status"] == "pending"
    assert ok(reviewer.get("grants"))["items"][0]["uses"] == 1
    assert [each.kind for each in events(call)] == ["call.submitted", "call.approved", "grant.created"]


def test_what_is_saved_is_what_was_offered(agent, reviewer):
    call = agent.submit("pytest -q")
    _, offer = ok(reviewer.get(f"calls/{call['id']}/scopes"))["items"]
    ok(reviewer.decide(call, "approve", remember=WIDE | {"checksum": offer["checksum"]}))
    assert [each["words"] for each in ok(reviewer.get("grants"))["items"]] == [offer["words"]]
    assert agent.submit("pytest tests/a.py")["status"] == "approved"
    assert agent.submit("pytest && rm a")["status"] == "pending"
    assert ok(reviewer.get(f"calls/{call['id']}/scopes"))["items"] == []


def test_a_bad_wish_approves_nothing(agent, reviewer):
    call = agent.submit("rm -rf build")
    for wish, field in [
        ({"scope": "subcommand"}, "remember.scope"),
        ({"checksum": "other words"}, "remember.scope"),
        ({"seconds": 30 * 86400 + 1}, "remember.seconds"),
        ({"seconds": 0}, "remember.seconds"),
        ({"for": "workspace"}, "remember.for"),
        ("always", "remember"),
    ]:
        assert refused(reviewer.decide(call, "approve", remember=wish), 422)["errors"][0]["field"] == field
    assert '{"scope": "exact"' in refused(reviewer.decide(call, "approve", remember="exact"), 422)["detail"]
    refused(reviewer.decide(call, "edit", input={"command": "ls"}, remember=True), 422)
    assert agent.read(call)["status"] == "pending"
    ok(reviewer.decide(call, "approve", remember=False))
    refused(reviewer.decide(call, "approve", remember=True), 409, "already_decided")
    assert ok(reviewer.get("grants"))["items"] == []


def test_an_ask_rule_beats_grants_and_none_is_offered_under_it(team, agent, reviewer):
    earlier = agent.submit("pytest -x")
    remember(agent, reviewer)
    source = "rules: [{name: Always, when: 'true', then: ask}]"
    Version.objects.create(workspace_id=team.id, number=1, source=source, author="")
    for call in (earlier, agent.submit("pytest -q")):
        assert ok(reviewer.get(f"calls/{call['id']}/scopes"))["items"] == []
        assert "every such call" in refused(reviewer.decide(call, "approve", remember=True), 422)["detail"]
        assert agent.read(call)["status"] == "pending"


@pytest.mark.parametrize("state", ["revoked", "expired", "suspended"])
def test_the_end_of_a_grant_stops_a_call_that_is_not_yet_claimed(team, agent, reviewer, state):
    admin = team.person("admin")
    original, grant = remember(agent, reviewer)
    allowed = agent.submit("pytest -x")
    assert allowed["status"] == "approved"
    if state == "revoked":
        for person in (admin, reviewer):
            ok(person.post(f"grants/{grant['id']}/revoke"))
        assert [each.actor_name for each in events(original) if each.kind == "grant.revoked"] == [admin.name]
    elif state == "expired":
        sql("UPDATE policy_grant SET expires_at = now() WHERE id = %s", grant["id"])
    else:
        actions.remove_roles(team.operator, reviewer.name, ["reviewer"])
    assert refused(agent.claim(allowed), 409, "not_approved")["call"]["status"] == "pending"
    assert agent.submit("pytest -x")["status"] == "pending"
    assert [each["state"] for each in ok(admin.get("grants", ended=state != "suspended"))["items"]] == [state]
    # A person approved that one, which stands for as long as they are a reviewer.
    if state == "suspended":
        assert refused(agent.claim(original), 409, "not_approved")["call"]["status"] == "pending"
    else:
        ok(agent.claim(original))


def test_who_may_see_and_revoke(team, new_team, agent, reviewer):
    call, grant = remember(agent, reviewer)
    auditor, outsider = team.person("auditor"), new_team().person("reviewer")
    for caller, status in ((agent, 403), (auditor, 403), (outsider, 404)):
        refused(caller.post(f"grants/{grant['id']}/revoke"), status)
        refused(caller.get(f"calls/{call['id']}/scopes"), status)
    for id in ("x", "9" * 30, uuid.uuid4()):
        refused(reviewer.post(f"grants/{id}/revoke"), 404)
    refused(agent.get("grants"), 403)
    assert ok(outsider.get("grants"))["items"] == [] and ok(auditor.get("grants"))["items"] == [grant]


def test_racing_for_the_last_place_approves_only_the_call_that_gets_it(agent, reviewer):
    _, grant = remember(agent, reviewer)
    copy = Grant.objects.filter(pk=grant["id"]).values().get() | {"id": None}
    Grant.objects.bulk_create(Grant(**copy) for _ in range(MOST_LIVE - 2))
    calls = [agent.submit(f"make part-{n}") for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda call: reviewer.decide(call, "approve", remember=True), calls))
    outcomes = sorted(
        (reply.status_code, agent.read(call)["status"]) for reply, call in zip(replies, calls, strict=True)
    )
    assert outcomes == [(200, "approved"), *[(422, "pending")] * 3]
    first = ok(reviewer.get("grants", limit=150))
    rest = ok(reviewer.get("grants", limit=150, cursor=first["next"]))
    assert (len(first["items"] + rest["items"]), rest["next"]) == (MOST_LIVE, None)


@pytest.mark.parametrize("what", ["calls/{id}", "runs/{run_id}"])
def test_erasing_its_call_ends_and_blanks_a_grant(team, agent, reviewer, what):
    call, grant = remember(agent, reviewer)
    finish(agent, call)
    ok(team.person("admin").post(f"{what.format_map(call)}/erase"))
    stored = Grant.objects.get(pk=grant["id"])
    assert stored.revoked_at and "pytest" not in stored.words + stored.scope_json
    assert agent.submit("pytest -q")["status"] == "pending"


def test_retention_lets_a_grant_run_its_course_and_blanks_it_then(team, agent, reviewer):
    call, grant = remember(agent, reviewer)
    finish(agent, call)
    sql("UPDATE approvals_call SET ended_at = now() - interval '2 days' WHERE id = %s", call["id"])
    sql("INSERT INTO approvals_retention (workspace_id, days) VALUES (%s, 1)", team.id)
    executors.run(erasing.apply_retention())
    assert agent.read(call)["erased_at"] and agent.submit("pytest -x")["status"] == "approved"
    assert ok(reviewer.post(f"grants/{grant['id']}/revoke"))["state"] == "revoked"
    executors.run(erasing.apply_retention())
    stored = Grant.objects.get(pk=grant["id"])
    assert "pytest" not in stored.words + stored.scope_json
