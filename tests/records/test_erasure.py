"""Erasure on request and by age."""

import uuid

import pytest
from django.db import IntegrityError, models
from harness.api import ok, refused
from harness.server import wait_until
from harness.team import events, run_out_of_time, sql

from approvals.actions import erasing
from approvals.models import ERASED, Call, Run
from audit.models import Event
from common import executors
from notifications.models import Delivery
from notifications.notice import notice_of
from notifications.slack.message import draw
from notifications.webhooks.events import about_call

SECRET = "ghp_" + "aB3d" * 9


def places_of(marker):
    """The tables of the whole database in which a row holds the text."""
    tables = sql(
        """SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'
        AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')"""
    )
    holds = "SELECT 1 FROM {} AS whole WHERE whole::text ILIKE %s LIMIT 1"
    return {table for (table,) in tables if sql(holds.format(table), f"%{marker}%")}


def erase(admin, call):
    return admin.post(f"calls/{call['id']}/erase")


def denied(agent, reviewer, **fields):
    return ok(reviewer.decide(agent.submit(**fields), "deny", reason="No"))


@pytest.fixture
def marker():
    return f"marker{uuid.uuid4().hex[:8]}0"


@pytest.fixture
def full_run(team, agent, reviewer, marker):
    """A finished run and its calls, with the marker and a secret wherever words can go."""
    said = f"{marker} {SECRET}"
    start = {"goal": said, "state": {"cwd": said}, "correlation_ids": {"ticket": said}, "model": "model-1"}
    run = ok(agent.post("runs", run="r", profile="p", lease="l", **start))
    extras = {name: {marker: said} for name in ("preconditions", "evidence", "observed", "annotations")}
    extras |= {"schema": {"title": marker}, "reason": said, "cwd": f"/srv/{said}", "run": "r"}
    calls = [agent.submit(f"rm {said}", call_id=str(n), **extras) for n in range(5)]
    question = {"question": f"{marker}\0?", "options": [{"label": marker}, {"label": "B"}]}
    calls.append(agent.submit(tool="AskUserQuestion", input={"questions": [question]}, run="r", call_id="q"))
    edited, refusal, redirected, withdrawn, lost, asked = calls
    edited = ok(reviewer.decide(edited, "edit", input={"command": f"rm -r {said}"}, reason=said))
    ok(agent.claim(edited, preconditions=extras["preconditions"]))
    ok(agent.post(f"calls/{edited['id']}/outcome", status="succeeded", output=said))
    ok(reviewer.decide(redirected, "redirect", instruction=said))
    ok(agent.post(f"calls/{withdrawn['id']}/cancel", reason=said))
    ok(agent.claim(reviewer.approve(lost), preconditions=extras["preconditions"]))
    run_out_of_time(lost)
    ok(reviewer.post(f"calls/{lost['id']}/settle", status="failed", reason=said))
    ok(reviewer.decide(asked, "answer", answers={question["question"]: said}))
    ok(reviewer.decide(refusal, "deny", reason=said, alternative=said, stop=True))
    calls.append(agent.submit(f"cat {marker}", run="r", call_id="late"))
    ok(agent.post(f"runs/{run['id']}/finish", lease="l", stop_reason="end_turn", result=said))
    failure = {"state": "failed", "error": f"550 Refused: {marker}", "about": "pending", "channel": "email"}
    Delivery.objects.create(call_id=edited["id"], workspace_id=team.id, **failure)
    return run, calls


