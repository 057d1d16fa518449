"""An approval that is not the last, as its giver and the next reviewer see it."""

from harness.rules import asking
from playwright.sync_api import expect

from policy.actions import apply_policy


def test_the_inbox_says_recorded_and_moves_on_and_an_edit_says_who_is_needed(open_as, team, agent, reviewer):
    apply_policy(team.operator, asking({"approvals": 2}))
    colleague = team.person("reviewer")
    older, call = agent.submit("mkdir older"), agent.submit("mkdir newer")
    page, theirs = open_as(reviewer), open_as(colleague, call["url"])
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#toast")).to_contain_text("Recorded, waiting for others")
    expect(page.locator("article.call")).to_have_attribute("data-id", older["id"])
    expect(page.get_by_role("link", name="With others")).to_be_visible()
    expect(theirs.get_by_label("Outcome")).to_contain_text(f"Approved by {reviewer.name}")

    theirs.get_by_role("button", name="Edit").click()
    theirs.get_by_role("textbox").first.fill("mkdir other")
    expect(theirs.get_by_label("Preview")).to_contain_text("Earlier approvals are discarded")
    theirs.get_by_role("button", name="Save and ask the others").click()
    expect(theirs.locator(".decide")).to_contain_text("Your approval is recorded")
    expect(theirs.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    assert agent.read(call)["status"] == "pending"
