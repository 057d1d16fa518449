import hashlib
import json

import pytest
from harness.api import ok, refused
from harness.races import at_once
from harness.team import events
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from accounts import actions

READ = {"tool": "Read", "input": {"file_path": "notes.txt"}}


def test_a_risky_call_waits_for_a_person(agent, server):
    response = agent.post("calls", run="r", call_id="1", tool="Bash", input={"command": "make"}, goal="Ship")
    call = response.json()
    assert response.status_code == 201
    assert (call["status"], call["claimed"], call["message"], call["goal"]) == (
        "pending",
        False,
        None,
        "Ship",
    )
    assert call["url"] == f"{server.url}/calls/{call['id']}"


def test_an_unknown_tool_asks_whatever_its_name(agent):
    call = agent.submit(tool="read_file", input={"file_path": "a"}, claim=True)
    assert (call["status"], call["risk"], call["claimed"]) == ("pending", "opaque", False)


def test_a_plain_read_is_allowed_and_claimed_in_one_request(agent):
    call = agent.submit(**READ, claim=True)
    assert (call["status"], call["claimed"]) == ("running", True)
    assert [event.kind for event in events(call)] == ["call.submitted", "call.claimed"]


def test_a_read_of_a_secret_asks(agent):
    assert agent.submit(tool="Read", input={"file_path": ".env"}, claim=True)["status"] == "pending"


def test_a_repeat_claims_only_for_the_same_attempt(agent):
    def repeat(**fields):
        return agent.submit(**READ, run="r", claim=True, **fields)["claimed"]

    assert [repeat(attempt="a"), repeat(attempt="a"), repeat(attempt="b"), repeat()] == [
        True,
        True,
        False,
        False,
    ]


def test_a_repeat_returns_the_same_call_also_after_an_edit(agent, reviewer):
    call = agent.submit(run="r")
    ok(reviewer.decide(call, "edit", input={"command": "make test"}))
    again = agent.submit(run="r", claim=True)
    assert (again["id"], again["input"], again["claimed"]) == (call["id"], {"command": "make test"}, False)


@pytest.mark.parametrize("other", [{"tool": "Shell"}, {"input": {"command": "make test"}}, {"cwd": "/"}])
def test_the_same_ids_with_other_content_conflict(agent, other):
    first = {"run": "r", "call_id": "1", "tool": "Bash", "input": {"command": "make"}, "cwd": "/srv"}
    ok(agent.post("calls", **first))
    refused(agent.post("calls", **first | other), 409, "call_mismatch")


def test_racing_repeats_make_one_call(agent):
    calls = at_once(20, lambda _: agent.submit(run="r"))
    assert len({call["id"] for call in calls}) == len(events(calls[0])) == 1


def test_identical_calls_need_an_approval_each(agent, reviewer):
    first, second = agent.submit(run="r", call_id="1"), agent.submit(run="r", call_id="2")
    reviewer.approve(first)
    refused(agent.claim(second), 409, "not_approved")
    refused(reviewer.decide(second, "approve", digest=first["digest"]), 409, "stale_digest")


def test_a_call_takes_its_runs_goal_unless_it_has_its_own(agent):
    goals = [
        agent.submit(run="r", call_id=str(n), goal=goal)["goal"] for n, goal in enumerate(["A", None, "B"])
    ]
    assert goals == ["A", "A", "B"]


def test_a_probe_stores_nothing_that_would_wait(agent):
    body = {"run": "r", "call_id": "1", "tool": "Bash", "input": {"command": "make"}, "queue": False}
    refused(agent.post("calls", **body), 409, "needs_approval")
    assert ok(agent.get("calls"))["items"] == []
    queued = ok(agent.post("calls", **body | {"queue": True}))
    assert ok(agent.post("calls", **body))["id"] == queued["id"]


def test_the_cap_on_pending_calls_holds_in_a_race(team, reviewer):
    agent = team.agent("capped")
    actions.change_agent(team.operator, "capped", max_pending=5)

    def submit(n):
        return agent.post("calls", run=str(n), call_id="1", tool="Deploy", input={})

    responses = at_once(30, submit)
    assert sorted(response.status_code for response in responses) == [201] * 5 + [429] * 25
    assert submit("more").headers["retry-after"]
    kept = next(response.json() for response in responses if response.is_success)
    assert submit(kept["run"]).status_code == 200
    assert agent.submit(**READ)["status"] == "approved"
    reviewer.approve(kept)
    assert submit("more").status_code == 201


def test_input_survives_to_the_letter(agent, reviewer):
    input = (
        '{"id":18446744073709551617,"price":0.10000000000000000001,"one":1.0,"power":1e0,"huge":1e400,'
        '"text":"a\\u0000b\\r\\n日本語 👩‍👩‍👧 \'%s%(id)s","\\u0000":[null,{}]}'
    )
    body = f'{{"run":"r","call_id":"1","tool":"pay","goal":"a\\u0000b","input":{input}}}'
    call = ok(agent.http.post("calls", content=body.encode()))
    reviewer.approve(call)
    assert f'"input":{input},' in agent.claim(call).text


_text = st.text(st.characters(codec="utf-8"), max_size=8)
_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_text, inner, max_size=3),
    max_leaves=10,
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(input=st.dictionaries(_text, _values, max_size=4), tool=st.sampled_from(["Bash", "Read", "Edit", "x"]))
def test_any_json_input_comes_back_as_it_went(agent, input, tool):
    call = agent.submit(tool=tool, input=input)
    assert json.dumps(agent.read(call)["input"]) == json.dumps(input)


def test_an_event_holds_only_a_salted_hash_of_the_content(agent):
    [event] = events(agent.submit("echo private-words", goal="private-goal", run="private-run"))
    assert "private" not in repr(vars(event))
    content = event.content
    assert content.body["input"] == {"command": "echo private-words"}
    assert hashlib.sha256(bytes(content.salt) + content.body_json.encode()).digest() == event.content_hash
    assert len(content.salt) == 16


def test_lists_page_newest_first_and_filter(agent, reviewer):
    calls = [agent.submit(run="r", call_id=str(n)) for n in range(5)]
    other = agent.submit(run="other")
    reviewer.approve(calls[1])
    first = ok(reviewer.get("calls", status="Pending", run="r", limit=3))
    second = ok(reviewer.get("calls", status="pending", run="r", limit=3, cursor=first["next"]))
    assert [call["call_id"] for call in first["items"] + second["items"]] == ["4", "3", "2", "0"]
    assert second["next"] is None
    assert ok(agent.get("calls", status="pending,approved"))["items"][0]["id"] == other["id"]


def test_a_page_of_large_calls_ends_early(agent):
    for _ in range(4):
        agent.submit(tool="upload", input={"text": "x " * 1_900_000})
    page = ok(agent.get("calls"))
    assert len(page["items"]) < 4
    assert len(page["items"] + ok(agent.get("calls", cursor=page["next"]))["items"]) == 4
