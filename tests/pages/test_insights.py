import re

from django.db import connection
from harness.api import ok
from harness.races import at_once
from harness.server import wait_until
from harness.team import run_out_of_time, sql
from playwright.sync_api import expect

from insights.tallying import tally


def tallied(team):
    left = """SELECT (SELECT count(*) FROM audit_event WHERE workspace_id = %s)
    - coalesce((SELECT position FROM insights_progress WHERE workspace_id = %s), 0)"""
    wait_until(lambda: sql(left, team.id, team.id) == [(0,)], "the tally")


def cells(page, name):
    return page.get_by_role("row", name=name).get_by_role("cell")


def test_the_figures_are_those_of_the_calls(open_as, new_team, team, agent, reviewer):
    new_team().agent().submit()
    for _ in range(5):
        agent.submit("ls", claim=True)
    edited, denied, expired, slow = (agent.submit("rm a") for _ in range(4))
    agent.submit(tool="refund", input={})
    ok(reviewer.decide(edited, "edit", input={"command": "rm b"}))
    ok(reviewer.decide(denied, "deny", reason="No"))
    sql("UPDATE approvals_call SET created_at = now() - interval '10 min' WHERE id = %s", slow["id"])
    reviewer.approve(slow)
    run_out_of_time(expired)
    agent.read(expired)
    tallied(team)
    page = open_as(team.person("auditor"), "/history/insights")
    expect(page.locator(".tiles dt + dd")).to_have_text(["10", "50%", "under 5 s", "25%"])
    expect(page.get_by_text("Nine in ten: under 15 min")).to_be_visible()
    expect(page.locator(".legend").first).to_contain_text(re.compile("Read 5.*Destructive 4", re.DOTALL))
    expect(cells(page, "Bash")).to_have_text(["9", "4", "33%", "33%", "25%"])
    expect(cells(page, "refund")).to_have_text(["1", "1", "–", "–", "–"])
    assert page.locator(".chart rect").count() >= 8


def test_haste_is_noticed_counted_once_and_shown_only_to_those_concerned(open_as, team, agent, reviewer):
    calls = [agent.submit() for _ in range(25)]
    sql("UPDATE approvals_call SET created_at = now() - interval '1 h' WHERE workspace_id = %s", team.id)
    for call in calls:
        reviewer.approve(call)
    at_once(3, lambda _: (tally(), connection.close()))
    tallied(team)
    page = open_as(team.person("admin"), "/history/insights?days=7")
    expect(cells(page, reviewer.name)).to_have_text(["25", "100%", "96%"])
    expect(page.get_by_text("Mostly in haste")).to_be_visible()
    assert reviewer.name not in open_as(team.person("reviewer"), "/history/insights").inner_text("main")


def test_an_empty_period_says_so(open_as, reviewer):
    expect(open_as(reviewer, "/history/insights").get_by_text("No calls in these 30 days")).to_be_visible()
