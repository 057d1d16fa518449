"""What Postgres refuses even when the application's checks are bypassed."""

import pytest
from django.core.management import call_command
from django.db import IntegrityError
from harness.api import ok
from harness.team import events, sql

from approvals.actions.deciding import decide
from approvals.requests import decision_from
from audit.actors import Actor
from common.executors import run


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit_event SET kind = 'x'",
        "DELETE FROM audit_event",
        "TRUNCATE audit_event",
        "UPDATE audit_content SET body_json = '{}'",
    ],
)
def test_the_log_is_append_only(agent, statement):
    agent.submit()
    with pytest.raises(IntegrityError, match="append-only"):
        sql(statement)


def test_content_can_be_erased_and_its_event_stays(agent):
    call = agent.submit()
    [before] = events(call)
    sql("DELETE FROM audit_content WHERE event_id = %s", before.id)
    assert [event.content_hash for event in events(call)] == [before.content_hash]


@pytest.mark.parametrize(
    ("stage", "change", "complaint"),
    [
        (0, "status = 'approved'", "approval_has_an_author"),
        (0, "status = 'running', claimed_at = now(), verdict = 'allow'", "can not move that way"),
        (0, "deadline = NULL", "open_calls_have_deadlines"),
        (0, "workspace_id = 1", "call_belongs_to_run"),
        (1, "input_json = '{}'", "can not be changed"),
        (1, "status = 'running'", "running_takes_a_claim"),
        (2, "status = 'approved'", "can not move that way"),
        (2, "claimed_at = now()", "claimed only once"),
    ],
)
def test_illegal_states_are_refused(agent, reviewer, stage, change, complaint):
    call = agent.submit()
    for step in [reviewer.approve, lambda call: ok(agent.claim(call))][:stage]:
        step(call)
    with pytest.raises(IntegrityError, match=complaint):
        sql(f"UPDATE approvals_call SET {change} WHERE id = %s", call["id"])


def test_no_event_no_decision(team, agent, reviewer):
    call = agent.submit()
    [(user_id,)] = sql("SELECT id FROM accounts_user WHERE email = %s", reviewer.name)
    unloggable = Actor("person", user_id, None, team.id, "api", frozenset(["reviewer"]))
    with pytest.raises(IntegrityError, match="audit_event"):
        run(decide(unloggable, call["id"], decision_from({"action": "approve", "digest": call["digest"]})))
    assert agent.read(call)["status"] == "pending"


def test_the_migrations_match_the_models(server):
    call_command("makemigrations", check=True, dry_run=True)
