"""What exports, history and insights say of calls that several people, or a later policy, had a say in."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from harness.api import ok, refused
from harness.server import wait_until
from harness.team import sql

from approvals.history import finding
from approvals.history.filters import Filters
from common.executors import run
from insights.figures import figures
from policy.actions import apply_policy

TWO = """rules: [{name: "=Two", when: 'tool == "Bash"', then: ask, approvals: 2}]"""
NEVER = """rules: [{name: Never, when: 'tool == "Bash"', then: deny}]"""


@pytest.fixture
def second(team):
    return team.person("reviewer")


def exported(browser, query=""):
    rows = csv.DictReader(
        io.StringIO(browser.get(f"/history/export?format=csv{query}").content.decode("utf-8-sig"))
    )
    return list(rows), list(map(json.loads, browser.get(f"/history/export?format=jsonl{query}").iter_lines()))


def test_every_approver_is_exported_and_finds_the_call(
    team, agent, reviewer, second, admin, pages, monkeypatch
):
    apply_policy(team.operator, TWO)
    call = second.approve(reviewer.approve(agent.submit(acts_for="Pat@example.com")))
    agent.submit()
    [row], [line] = exported(pages(admin), f"&reviewer={reviewer.name}")
    assert (
        row["approvers"].split("\n")
        == [each["by"] for each in line["approvals"]]
        == [reviewer.name, second.name]
    )
    assert (row["policy_version"], row["rules"], row["grants"]) == ("1", "'=Two", "")
    assert (line["policy"]["version"], line["policy"]["rules"]) == (1, ["=Two"])
    assert row["acts_for"] == line["run"]["acts_for"] == "pat@example.com"
    monkeypatch.setattr(finding, "FIRST_WALK", 1)  # so that here the indexes must find it
    monkeypatch.setattr(finding, "LOOK_SECONDS", 60)
    for person, found in [(reviewer, [call["id"]]), (second, [call["id"]]), (admin, [])]:
        assert [each["id"] for each in ok(admin.get("calls", reviewer=person.name))["items"]] == found
        looked_up = run(finding.newest(team.operator, Filters(reviewer=person.name), 10))
        assert list(map(str, looked_up.ids)) == found


def test_an_approval_that_policy_overtakes_is_not_told_as_the_decision(team, agent, reviewer, admin, pages):
    reopened, denied = (reviewer.approve(agent.submit()) for _ in range(2))
    for source, call in [(NEVER, denied), (TWO, reopened)]:
        apply_policy(team.operator, source)
        refused(agent.claim(call), 409, "not_approved")
    rows, lines = exported(pages(admin), f"&reviewer={reviewer.name}")
    assert [
        [row[name] for name in ("status", "decided_by", "decision", "approvers", "policy_version")]
        for row in rows
    ] == [
        ["pending", "", "", reviewer.name, "2"],
        ["denied", "policy", "deny", reviewer.name, "1"],
    ]
    assert [line["events"][-1]["kind"] for line in lines] == ["call.reopened", "call.denied"]


def test_insights_count_each_decision_for_its_reviewer_and_each_call_once(team, agent, reviewer, second):
    approved, allowed = reviewer.approve(agent.submit()), agent.submit("ls")
    apply_policy(team.operator, TWO)
    for call in (approved, allowed):
        refused(agent.claim(call), 409, "not_approved")
    second.approve(approved)
    second.approve(reviewer.approve(allowed))
    second.approve(ok(reviewer.decide(agent.submit(), "edit", input={"command": "make check"})))
    ok(second.decide(reviewer.approve(agent.submit()), "deny", reason="No"))
    left = """SELECT (SELECT count(*) FROM audit_event WHERE workspace_id = %s)
    - coalesce((SELECT position FROM insights_progress WHERE workspace_id = %s), 0)"""
    wait_until(lambda: sql(left, team.id, team.id) == [(0,)], "the tally", 20)

    today = datetime.now(UTC).date()
    found = figures(team.id, today - timedelta(1), today)
    assert (found["calls"], found["decided"], found["unasked"].count) == (4, 4, 0)
    assert sum(share.count for _, share in found["waits"]) == 4
    [bash] = found["breakdowns"][0][1]
    assert [share.count for share in bash["shares"]] == [1, 1, 0]
    habits = {row["name"]: (row["decided"], row["shares"][0].count) for row in found["reviewers"]}
    assert habits == {reviewer.name: (4, 3), second.name: (4, 3)}
