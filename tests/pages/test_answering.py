"""Answering questions and forms in the browser."""

import pytest
from harness.questions import FILLED, PAYEE, TWO, form
from playwright.sync_api import expect

either_way = pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no scripts"])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@either_way
def test_an_incomplete_answer_is_kept_and_marked(open_as, agent, reviewer, scripts):
    call = agent.submit(**TWO)
    page = open_as(reviewer, call["url"], java_script_enabled=scripts)
    assert not any(word in page.inner_text("main") for word in ("Approve", "effects", "Parameters"))
    page.get_by_role("checkbox", name="Lint, then types").check()
    page.get_by_label("In your own words").last.fill("Fuzz, briefly")
    press(page, "Send answers")
    expect(page.get_by_role("group", name="Which region?")).to_contain_text("Pick an option")
    page.get_by_role("radio", name="Paris, France").check()
    press(page, "Send answers")
    assert agent.read(call, wait=10)["decision"]["answers"] == {
        "Which region?": "Paris, France",
        "Which checks?": ["Lint, then types", "Fuzz, briefly"],
    }


def test_keys_answer_and_a_draft_survives_updates_and_other_calls(open_as, agent, reviewer):
    other, call = agent.submit(), agent.submit(**TWO)
    page = open_as(reviewer, f"/?call={call['id']}")
    page.locator("#pane").focus()
    page.keyboard.type("224Fuzz 2")
    second_tab = open_as(reviewer, call["url"])
    second_tab.get_by_label("Comment").fill("Ask finance")
    press(second_tab, "Comment")
    expect(page.locator(".comment")).to_have_text("Ask finance")
    for each in (other, call):
        page.locator(f"#row-{each['id']} a").click()
        expect(page.locator("article.call")).to_have_attribute("data-id", each["id"])
    expect(page.get_by_role("button", name="Send answers")).to_be_enabled()
    page.get_by_label("In your own words").last.press("Control+Enter")
    answers = agent.read(call, wait=10)["decision"]["answers"]
    assert answers == {"Which region?": "Oslo", "Which checks?": ["Unit", "Fuzz 2"]}


@either_way
def test_a_form_is_checked_in_place_and_its_values_are_exact(open_as, agent, reviewer, scripts):
    agent.submit()  # adding an item must not move on to this one
    call = agent.submit(**form(PAYEE))
    page = open_as(reviewer, f"/?call={call['id']}", java_script_enabled=scripts)
    page.get_by_label("account", exact=True).fill("0")
    page.get_by_label("password", exact=True).fill("swordfish")
    press(page, "Add")
    page.get_by_label("Item 1", exact=True).fill("a, b")
    press(page, "Send answers")
    expect(page.locator(".error:not(:empty)")).to_contain_text(["minimum of 1", "This is required"])
    page.get_by_label("account", exact=True).fill(str(FILLED["account"]))
    page.get_by_label("urgent", exact=True).select_option(label="false")
    press(page, "Send answers")
    assert agent.read(call, wait=10)["decision"]["answers"] == FILLED
    for path in (call["url"], f"/runs/{call['run_id']}"):
        page.goto(path)
        assert str(FILLED["account"]) in page.inner_text("main") and "swordfish" not in page.content()
