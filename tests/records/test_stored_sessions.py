"""Who can reach a stored transcript, and what removes it."""

import pytest
from harness.api import ok, refused
from harness.team import sql

from approvals.actions import erasing
from approvals.models import TranscriptPiece
from approvals.requests import RetentionPeriod
from approvals.sessions import LARGEST_SESSION_MIB, MIB
from audit.models import Event
from common import executors


def add(agent, session="r", text="the words", entry="a", **more):
    pieces = [{"entry": entry, "text": text}]
    return agent.post("sessions/append", project="p", session=session, pieces=pieces, **more)


def read(agent, session="r"):
    page = ok(agent.get("sessions/transcript", project="p", session=session))
    return [piece["text"] for piece in page["items"]]


def kept(team):
    return sorted(
        TranscriptPiece.objects.filter(session__workspace=team.id).values_list("session__name", flat=True)
    )


def ended_call(agent, run="r"):
    return ok(agent.post(f"calls/{agent.submit(run=run)['id']}/cancel"))


def test_only_its_agent_reaches_a_transcript(server, team, new_team, agent):
    ended_call(agent)
    ok(add(agent))
    person = team.person("admin", "auditor", "reviewer")
    key = {"project": "p", "session": "r"}
    for response in (
        add(person),
        person.get("sessions/transcript", **key),
        person.get("sessions/subpaths", **key),
        person.get("sessions", project="p"),
        person.post("sessions/delete", **key),
    ):
        refused(response, 403)
    for other in (team.agent("other"), new_team().agent()):
        assert (read(other), ok(other.get("sessions", project="p"))["items"]) == ([], [])
        assert not ok(other.post("sessions/delete", **key))["deleted"]
        ok(add(other, text="its own"))
    assert read(agent) == ["the words"]
    bundle = server.cli("audit", "export", "--format", "bundle", "--output", "-", "--workspace", team.name)
    assert "session.stored" in bundle
    assert "the words" not in bundle


def test_a_driver_that_lost_its_lease_adds_nothing(agent):
    ok(agent.post("runs", run="r", profile="p", lease="new"))
    refused(add(agent, text="stale", lease="old"), 409, "lease_lost")
    ok(add(agent, lease="new"))
    assert read(agent) == ["the words"]


def test_bad_pieces_and_a_session_past_its_cap_are_refused(team, agent):
    refused(add(agent, text="\0"), 422)
    ok(add(agent))
    nearly_full = LARGEST_SESSION_MIB * MIB - 3
    sql("UPDATE approvals_storedsession SET size = %s WHERE workspace_id = %s", nearly_full, team.id)
    refused(add(agent, entry="b", text="four"), 413, "too_large")
    ok(add(agent, entry="c", text="two"))
    assert read(agent) == ["the words", "two"]


@pytest.mark.parametrize("stored_first", [True, False])
@pytest.mark.parametrize("erased", ["calls/{id}", "runs/{run_id}"])
def test_erasing_a_run_or_its_call_removes_its_transcripts_for_good(team, agent, admin, erased, stored_first):
    call = ended_call(agent)
    ok(add(agent, "unrelated"))
    if stored_first:
        ok(add(agent))
        ok(add(agent, subpath="subagents/a"))
    ok(admin.post(f"{erased.format(**call)}/erase"))
    refused(add(agent, entry="b"), 409, "erased")
    assert kept(team) == ["unrelated"]
    assert Event.objects.filter(workspace_id=team.id, kind="session.erased").count() == stored_first


def test_retention_removes_transcripts_with_or_without_a_run(team, agent):
    call = ended_call(agent, "old call")
    agent.submit(run="waiting")
    run = ok(agent.post("runs", run="no calls", profile="p", lease="l"))
    ok(agent.post(f"runs/{run['id']}/finish", lease="l", stop_reason="end_turn"))
    for name in ("old call", "waiting", "no calls", "idle"):
        ok(add(agent, name))
    old = "now() - interval '31 days'"
    sql(f"UPDATE approvals_call SET ended_at = {old} WHERE id = %s", call["id"])
    sql(f"UPDATE approvals_run SET created_at = {old}, finished_at = {old} WHERE id = %s", run["id"])
    sql(f"UPDATE approvals_storedsession SET updated_at = {old} WHERE workspace_id = %s", team.id)
    ok(add(agent, "recent"))
    executors.run(erasing.set_retention(team.operator, RetentionPeriod(days=30)))
    while executors.run(erasing.apply_retention()):
        pass
    assert kept(team) == ["recent", "waiting"]