def test_an_erased_run_leaves_no_copy_and_everything_still_works(
    server, team, agent, reviewer, admin, pages, marker, full_run, tmp_path
):
    run, calls = full_run
    browser = pages(team.person("admin", "reviewer"))
    assert browser.post(calls[0]["url"], data={"action": "comment", "text": marker}).status_code == 302
    assert places_of(marker) >= {"approvals_call", "approvals_run", "approvals_terms", "approvals_target"} | {
        "audit_content",
        "notifications_delivery",
    }
    before = [reviewer.read(call) for call in calls]
    logged = list(Event.objects.filter(run_id=run["id"]).order_by("id").values())
    checkpoint = tmp_path / "checkpoint"
    checkpoint.write_text(server.cli("audit", "checkpoint", "--workspace", team.name))

    for _ in range(2):
        erased = ok(admin.post(f"runs/{run['id']}/erase"))
    assert places_of(marker) == set()
    assert (erased["goal"], erased["model"], bool(erased["erased_at"])) == (ERASED, "model-1", True)
    now = list(Event.objects.filter(run_id=run["id"]).order_by("id").values())
    assert now[: len(logged)] == logged
    assert [each["kind"] for each in now[len(logged) :]] == ["content.erased"] * (len(calls) + 1)
    assert {str(each["call_id"]) for each in now[len(logged) :]} == {"None", *(call["id"] for call in calls)}

    for old in before:
        new = agent.read(old)
        for name in ("status", "cause", "digest", "tool", "risk", "edited", "run_stopped", "created_at"):
            assert new[name] == old[name]
        assert (new["decision"] or {}).items() <= (old["decision"] or {}).items()
        assert bool(new["decision"]) == bool(old["decision"])
        assert (new["summary"], new["input"], "erased" in new["message"]) == (ERASED, {}, True)
        for page in ("", "/record", "/erase", "/edit"):
            assert ERASED in browser.get(new["url"] + page, follow_redirects=True).raise_for_status().text
        row = Call.objects.get(pk=new["id"])
        delivery = Delivery(call=row, about=row.status, created_at=row.created_at)
        for told in (notice_of(row), draw(delivery, row, clickable=True), about_call(delivery, row)):
            assert ERASED in str(told)
    for path in ("/history", "/runs", f"/runs/{run['id']}", "/history/export?format=csv"):
        assert ERASED in browser.get(path).raise_for_status().text
    for path in ("/", "/history/events", "/settings/deliveries"):
        browser.get(path).raise_for_status()
    assert browser.post(calls[0]["url"], data={"action": "comment", "text": marker}).status_code == 409
    browser.get(agent.submit("rm -r x", run="r", call_id="later")["url"]).raise_for_status()

    (tmp_path / "bundle").write_bytes(browser.get("/history/export?format=bundle").content)
    verified = server.cli("audit", "verify", tmp_path / "bundle", "--checkpoint", checkpoint)
    assert "was erased, as the log records" in verified and "missing" not in verified
    assert server.cli("audit", "check", "--workspace", team.name).startswith("Intact")


def test_each_text_column_is_either_erased_or_known_to_be_metadata():
    def texts(model):
        return {field.name for field in model._meta.fields if isinstance(field, models.TextField)}

    of_calls = "agent_name run_key key tool status cause risk verdict why digest first_digest attempt"
    of_runs = "agent_name key status profile lease requested_by stop_reason model api acts_for"
    of_policy = "grounds_json demands_json votes_json"
    emptied = {"decision_json", "original_input_json", *erasing.CALL_REMAINS}
    assert texts(Call) - emptied == {*of_calls.split(), *of_policy.split(), "decided_through"}
    assert texts(Run) - set(erasing.RUN_REMAINS) == {*of_runs.split(), "prompt_version", "toolset_version"}


