"""A call takes only the decisions that its adapter supports. A notice takes none."""

import pytest
from harness.api import ok, refused
from harness.server import wait_until
from harness.team import run_out_of_time, sql
from playwright.sync_api import expect

from approvals.autonomy.replaying import replay
from policy.actions import apply_policy

PLAIN = ["approve", "deny"]
WHICH = {"question": "Which?", "options": [{"label": "This"}, {"label": "That"}]}
QUESTION = {"tool": "AskUserQuestion", "input": {"questions": [WHICH]}}
DETAILS = {
    "approve": {},
    "edit": {"input": {"command": "ls"}},
    "deny": {"reason": "No"},
    "redirect": {"instruction": "Test first"},
    "answer": {"answers": {"Which?": "A"}},
}
DENY_ALL = "rules: [{name: Nothing, when: 'true', then: deny}]"


@pytest.mark.parametrize(
    ("fields", "offered"),
    [
        ({}, ["approve", "edit", "deny", "redirect"]),
        ({"decisions": ["deny", "approve", "deny"]}, PLAIN),
        (QUESTION, ["answer", "deny", "redirect"]),
        (QUESTION | {"decisions": PLAIN}, ["answer", "deny"]),
        (QUESTION | {"decisions": []}, []),
        ({"decisions": []}, []),
    ],
)
def test_only_what_is_offered_is_taken(agent, reviewer, fields, offered):
    for action, details in DETAILS.items():
        call = agent.submit(**fields)
        assert call["decisions"] == agent.read(call)["decisions"] == offered
        assert reviewer.decide(call, action, **details).status_code == (200 if action in offered else 422)
        assert (agent.read(call)["status"] == "pending") == (action not in offered)


def test_a_list_must_make_sense_and_stay_the_same(agent):
    body = {"run": "r", "call_id": "1", "tool": "pay", "input": {}}
    for decisions in (["approve"], ["edit", "deny"], [*PLAIN, "answer"], "approve"):
        response = agent.post("calls", **body, decisions=decisions)
        assert response.status_code == 422 and "decisions" in response.text
    call = ok(agent.post("calls", **body, decisions=["redirect", "edit", *PLAIN]))
    assert sql("SELECT decisions FROM approvals_call WHERE id = %s", call["id"]) == [(None,)]
    assert ok(agent.post("calls", **body))["id"] == call["id"]
    refused(agent.post("calls", **body, decisions=PLAIN), 409, "call_mismatch")


def test_a_notice_waits_whatever_policy_says_and_counts_for_nothing(team, agent, reviewer):
    allowed = agent.submit("ls", decisions=[], claim=True, run="r")
    assert (allowed["status"], allowed["claimed"]) == ("pending", False)
    refused(agent.claim(allowed), 409, "not_approved")
    apply_policy(team.operator, DENY_ALL + "\nlimits: {calls_per_run: 1, denials_per_run: 1}")
    refused(reviewer.decide(allowed, "approve", remember=True), 422)
    denied = agent.submit(decisions=[], run="r", call_id="2")
    assert [agent.read(each)["status"] for each in (allowed, denied)] == ["pending"] * 2
    run_out_of_time(denied)
    assert agent.read(denied)["status"] == "expired"

    assert agent.submit(run="r", call_id="3")["cause"] == "policy"
    assert list(replay(team.id, DENY_ALL))[-1].report.replayed == 1
    tallies = "SELECT what, count FROM insights_tally WHERE workspace_id = %s AND facet = 'tool'"
    wait_until(lambda: ("refused", 1) in sql(tallies, team.id), "the tally")
    assert sql(tallies, team.id) == [("refused", 1)]


def test_pages_offer_no_more_than_that(open_as, agent, reviewer):
    plain, notice = agent.submit(decisions=PLAIN), agent.submit(decisions=[])
    page = open_as(reviewer, f"/calls/{plain['id']}/edit")
    expect(page).to_have_url(plain["url"])
    page.goto(f"{plain['url']}?do=redirect")
    expect(page.get_by_role("button", name="Deny", exact=True)).to_be_visible()
    expect(page.locator("[data-key=e], [data-key=r], [data-panel=redirect]")).to_have_count(0)

    page.goto(f"/?call={notice['id']}")
    expect(page.locator(f"#row-{notice['id']}")).to_contain_text("Waits in the agent's terminal")
    expect(page.get_by_label("Outcome")).to_contain_text("waits for someone in the agent's terminal")
    expect(page.locator(f".decide button, #row-{notice['id']} input")).to_have_count(0)
    page.goto(f"/calls/together?do=deny&call={notice['id']}&call={plain['id']}")
    expect(page.locator("[name^=digest-]")).to_have_attribute("name", f"digest-{plain['id']}")
