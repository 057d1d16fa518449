import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness.api import ok, refused
from harness.races import at_once
from harness.team import events

REFUND = {
    "tool": "refund",
    "input": {"amount": 500, "note": "late"},
    "schema": {"type": "object", "properties": {"amount": {"type": "number", "maximum": 999.5}}},
}
QUESTION = {
    "tool": "AskUserQuestion",
    "input": {
        "questions": [{"question": "Which?", "header": "Pick", "options": [{"label": "A"}, {"label": "B"}]}]
    },
}


def test_an_approval_records_who_saw_what(agent, reviewer):
    call = agent.submit()
    decided = ok(reviewer.decide(call, "approve", reason=" Fine.\r\n"))
    assert (decided["status"], decided["message"]) == ("approved", None)
    assert (decided["decision"]["by"], decided["decision"]["reason"]) == (reviewer.name, "Fine.")
    event = events(call)[-1]
    assert (event.kind, event.actor_name, event.channel) == ("call.approved", reviewer.name, "api")
    assert event.data["digest"] == call["digest"]


def test_an_edit_is_analysed_again_and_the_model_is_told(agent, reviewer):
    call = agent.submit(tool="Write", input={"file_path": "a.txt", "content": "x", "extra": 1})
    edited = ok(
        reviewer.decide(call, "edit", input={"file_path": "b.txt", "content": "x"}, reason="Wrong file")
    )
    assert "/srv/app/b.txt" in edited["summary"]
    refused(agent.claim(call), 409, "stale_digest")
    claimed = ok(agent.claim(edited))
    assert claimed["input"] == {"file_path": "b.txt", "content": "x"}
    for told in ("edited", "file_path is now: b.txt", "extra was removed", "Wrong file"):
        assert told in claimed["message"]
    assert "content" not in claimed["message"]
    assert [event.content.body["input"]["file_path"] for event in events(call)[:2]] == ["a.txt", "b.txt"]


def test_an_edit_that_changes_nothing_is_an_approval(agent, reviewer):
    decided = ok(reviewer.decide(agent.submit(**REFUND), "edit", input={"note": "late", "amount": 500}))
    assert (decided["decision"]["action"], decided["edited"], decided["message"]) == ("approve", False, None)


@pytest.mark.parametrize(
    ("fields", "input", "field"),
    [
        (REFUND, {"amount": "5"}, "input.amount"),
        (REFUND, {"amount": 999.6}, "input.amount"),
        ({}, {}, "input"),
    ],
)
def test_an_edit_must_fit_the_schema(agent, reviewer, fields, input, field):
    call = agent.submit(**fields)
    assert refused(reviewer.decide(call, "edit", input=input), 422)["errors"][0]["field"] == field
    assert agent.read(call)["status"] == "pending"


def test_an_agents_schema_makes_the_server_fetch_nothing(agent, reviewer, tmp_path):
    fetched = []

    class Schemas(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    (tmp_path / "open.json").write_text("{}")
    with HTTPServer(("127.0.0.1", 0), Schemas) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        for address in (f"http://127.0.0.1:{site.server_port}/s.json", (tmp_path / "open.json").as_uri()):
            call = agent.submit(tool="t", input={}, schema={"$ref": address})
            assert (
                "schema is unusable" in refused(reviewer.decide(call, "edit", input={"a": 1}), 422)["detail"]
            )
        site.shutdown()
    assert fetched == []


def test_a_denial_carries_its_reason_and_alternative(agent, reviewer):
    call = agent.submit()
    ok(reviewer.decide(call, "deny", reason="Not on Friday", alternative="Deploy to staging"))
    message = refused(agent.claim(call), 409, "not_approved")["call"]["message"]
    assert "Not on Friday" in message
    assert "Deploy to staging" in message
    assert events(call)[-1].content.body == {"reason": "Not on Friday", "alternative": "Deploy to staging"}


def test_a_redirect_carries_its_instruction(agent, reviewer):
    decided = ok(reviewer.decide(agent.submit(), "redirect", instruction="Fix the tests first"))
    assert decided["status"] == "redirected"
    assert decided["message"].endswith("Fix the tests first")


@pytest.mark.parametrize(
    ("action", "fields", "field"),
    [
        ("deny", {}, "reason"),
        ("deny", {"reason": " \n"}, "reason"),
        ("redirect", {"instruction": ""}, "instruction"),
        ("edit", {"input": []}, "input"),
        ("approve", {"input": {"command": "ls"}}, "input"),
        ("answer", {"answers": {}}, "action"),
        ("allow", {}, "action"),
    ],
)
def test_an_incomplete_decision_names_the_field(agent, reviewer, action, fields, field):
    call = agent.submit()
    assert refused(reviewer.decide(call, action, **fields), 422)["errors"][0]["field"] == field
    assert agent.read(call)["status"] == "pending"


def test_deny_and_stop_ends_the_whole_run(agent, reviewer):
    call, waiting, approved, running = (agent.submit(run="r", call_id=str(n)) for n in range(4))
    bystander = agent.submit()
    reviewer.approve(approved)
    ok(agent.claim(reviewer.approve(running)))
    assert ok(reviewer.decide(call, "deny", reason="Off track", stop=True))["run_stopped"]
    statuses = [agent.read(each)["status"] for each in (waiting, approved, running, bystander)]
    assert statuses == ["cancelled", "cancelled", "running", "pending"]
    for fields in ({}, {"queue": False}, {"tool": "Read", "input": {"file_path": "a"}, "claim": True}):
        later = agent.submit(run="r", call_id=json.dumps(fields), **fields)
        assert (later["status"], later["run_stopped"], later["decision"]) == ("denied", True, None)
        assert "Off track" in later["message"]


def test_a_stop_that_loses_its_race_stops_nothing(agent, reviewer):
    call = reviewer.approve(agent.submit(run="r"))
    refused(reviewer.decide(call, "deny", reason="No", stop=True), 409)
    assert agent.submit(run="r", call_id="2")["status"] == "pending"


def test_no_call_slips_past_a_stop(agent, reviewer):
    first = agent.submit(run="r", call_id="first")
    at_once(
        30,
        lambda n: (
            agent.submit(run="r", call_id=str(n))
            if n != 15
            else ok(reviewer.decide(first, "deny", reason="No", stop=True))
        ),
    )
    assert ok(agent.get("calls", status="pending"))["items"] == []


def test_a_question_takes_complete_answers_only(agent, reviewer):
    call = agent.submit(**QUESTION)
    refused(reviewer.decide(call, "approve"), 422)
    assert "Which?" in refused(reviewer.decide(call, "answer", answers={}), 422)["detail"]
    answered = ok(reviewer.decide(call, "answer", answers={"Which?": "B"}))
    assert (answered["status"], answered["decision"]["answers"]) == ("answered", {"Which?": "B"})


def test_of_50_racing_decisions_one_wins_and_the_rest_learn_who(team, agent):
    reviewers = [team.person("reviewer") for _ in range(5)]
    kinds = [("approve", {}), ("deny", {"reason": "No"}), ("edit", {"input": {"command": "ls"}})]
    call = agent.submit()
    responses = at_once(50, lambda n: reviewers[n % 5].decide(call, kinds[n % 3][0], **kinds[n % 3][1]))
    [winner] = [response.json() for response in responses if response.is_success]
    for response in responses:
        if not response.is_success:
            problem = refused(response, 409, "already_decided")
            assert winner["decision"]["by"] in problem["detail"]
            assert problem["call"]["decision"] == winner["decision"]
    assert len(events(call)) == 2