def test_an_erased_call_never_runs_again_nor_gets_its_content_back(agent, admin, marker):
    read = {"tool": "Read", "input": {"file_path": marker}, "run": "r", "claim": True, "attempt": "a"}
    read |= {"goal": marker, "correlation_ids": {"ticket": marker}}
    call, other = agent.submit(**read), agent.submit(run="s", goal="Another")
    ok(agent.post(f"calls/{call['id']}/outcome", status="succeeded"))
    ok(erase(admin, call))
    assert places_of(marker) == {"approvals_run"}
    ok(admin.post(f"runs/{call['run_id']}/erase"))
    for repeat in (read, read | {"input": {"file_path": "other"}}):
        again = agent.submit(**repeat)
        assert (again["id"], again["status"], again["claimed"]) == (call["id"], "succeeded", False)
    refused(agent.post("calls", **read | {"tool": "Glob", "call_id": "1"}), 409, "call_mismatch")
    refused(agent.claim(call, attempt="a"), 409, "already_claimed")
    ok(agent.post(f"calls/{call['id']}/outcome", status="succeeded", output=marker))
    assert (places_of(marker), agent.read(other)) == (set(), other)


def test_only_an_admin_of_the_workspace_erases(team, new_team, agent, reviewer, pages):
    call, auditor = denied(agent, reviewer), team.person("auditor")
    for caller, status in [(agent, 403), (reviewer, 403), (auditor, 403), (new_team().person("admin"), 404)]:
        for path in (f"calls/{call['id']}/erase", f"runs/{call['run_id']}/erase"):
            refused(caller.post(path), status)
            if caller is not agent:
                assert pages(caller).post(f"/{path}", data={"confirm": "erase"}).status_code == status
    form = {"days": "1", "confirm": "erase"}
    assert pages(auditor).post("/history/retention", data=form).status_code == 403
    assert agent.read(call)["erased_at"] is None


def test_what_may_still_run_is_not_erased(agent, reviewer, admin):
    earlier, call = denied(agent, reviewer, run="r", call_id="0"), agent.submit(run="r")
    for step in (lambda call: None, reviewer.approve, agent.claim, run_out_of_time):
        step(call)
        refused(erase(admin, call), 409, "not_ended")
        refused(admin.post(f"runs/{call['run_id']}/erase"), 409, "not_ended")
    assert (agent.read(earlier)["erased_at"], agent.read(call)["status"]) == (None, "unknown")


def test_a_parked_run_must_be_stopped_and_is_then_never_resumed(agent, reviewer, admin):
    run = ok(agent.post("runs", run="r", profile="p", lease="l"))
    ok(agent.post(f"runs/{run['id']}/park", lease="l", call=denied(agent, reviewer, run="r")["id"]))
    assert "Stop it first" in refused(admin.post(f"runs/{run['id']}/erase"), 409)["detail"]
    ok(reviewer.post(f"runs/{run['id']}/stop", reason="Enough"))
    assert ok(admin.post(f"runs/{run['id']}/erase"))["status"] == "finished"
    assert ok(agent.post("runs/ready", profile="p"))["items"] == []
    assert (
        ok(agent.post(f"runs/{run['id']}/finish", lease="l", stop_reason="x", result="Late"))["result"]
        is None
    )


WIPE = "erased_at = now(), input_json = '{}', cwd = NULL, salt = ''"


@pytest.mark.parametrize(
    ("stage", "change"),
    [
        ("pending", WIPE),
        ("approved", WIPE),
        ("denied", "erased_at = now()"),
        ("denied", "input_json = '{}', cwd = NULL, salt = ''"),
        ("denied", WIPE.replace("{}", '{"command": "ls"}')),
        ("denied", WIPE.replace("NULL", "'/tmp'")),
        ("denied", f"{WIPE}, tool = 'Read'"),
        ("denied", f"{WIPE}, digest = 'x'"),
        ("denied", f"{WIPE}, masked_input_json = '[1]'"),
        ("erased", "input_json = '[1]'"),
        ("erased", "erased_at = NULL"),
        ("erased", "erased_at = now(), input_json = '[1]'"),
    ],
)
def test_postgres_allows_erasure_and_nothing_like_it(agent, reviewer, admin, stage, change):
    call = denied(agent, reviewer) if stage in ("denied", "erased") else agent.submit()
    if stage == "approved":
        reviewer.approve(call)
    if stage == "erased":
        ok(erase(admin, call))
    with pytest.raises(IntegrityError, match=r"can not be (changed|erased)"):
        sql(f"UPDATE approvals_call SET {change} WHERE id = %s", call["id"])


