"""Approve and remember in the browser, and the list of grants."""

from harness.api import ok
from playwright.sync_api import expect


def test_by_keys_then_following_the_link_and_revoking(open_as, agent, reviewer):
    call = agent.submit("pytest -q", run="<b id=planted>")
    page = open_as(reviewer, call["url"])
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()
    page.keyboard.press("m")
    expect(page.get_by_text("“pytest”, which may run with any arguments")).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="Yes, approve and remember")).to_be_enabled()
    page.keyboard.press("y")
    assert agent.read(call, wait=10)["status"] == "approved"
    page.goto(agent.submit("pytest -x", run=call["run"], call_id="2")["url"])
    page.get_by_role("link", name="See the remembered approval").click()
    expect(page.get_by_text("Used 1 time")).to_be_visible()
    expect(page.get_by_text("in the run <b id=planted>")).to_be_visible()
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("Revoked", exact=True)).to_be_visible()
    page.goto("/policy/grants")
    expect(page.get_by_text("Nothing is remembered")).to_be_visible()


def test_what_is_final_is_confirmed_and_it_works_without_scripts(open_as, agent, reviewer):
    call = agent.submit("rm -rf build")
    page = open_as(reviewer, call["url"], java_script_enabled=False)
    page.get_by_role("button", name="Approve and remember", exact=True).click()
    expect(page.get_by_text("This can't be undone, now or when it is repeated")).to_be_visible()
    expect(page.get_by_role("radio")).to_have_count(1)
    page.locator("select[name=for]").select_option("agent")
    page.get_by_role("button", name="Yes, approve and remember").click()
    assert agent.read(call, wait=10)["status"] == "approved"
    assert [each["run"] for each in ok(reviewer.get("grants"))["items"]] == [None]
