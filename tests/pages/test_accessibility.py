"""Every page, in both themes and at a phone's width."""

from pathlib import Path

import pytest
from harness.api import ok
from harness.team import run_out_of_time

AXE = (Path(__file__).parents[1] / "vendor/axe-core/axe-4.14.1.min.js").read_text()
GRAVE = """async () => (await axe.run()).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 150)} ${nodes[0].failureSummary}`)"""
SIDEWAYS = """() => [...document.querySelectorAll("html, body *")].filter((each) =>
    each.scrollWidth > each.clientWidth + 1 && !each.matches("input, select")
    && (each.matches("html") || ["auto", "scroll"].includes(getComputedStyle(each).overflowX)))
    .map((each) => each.outerHTML.slice(0, 100))"""
LONG = "unbroken" * 30


@pytest.fixture
def paths(agent, reviewer):
    failed = ok(agent.claim(reviewer.approve(agent.submit(run="r", call_id="1", goal=LONG))))
    ok(agent.post(f"calls/{failed['id']}/outcome", status="failed", output=LONG))
    ok(reviewer.decide(agent.submit("rm -r ../a", run="r", call_id="2"), "deny", reason=LONG))
    unknown = ok(agent.claim(reviewer.approve(agent.submit())))
    run_out_of_time(unknown)
    options = [{"label": LONG, "description": "More"}, {"label": "B", "description": ""}]
    question = {"question": "Which?", "header": "Pick", "multiSelect": True, "options": options}
    asked = agent.submit(tool="AskUserQuestion", input={"questions": [question]})
    edit = agent.submit(tool="Edit", input={"file_path": LONG, "old_string": "a\n", "new_string": LONG})
    other = agent.submit(
        tool=LONG, input={LONG: LONG, "amount": 5, "to": ["a@example.com"], "nested": {"a": None}}
    )
    shell = agent.submit(
        f'TOKEN=sample1234 rm -r ../a {LONG} && echo "$x \u200b" > b', run="r", call_id="3", reason=LONG
    )
    return [
        *(call["url"] for call in (failed, unknown, asked, edit, other)),
        *(f"{shell['url']}?do={panel}" for panel in ("", "approve", "deny", "redirect", "hand_over")),
        *(f"{call['url']}/edit" for call in (shell, other)),
        *(f"/calls/together?do={do}&call={shell['id']}&call={edit['id']}" for do in ("approve", "deny")),
        *[
            "/",
            "/?view=mine",
            "/?view=attention",
            "/history",
            "/history?since=2026-02-01&q=absent",
            "/history/events",
            "/history/seals",
            "/history/insights",
            f"{failed['url']}/record",
            "/runs",
            "/runs/new",
            "/settings/notifications",
            f"/runs/{shell['run_id']}",
        ],
        *["/nowhere", "/accounts/logout/"],
    ]


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 1280), ("light", 390)])
def test_no_grave_violation_and_no_sideways_scrolling(open_as, reviewer, paths, theme, width):
    options = {"color_scheme": theme, "viewport": {"width": width, "height": 850}}
    page, signed_out = open_as(reviewer, **options), open_as(None, **options)
    faults = {}

    def check(page, name):
        page.evaluate(AXE)
        if found := page.evaluate(GRAVE) + page.evaluate(SIDEWAYS):
            faults[name] = found

    check(signed_out, "sign-in")
    page.evaluate("document.getElementById('shortcuts').showModal()")
    check(page, "shortcuts")
    for path in paths:
        assert page.goto(path).ok or path == "/nowhere", path
        page.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
        check(page, path)
    assert faults == {}


def test_an_admin_gets_from_the_empty_inbox_to_a_token_on_a_phone(open_as, team, reviewer):
    page, faults = open_as(team.person("admin"), viewport={"width": 390, "height": 850}), {}

    def press(role, name):
        with page.expect_navigation():
            page.get_by_role(role, name=name, exact=True).click()
        page.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
        page.evaluate(AXE)
        if found := page.evaluate(GRAVE) + page.evaluate(SIDEWAYS):
            faults[name] = found

    press("link", "add it and copy its token")
    page.get_by_label("New agent's name").fill("deployer")
    press("button", "Add agent")
    assert "SIGNOFF_TOKEN=signoff_" in page.inner_text("#settings")
    press("link", "Done")
    press("link", "Teams")
    page.get_by_label("New team").fill("Ops")
    press("button", "Create")
    press("link", "People")
    page.get_by_label("Invite by email").fill("newcomer@example.com")
    press("button", "Invite")
    press("link", "Done")
    press("link", reviewer.name)
    assert faults == {}
