from harness.api import ok, refused
from playwright.sync_api import expect

from policy.actions import apply_policy


def test_a_reviewer_pauses_everyone_sees_it_and_an_admin_resumes(open_as, team, agent, reviewer):
    apply_policy(team.operator, "limits: {calls_per_run: 500, agents: {nightly: {cost_per_run: 20}}}")
    team.agent("nightly")
    call = reviewer.approve(agent.submit())
    inbox, page = open_as(reviewer, "/"), open_as(reviewer, "/policy/brakes")
    expect(page.get_by_role("listitem").filter(has_text="nightly")).to_contain_text(
        "500 calls a run · $20 a run"
    )
    page.get_by_role("button", name="Pause builder").click()
    expect(page.get_by_text("Paused", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    refused(agent.claim(call), 423)
    expect(inbox.get_by_text("Paused: builder.")).to_be_visible()
    page.goto(call["url"])
    expect(page.get_by_text("builder is paused")).to_be_visible()

    admin = open_as(team.person("admin"), "/policy/brakes")
    admin.get_by_role("button", name="Resume builder").click()
    expect(admin.get_by_role("button", name="Pause builder")).to_be_visible()
    expect(inbox.get_by_text("Paused: builder.")).to_have_count(0)
    ok(agent.claim(call))