def aged(call, days):
    shift = f"- interval '{days} days'"
    sql(f"UPDATE approvals_call SET ended_at = ended_at {shift} WHERE id = %s", call["id"])
    sql(f"UPDATE approvals_run SET created_at = created_at {shift} WHERE id = %s", call["run_id"])
    return call


def test_the_scheduler_erases_only_what_ended_long_enough_ago(server, team, new_team, agent, reviewer):
    other = new_team()
    foreign = aged(denied(other.agent(), other.person("reviewer")), 400)
    old, young = (aged(denied(agent, reviewer), days) for days in (31, 29))
    unknown = ok(agent.claim(reviewer.approve(agent.submit())))
    run_out_of_time(unknown)
    waiting = agent.submit(run="busy", call_id="2")
    of_busy_run = aged(denied(agent, reviewer, run="busy"), 40)
    ok(agent.post("runs", run="leased", profile="p", lease="l"))
    of_leased_run = aged(denied(agent, reviewer, run="leased"), 40)
    aged(agent.read(unknown), 40)

    command = ("retention", "set", "30", "--workspace", team.name)
    assert "This erases 3 calls now" in server.run(*command).stderr
    executors.run(erasing.apply_retention())
    assert not Call.objects.filter(workspace=team.id).exclude(erased_at=None)
    assert "30 days" in server.cli(*command, "--yes")
    wait_until(lambda: Run.objects.get(pk=old["run_id"]).erased_at, "the scheduler")

    def erased(model, key):
        calls = [foreign, old, young, unknown, waiting, of_busy_run, of_leased_run]
        return [call for call in calls if model.objects.get(pk=call[key]).erased_at]

    assert (erased(Call, "id"), erased(Run, "run_id")) == ([old, of_busy_run, of_leased_run], [old])
    assert (events(old)[-1].data, events(old)[-1].channel) == ({"cause": "retention", "days": 30}, "timer")


def test_a_long_run_is_erased_in_batches(team, agent, monkeypatch):
    monkeypatch.setattr(erasing, "BATCH", 2)
    for call in [agent.submit(run="r", call_id=key) for key in "bAcaB"]:
        ok(agent.post(f"calls/{call['id']}/cancel"))
    executors.run(erasing.erase_run(team.operator, call["run_id"]))
    assert [each.summary for each in Call.objects.filter(run=call["run_id"])] == [ERASED] * 5


def test_the_command_asks_before_it_erases(server, team, agent, reviewer):
    call = denied(agent, reviewer)
    command = ("erase", "call", call["id"], "--workspace", team.name)
    assert ("--yes" in server.run(*command).stderr, agent.read(call)["erased_at"]) == (True, None)
    server.cli(*command, "--yes")
    assert agent.read(call)["summary"] == ERASED


def test_the_period_is_set_on_its_page(team, agent, reviewer, admin, pages):
    aged(denied(agent, reviewer), 50)
    browser = pages(admin)

    def send(**form):
        return browser.post("/history/retention", data=form, follow_redirects=True)

    for days in ("", "0", "1.5", "soon", "99999999999"):
        assert send(days=days, confirm="erase").status_code == 422
    assert "<strong>1 call</strong> ended longer ago" in send(days="30").text
    assert "nothing was erased" in send(days="30", confirm="yes").text
    assert "kept for ever" in browser.get("/history/retention").text
    assert "erased 60 days after" in send(days=" 60 ", confirm=" Erase").text
    assert "erased 90 days after" in send(days="90").text
    assert "kept for ever" in send(off="").text
    changes = Event.objects.filter(workspace_id=team.id, kind="retention.changed").order_by("id")
    assert [(each.data["days"], each.actor_name) for each in changes] == [
        (days, admin.name) for days in (60, 90, None)
    ]
