"""People get placeholders, wherever a secret was written. The agent gets what it sent."""

import json
import logging
import re

import pytest
from harness.api import ok, refused
from harness.team import events, sql

from signoff.logs import Text

SECRET = "hunter2-s3cret"
COMMAND = f"DB_PASSWORD={SECRET} ./migrate"
GITHUB = "ghp_" + "a1B2" * 9
PLACEHOLDER = re.compile(r"\[secret-\w+\]")


def placeholder_in(text):
    return PLACEHOLDER.search(text)[0]


def logged(team):
    rows = sql(
        """SELECT data_json, body_json FROM audit_event LEFT JOIN audit_content ON event_id = id
        WHERE workspace_id = %s""",
        team.id,
    )
    return str(rows)


def reveal(person, call, placeholder):
    return person.post(f"calls/{call['id']}/reveal", placeholder=placeholder)


def test_no_reply_to_a_person_and_no_event_holds_a_secret(team, agent, reviewer):
    said = f"with password={SECRET}"
    run = ok(agent.post("runs", run="r", profile="p", lease="l", goal=said))
    sent = {"preconditions": {"token": SECRET}, "evidence": {"log": said}, "observed": {"content": said}}
    call = agent.submit(COMMAND, run="r", reason=said, cwd=f"/srv/{GITHUB}", **sent)
    assert (call["input"], call["goal"], call["reason"]) == ({"command": COMMAND}, said, said)

    seen = reviewer.read(call)
    edit = {"command": seen["input"]["command"] + " --dry-run"}
    replies = [seen, edited := ok(reviewer.decide(seen, "edit", input=edit, reason=said))]
    claimed = ok(agent.claim(edited, preconditions=sent["preconditions"]))
    assert claimed["input"] == {"command": f"{COMMAND} --dry-run"}
    assert f"{COMMAND} --dry-run" in claimed["message"]
    assert ok(agent.post(f"calls/{call['id']}/outcome", status="failed", output=said))["output"] == said
    replies.append(refused(reviewer.decide(seen, "approve"), 409))

    withdrawn, redirected, cancelled = (agent.submit(run="r", call_id=name, goal=said) for name in "abc")
    ok(agent.post(f"calls/{withdrawn['id']}/cancel", reason=said))
    replies.append(ok(reviewer.decide(redirected, "redirect", instruction=said)))
    replies.append(ok(reviewer.post(f"runs/{run['id']}/stop", reason=said)))
    for ended in (redirected, cancelled, agent.submit(run="r", call_id="late")):
        assert said in agent.read(ended)["message"]
    ok(agent.post(f"runs/{run['id']}/finish", lease="l", stop_reason="done", result=said))
    replies += [ok(reviewer.get("calls")), ok(team.person("auditor").get("runs"))]

    for text in (*map(json.dumps, replies), logged(team)):
        assert SECRET not in text
        assert GITHUB not in text
        assert PLACEHOLDER.search(text)
    assert sql("SELECT salt FROM approvals_call WHERE id = %s", call["id"])[0][0] not in logged(team)


def test_a_goal_that_came_with_an_earlier_call_is_masked_and_can_be_revealed(agent, reviewer):
    agent.submit(run="r", goal=COMMAND)
    seen = reviewer.read(agent.submit(run="r", call_id="2"))
    assert ok(reveal(reviewer, seen, placeholder_in(seen["goal"])))["value"] == SECRET


def test_an_untouched_edit_is_an_approval_and_a_number_stays_one(agent, reviewer):
    input = {"card": {"cvv": 123}, "password": SECRET, "amount": 5}
    seen = reviewer.read(agent.submit(tool="charge", input=input))
    assert PLACEHOLDER.fullmatch(seen["input"]["card"]["cvv"])
    assert not ok(reviewer.decide(seen, "edit", input=seen["input"]))["edited"]
    assert ok(agent.claim(seen))["input"] == input


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo {own}", "would show"),
        ("DB_PASSWORD={own} ./migrate {own}", "would show"),
        ("DB_PASSWORD={other} ./migrate", "not a placeholder of this call"),
        ("DB_PASSWORD=[secret] ./migrate", "stands for no value"),
    ],
)
def test_an_edit_that_would_lose_or_show_a_secret_is_refused(agent, reviewer, command, cause):
    call, other = (reviewer.read(agent.submit(COMMAND)) for _ in range(2))
    own, other = (placeholder_in(each["input"]["command"]) for each in (call, other))
    problem = refused(
        reviewer.decide(call, "edit", input={"command": command.format(own=own, other=other)}), 422
    )
    assert cause in problem["detail"]
    assert SECRET not in json.dumps(problem)
    assert reviewer.read(call)["status"] == "pending"


