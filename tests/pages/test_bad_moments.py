"""A slow network, a session that ends and fingers that run ahead: nothing is decided unseen or lost."""

import pytest
from django.conf import settings
from harness.browser import sign_in
from playwright.sync_api import expect


def shows(page, goal):
    expect(page.locator(".call:not([inert]) .claims")).to_contain_text(goal)
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()


def delay(page, call, method):
    """Returns the list in which such requests for the call's pane wait."""
    held = []

    def hold(route):
        is_meant = route.request.method == method and route.request.headers.get("x-part") == "pane"
        held.append(route) if is_meant else route.fallback()

    page.route(f"**/calls/{call['id']}*", hold)
    return held


def first(page, held):
    for _ in range(200):
        if held:
            break
        page.wait_for_timeout(50)
    return held.pop(0)


@pytest.fixture
def calls(agent):
    """In the inbox's order."""
    return [agent.submit(goal=goal) for goal in ("Third", "Second", "First")][::-1]


@pytest.fixture
def page(open_as, reviewer, calls):
    page = open_as(reviewer)
    shows(page, "First")
    return page


def test_no_key_acts_on_the_call_that_was_left_while_the_next_loads(page, agent, calls):
    held = delay(page, calls[1], "GET")
    page.keyboard.type("ja")
    first(page, held).continue_()
    shows(page, "Second")
    assert [agent.read(call)["status"] for call in calls] == ["pending"] * 3


def test_a_late_answer_skips_no_call(page, agent, calls):
    sent, opened = delay(page, calls[0], "POST"), delay(page, calls[1], "GET")
    page.keyboard.type("aj")
    first(page, sent).continue_()
    expect(page.locator("#toast")).to_contain_text("Approved")
    first(page, opened).continue_()
    shows(page, "Second")


def test_a_call_that_cant_be_opened_leaves_the_last_one_usable(page, calls):
    held = delay(page, calls[1], "GET")
    page.keyboard.press("j")
    first(page, held).abort()
    shows(page, "First")
    expect(page.locator("#rows [aria-current]")).to_contain_text("First")


def test_words_typed_outside_a_box_approve_nothing(page, agent, calls):
    page.keyboard.type("in a ")
    shows(page, "First")
    assert agent.read(calls[0])["status"] == "pending"


def test_several_calls_cant_be_approved_the_moment_they_appear(page, agent, calls):
    page.clock.install()
    page.clock.pause_at("2100-01-01")
    page.goto(f"/calls/together?do=approve&like={calls[0]['id']}")
    expect(page.get_by_role("button", name="Approve the ticked calls")).to_be_disabled()
    page.clock.resume()
    page.get_by_role("button", name="Approve the ticked calls").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Approved 3 calls")


def test_typed_words_outlast_the_session(page, server, agent, reviewer, calls):
    page.keyboard.type("dA long thought")
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    page.keyboard.press("Control+Enter")
    with page.context.expect_page() as other:
        page.get_by_role("link", name="Sign in").click()
    sign_in(other.value, server.url, reviewer.name)
    page.get_by_role("button", name="Send denial").click()
    assert "A long thought" in agent.read(calls[0], wait=10)["message"]


def test_with_nothing_typed_an_ended_session_leads_to_signing_in(page):
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    page.keyboard.press("j")
    expect(page.locator("input[name=password]")).to_be_visible()
