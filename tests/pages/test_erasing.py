"""The pages that erase, in Chromium."""

from harness.api import ok
from playwright.sync_api import expect


def test_an_admin_erases_a_call_after_typing_the_word(team, agent, reviewer, open_as):
    call = ok(reviewer.decide(agent.submit("rm -r customers"), "deny", reason="No"))
    page = open_as(team.person("admin"), call["url"])
    page.get_by_role("link", name="Erase…").click()
    page.get_by_label("to confirm").fill("yes")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("nothing was erased")
    assert agent.read(call)["erased_at"] is None
    page.get_by_label("to confirm").fill("erase")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Content erased")
    expect(page.locator("main")).to_contain_text(f"{reviewer.name} denied this call")
    assert "customers" not in page.content()