def test_a_secret_that_an_edit_makes_a_target_stays_masked(agent, reviewer):
    call = reviewer.read(agent.submit(COMMAND))
    command = f"rm DB_PASSWORD={placeholder_in(call['input']['command'])}"
    assert SECRET not in json.dumps(ok(reviewer.decide(call, "edit", input={"command": command})))


def test_text_that_only_looks_like_a_placeholder_stays_text(agent, reviewer):
    forged = placeholder_in(reviewer.read(agent.submit(COMMAND))["input"]["command"])
    seen = reviewer.read(agent.submit(f"{COMMAND} {forged}"))
    refused(reveal(reviewer, seen, forged), 422)
    edited = ok(reviewer.decide(seen, "edit", input={"command": seen["input"]["command"] + " -v"}))
    assert ok(agent.claim(edited))["input"] == {"command": f"{COMMAND} {forged} -v"}


def test_a_schema_error_does_not_quote_a_secret(agent, reviewer):
    schema = {"dependentSchemas": {"user": {"properties": {"password": {"maxLength": 3}}}}}
    seen = reviewer.read(agent.submit(tool="login", input={"password": SECRET}, schema=schema))
    problem = refused(reviewer.decide(seen, "edit", input=seen["input"] | {"user": "a"}), 422)
    assert problem["errors"][0]["field"] == "input.password"
    assert SECRET not in json.dumps(problem)


def test_answers_reach_the_agent_in_its_own_words(agent, reviewer):
    question = {"question": f"Run {COMMAND} now?", "options": [{"label": COMMAND}, {"label": "No"}]}
    call = agent.submit(tool="AskUserQuestion", input={"questions": [question]})
    (seen,) = reviewer.read(call)["input"]["questions"]
    answered = reviewer.decide(call, "answer", answers={seen["question"]: seen["options"][0]["label"]})
    assert SECRET not in json.dumps(ok(answered))
    assert agent.read(call)["decision"]["answers"] == {question["question"]: COMMAND}


def test_only_a_reviewer_reveals_and_that_is_an_event(team, new_team, agent, reviewer):
    call = reviewer.read(agent.submit(COMMAND))
    placeholder = placeholder_in(call["input"]["command"])
    for caller in (agent, team.person("auditor")):
        refused(reveal(caller, call, placeholder), 403)
    refused(reveal(new_team().person("reviewer"), call, placeholder), 404)
    refused(reveal(reviewer, call, "DB_PASSWORD"), 422)
    assert ok(reveal(reviewer, call, placeholder)) == {"placeholder": placeholder, "value": SECRET}
    _, event = events(call)
    assert (event.kind, event.actor_name) == ("call.secret_revealed", reviewer.name)
    assert event.data == {"placeholder": placeholder, "fields": ["input"]}


def test_long_goals_and_outputs_are_shortened_and_say_so(agent, reviewer):
    call = agent.submit("ls", claim=True, goal="word " * 5000, reason=f"{'a ' * 4940}password={SECRET * 20}")
    assert "[Shortened: " in call["goal"]
    assert len(call["goal"]) <= 10_000
    assert "hunter2" not in call["reason"]
    output = f"{COMMAND}\n" + "a line of output\n" * 500_000 + "the error"
    ok(agent.post(f"calls/{call['id']}/outcome", status="failed", output=output))
    kept = reviewer.read(call)["output"]
    assert len(kept) <= 2**20
    assert kept.startswith("DB_PASSWORD=[secret-")
    assert kept.endswith("the error")
    assert f"of {len(output):,} characters left out" in kept
    too_large = agent.post(f"calls/{call['id']}/outcome", status="failed", output="x" * 2**24)
    assert "16 MiB" in refused(too_large, 413)["detail"]


def test_a_log_line_is_masked():
    record = logging.makeLogRecord({"msg": "Failing row contains (%s)", "args": (COMMAND,)})
    assert Text().format(record).endswith(": Failing row contains (DB_PASSWORD=[secret] ./migrate)")
