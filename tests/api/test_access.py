import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness.api import ok, refused
from harness.server import wait_until
from harness.team import sql

from accounts import actions
from accounts.models import Token, User


def every_request_about(call):
    claim, lease = {"digest": call["digest"]}, {"lease": "l"}
    of_call = {
        "decision": {"action": "approve", **claim},
        "claim": claim,
        "heartbeat": {},
        "outcome": {"status": "failed"},
        "cancel": {},
        "settle": {"status": "failed", "reason": "r"},
    }
    of_run = {
        "lease": lease,
        "heartbeat": lease,
        "park": {"call": call["id"], **lease},
        "finish": {"stop_reason": "s", **lease},
        "stop": {},
    }
    return {f"calls/{call['id']}/{verb}": body for verb, body in of_call.items()} | {
        f"runs/{call['run_id']}/{verb}": body for verb, body in of_run.items()
    }


def is_for_people(path):
    return path.endswith(("decision", "settle", "stop"))


def test_an_agent_cannot_decide(agent):
    call = agent.submit()
    for path, body in every_request_about(call).items():
        if is_for_people(path):
            refused(agent.post(path, **body), 403)
    assert agent.read(call)["status"] == "pending"


@pytest.mark.parametrize("role", ["auditor", "admin"])
def test_other_roles_read_but_change_nothing(team, agent, role):
    call, person = agent.submit(), team.person(role)
    for path, body in every_request_about(call).items():
        refused(person.post(path, **body), 403)
    assert person.read(call)["status"] == "pending"


def test_a_reviewer_cannot_act_as_an_agent(agent, reviewer):
    for path, body in every_request_about(reviewer.approve(agent.submit())).items():
        if not is_for_people(path):
            refused(reviewer.post(path, **body), 403)
    refused(reviewer.post("calls", run="r", call_id="1", tool="t", input={}), 403)


def test_nothing_crosses_agents_or_workspaces(team, new_team, agent):
    call, elsewhere = agent.submit(run="r"), new_team()
    boss = elsewhere.person("reviewer", "admin", "auditor")
    for outsider in (team.agent("other"), elsewhere.agent(agent.name), boss):
        refused(outsider.get(f"calls/{call['id']}", wait=5), 404)
        refused(outsider.get(f"runs/{call['run_id']}"), 404)
        assert ok(outsider.get("calls"))["items"] == ok(outsider.get("runs", run="r"))["items"] == []
        for path, body in every_request_about(call).items():
            refused(outsider.post(path, **body), 404 if is_for_people(path) == (outsider is boss) else 403)
    assert elsewhere.agent(agent.name).submit(run="r")["id"] != call["id"]
    assert agent.read(call)["status"] == "pending"


def test_a_persons_token_is_for_one_workspace(new_team, agent, reviewer):
    same_person_elsewhere = new_team().person("reviewer", email=reviewer.name)
    refused(same_person_elsewhere.decide(agent.submit(), "approve"), 404)


@pytest.mark.parametrize("header", [None, b"Bearer", b"Bearer nonsense", b"Basic abc", b"Bearer \xff\xfe"])
def test_a_missing_or_wrong_token_is_refused(server, header):
    response = httpx.get(f"{server.url}/api/v1/calls", headers={"Authorization": header} if header else {})
    refused(response, 401)
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_token_is_stored_only_as_a_hash(agent):
    assert agent.token[14:] not in str(
        [sql(f"SELECT stored::text FROM {table} stored") for table in ("accounts_token", "audit_event")]
    )


def test_a_revoked_token_stops_working_even_in_mid_wait(team, agent, reviewer):
    call = agent.submit()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(agent.get, f"calls/{call['id']}", wait=60)
        time.sleep(0.2)
        actions.revoke_token(team.operator, Token.objects.get(agent__workspace=team.id).pk)
        wait_until(lambda: agent.get("me").status_code == 401, "the revocation", timeout=1)
        reviewer.approve(call)
        refused(waiting.result(20), 401)


def test_a_token_that_is_revoked_while_its_body_is_held_back_decides_nothing(server, team, agent, reviewer):
    call = agent.submit()
    body = json.dumps({"action": "approve", "digest": call["digest"]}).encode()

    def held_back():
        time.sleep(0.2)
        actions.revoke_token(team.operator, Token.objects.get(user__email=reviewer.name).pk)
        wait_until(lambda: reviewer.get("me").status_code == 401, "the revocation")
        yield body

    headers = {"Content-Length": str(len(body))}
    refused(reviewer.http.post(f"calls/{call['id']}/decision", content=held_back(), headers=headers), 401)
    assert agent.read(call)["status"] == "pending"


def test_an_unused_approval_lapses_with_its_authors_role(team, agent, reviewer):
    call = reviewer.approve(agent.submit())
    actions.remove_roles(team.operator, reviewer.name, ["reviewer"])
    assert refused(agent.claim(call), 409, "not_approved")["call"]["status"] == "pending"
    assert ok(agent.claim(team.person("reviewer").approve(call)))["claimed"]


def test_a_deactivated_persons_token_stops_working(reviewer):
    assert ok(reviewer.get("me"))["roles"] == ["reviewer"]
    User.objects.filter(email=reviewer.name).update(is_active=False)
    wait_until(lambda: reviewer.get("me").status_code == 401, "the deactivation", timeout=1)


def test_a_removed_person_is_locked_out_for_good(team, server):
    person = team.person("reviewer", "auditor")
    assert server.cli("user", "remove", person.name, "--role", "Reviewer", "--workspace", team.name).endswith(
        "auditor"
    )
    assert ok(person.get("me"))["roles"] == ["auditor"]
    server.cli("user", "remove", person.name, "--workspace", team.name)
    actions.add_user(team.operator, person.name, ["reviewer"])
    refused(person.get("me"), 401)
