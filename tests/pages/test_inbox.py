import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from harness.api import ok
from harness.team import run_out_of_time, sql
from playwright.sync_api import expect

from accounts import actions
from accounts.models import User


def goals(page):
    return page.locator("#rows > li:not(.gone) .row-goal")


def shows(page, goal):
    """Waits until that call is open and may be decided."""
    expect(page.locator(".call:not([inert]) .claims")).to_contain_text(goal)
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled()


def statuses(agent, calls):
    return [agent.read(call)["status"] for call in calls]


def test_the_empty_inbox_says_how_to_connect_and_then_follows_the_queue(open_as, server, agent, reviewer):
    page = open_as(reviewer, permissions=["clipboard-read", "clipboard-write"])
    expect(page.get_by_text("SIGNOFF_EMAIL_URL")).to_be_visible()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert f"SIGNOFF_URL={server.url}" in page.evaluate("navigator.clipboard.readText()")
    call = agent.submit(goal="Ship 4.2")
    shows(page, "Ship 4.2")
    expect(page).to_have_title("(1) Inbox · Signoff")
    reviewer.approve(call)
    expect(page).to_have_title("Inbox · Signoff")
    page.goto("/history")
    expect(page.get_by_text(f"by {reviewer.name}")).to_be_visible()


def test_it_is_right_after_a_dropped_socket(open_as, agent, reviewer):
    page, sockets, online = open_as(reviewer, "/history"), [], [True]

    def relay(route):
        sockets.append(route) if online and route.connect_to_server() else route.close()

    page.route_web_socket("**/live*", relay)
    page.goto("/")
    before = agent.submit(goal="Before")
    shows(page, "Before")
    online.clear()
    sockets[0].close()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    agent.submit(goal="Meanwhile")
    reviewer.approve(before)
    online.append(True)
    expect(page.get_by_text("Reconnecting")).to_have_count(0, timeout=15_000)
    expect(goals(page)).to_have_text(["Meanwhile"])
    expect(page.get_by_text("approved this call")).to_be_visible()


def test_an_update_moves_no_row_under_the_pointer_and_keeps_selection_and_text(open_as, agent, reviewer):
    *_, top = (agent.submit(goal=goal) for goal in ("One", "Two", "Three"))
    page = open_as(reviewer)
    row = page.locator("#rows > li", has_text="Two")
    row.get_by_role("link").click()
    shows(page, "Two")
    page.keyboard.type("dNot like this")
    place = row.bounding_box()
    agent.submit(goal="Four")
    reviewer.approve(top)
    expect(goals(page)).to_have_text(["Two", "One", "Four"])
    expect(page.get_by_role("button", name="1 new")).to_be_visible()
    assert row.bounding_box() == place
    page.mouse.move(900, 300)
    expect(page.locator(".row-goal")).to_have_text(["Four", "Two", "One"])
    expect(row.get_by_role("link")).to_have_attribute("aria-current", "true")
    expect(page.get_by_label("Reason, for the agent")).to_have_value("Not like this")
    expect(page.get_by_label("Reason, for the agent")).to_be_focused()


def test_each_row_keeps_its_own_facts_through_updates(open_as, team, agent, reviewer):
    team.agent("other").submit("cat .env")
    agent.submit("rm a")
    page = open_as(reviewer)
    agent.submit("touch b")
    expect(page.locator("#rows .row-agent")).to_have_text(["builder", "builder", "other"])
    expect(page.locator("#rows .badge")).to_have_text(["Write", "Destructive", "Read", "1 warning"])


def test_the_keyboard_does_it_all(open_as, agent, reviewer):
    commands = {"One": "make", "Two": "make", "Three": "make", "Four": "rm -r build", "Five": "make"}
    calls = [agent.submit(command, goal=goal) for goal, command in commands.items()]
    page = open_as(reviewer)
    shows(page, "Five")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next, previous call")
    page.keyboard.press("a")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    shows(page, "Four")
    page.keyboard.press("k")
    shows(page, "Five")
    assert statuses(agent, calls) == ["pending"] * 5
    page.keyboard.press("a")
    shows(page, "Four")
    page.keyboard.press("a")
    expect(page.get_by_role("button", name="Yes, approve")).to_be_enabled()
    page.keyboard.press("y")
    shows(page, "Three")
    page.keyboard.type("dNo, and a is just a letter here")
    page.keyboard.press("Control+Enter")
    shows(page, "Two")
    page.keyboard.press("d")
    expect(page.get_by_role("button", name="Too risky.")).to_be_enabled()
    page.keyboard.press("Alt+2")
    shows(page, "One")
    page.keyboard.type("rTest first")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("redirected this call")).to_be_visible()
    assert statuses(agent, calls) == ["redirected", "denied", "denied", "approved", "approved"]
    page.keyboard.type("gh")
    expect(page).to_have_title("History · Signoff")


@pytest.mark.parametrize("how", ["held key", "mashed key", "mashed button"])
def test_repeating_cannot_approve_the_next_call_unseen(open_as, agent, reviewer, how):
    calls = [agent.submit(goal=goal) for goal in ("Next", "First")]
    page = open_as(reviewer)
    shows(page, "First")
    page.get_by_role("button", name="Approve", exact=True).hover()
    for _ in range(25):
        if how == "mashed button":
            page.mouse.down()
            page.mouse.up()
        else:
            (page.keyboard.down if how == "held key" else page.keyboard.press)("a")
        page.wait_for_timeout(60)
    shows(page, "Next")
    assert statuses(agent, calls) == ["pending", "approved"]


def test_an_edit_leads_on_to_the_next_call_of_the_same_view(open_as, agent, reviewer):
    for command, goal in ("touch a", "Next"), ("make", "Elsewhere"), ("touch b", "First"):
        call = agent.submit(command, goal=goal)
    page = open_as(reviewer, "/?risk=write")
    shows(page, "First")
    page.keyboard.press("e")
    page.get_by_role("textbox", name="command").first.fill("touch c")
    expect(page.get_by_text("/srv/app/c").first).to_be_visible()
    page.get_by_role("button", name="Save and approve").click()
    shows(page, "Next")
    assert agent.read(call)["input"] == {"command": "touch c"}


def test_a_draft_is_still_there_after_looking_at_another_call(open_as, agent, reviewer):
    for goal in ("One", "Two"):
        agent.submit(goal=goal)
    page = open_as(reviewer)
    shows(page, "Two")
    page.keyboard.type("cA thought")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    shows(page, "One")
    expect(page.get_by_label("Comment")).to_have_value("")
    page.keyboard.press("k")
    expect(page.get_by_label("Comment")).to_have_value("A thought")


def test_filters_and_search_live_in_the_address(open_as, team, agent, reviewer):
    agent.submit("rm -r cache", goal="Free some space")
    agent.submit("make", goal="Build")
    team.agent("other").submit("rm notes", goal="Tidy")
    page = open_as(reviewer)
    page.get_by_label("Risk").select_option("Destructive")
    expect(goals(page)).to_have_text(["Tidy", "Free some space"])
    page.get_by_label("Search").fill(" CACHE  space")
    expect(goals(page)).to_have_text(["Free some space"])
    page.reload()
    expect(goals(page)).to_have_text(["Free some space"])
    page.goto("/?q=(.*")
    expect(page.get_by_text("No call matches")).to_be_visible()
    page.goto("/?agent=other")
    expect(goals(page)).to_have_text(["Tidy"])


def test_views_follow_owners_teams_and_hand_overs(open_as, team, agent, reviewer):
    colleague = team.person("reviewer")
    actions.change_team(team.operator, "Ops", add=[reviewer.name])
    for name, setting in ("owned", {"owner": reviewer.name}), ("shared", {"team": "ops"}):
        team.agent(name).submit(goal=name)
        actions.change_agent(team.operator, name, **setting)
    theirs = open_as(colleague, agent.submit(goal="handed")["url"])
    page = open_as(reviewer, "/?view=mine")
    expect(goals(page)).to_have_text(["owned"])
    theirs.get_by_role("button", name="Hand over").click()
    theirs.get_by_label("Hand over to").select_option(reviewer.name)
    theirs.get_by_label("Note").fill("You know this one")
    theirs.get_by_role("button", name="Hand it over").click()
    expect(goals(page)).to_have_text(["handed", "owned"])
    page.keyboard.press("k")
    expect(page.get_by_text("You know this one")).to_be_visible()
    page.get_by_label("Comment").fill("On it")
    page.get_by_role("button", name="Comment").click()
    expect(theirs.get_by_text("On it")).to_be_visible()
    expect(page.get_by_label("Comment")).to_have_value("")
    page.get_by_role("link", name="My teams").click()
    expect(goals(page)).to_have_text(["shared"])


def test_unknown_outcomes_and_runs_that_nobody_resumed_need_attention(open_as, agent, reviewer):
    unknown = ok(agent.claim(reviewer.approve(agent.submit(goal="Unknown"))))
    run_out_of_time(unknown)
    agent.read(unknown)
    for goal in ("Stranded", "Just decided"):
        run = ok(agent.post("runs", run=goal, profile="p", lease="1"))
        call = agent.submit(run=goal, goal=goal)
        ok(agent.post(f"runs/{run['id']}/park", lease="1", call=call["id"]))
        ok(reviewer.decide(call, "deny", reason="No"))
    [(stranded,)] = sql(
        "UPDATE approvals_call SET decided_at = now() - interval '1 h' "
        "WHERE goal = 'Stranded' RETURNING run_id"
    )
    page = open_as(reviewer, "/?view=attention")
    expect(goals(page)).to_have_text(["Stranded", "Unknown"])
    ok(reviewer.post(f"runs/{stranded}/stop"))
    expect(goals(page)).to_have_text(["Unknown"])


def test_bulk_approval_takes_only_similar_calls_that_are_not_destructive(open_as, agent, reviewer):
    calls = [agent.submit(command) for command in ("rm d", "mv a z", "mv b z", "mv c y", "make")]
    page = open_as(reviewer)
    page.keyboard.press("x")
    page.keyboard.press("Shift+X")
    page.keyboard.press("Shift+A")
    expect(page.get_by_role("heading", level=1)).to_have_text("Approve 3 calls?")
    expect(page.locator(".notice")).to_contain_text(re.compile("destructive.*not like the others", re.DOTALL))
    late = agent.submit("mv e z")
    ok(reviewer.decide(calls[1], "deny", reason="No"))
    page.get_by_role("button", name="Approve the ticked calls").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Approved 2 calls")
    assert statuses(agent, [*calls, late]) == [
        "pending",
        "denied",
        "approved",
        "approved",
        "pending",
        "pending",
    ]


def test_a_bulk_form_cannot_get_round_digest_risk_or_workspace(new_team, agent, reviewer):
    stranger = new_team().agent()
    calls = [agent.submit("touch a"), agent.submit("rm b"), stranger.submit("touch c")]
    browser = Client(headers={"Host": "localhost"})
    browser.force_login(User.objects.get(email=reviewer.name))
    for call, digest in zip(calls, ["stale", calls[1]["digest"], calls[2]["digest"]], strict=True):
        form = {"do": "approve", "call": call["id"], f"digest-{call['id']}": digest}
        assert "Approved 0 calls" in browser.post("/calls/together", form).text
    assert statuses(agent, calls[:2]) + statuses(stranger, calls[2:]) == ["pending"] * 3


def test_bulk_denial_works_without_scripts(open_as, agent, reviewer):
    calls = [agent.submit(command) for command in ("make", "rm a", "touch b")]
    page = open_as(reviewer, java_script_enabled=False)
    for box in page.locator("#rows input").all()[1:]:
        box.check()
    page.get_by_role("button", name="Deny selected").click()
    page.get_by_label("Reason").fill("Wrong project")
    page.get_by_role("button", name="Deny the ticked calls").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Denied 2 calls")
    assert statuses(agent, calls) == ["denied", "denied", "pending"]


def test_a_desktop_notification_comes_only_when_asked_for(open_as, agent, reviewer):
    page = open_as(reviewer, "/history")
    page.add_init_script(
        """window.told = []; document.hasFocus = () => false;
        window.Notification = class { static permission = "granted"; static requestPermission() {}
          constructor(title, { body }) { told.push(body); } };"""
    )
    page.goto("/")
    agent.submit("touch a", goal="Unasked")
    shows(page, "Unasked")
    page.get_by_label("Account").click()
    page.get_by_role("button", name="Desktop notifications: off").click()
    call = agent.submit("touch b")
    expect(page).to_have_title(re.compile(r"\(2\)"))
    assert page.evaluate("told") == [call["summary"]]


def test_on_a_phone_the_list_and_the_call_take_turns(open_as, agent, reviewer):
    call = agent.submit(goal="One")
    page = open_as(reviewer, viewport={"width": 390, "height": 800}, is_mobile=True, has_touch=True)
    expect(page.locator(".call")).to_be_hidden()
    goals(page).tap()
    expect(page.locator("#rows")).to_be_hidden()
    page.get_by_role("button", name="Approve", exact=True).tap()
    assert agent.read(call, wait=10)["status"] == "approved"
    page.get_by_role("link", name="← Inbox").tap()
    expect(page.get_by_text("No call is waiting")).to_be_visible()


def test_the_number_of_queries_does_not_grow_with_the_queue(agent, reviewer):
    browser = Client(headers={"Host": "localhost"})
    browser.force_login(User.objects.get(email=reviewer.name))

    def queries(count):
        for n in range(count):
            ok(reviewer.decide(agent.submit(run="r", call_id=f"denied {count} {n}"), "deny", reason="No"))
            call = agent.submit(run="r", call_id=f"{count} {n}")
        with CaptureQueriesContext(connection) as seen:
            for path in ("/", call["url"], "/history"):
                assert browser.get(path).status_code == 200
        return len(seen)

    queries(1)  # loads the policy, once
    assert queries(2) == queries(60)


@pytest.mark.parametrize(
    "path", ["/?view=x", "/?call=1", "/?before=x", "/calls/together", "/calls/together?like=x"]
)
def test_a_bad_address_gets_a_page_that_names_the_cause(open_as, reviewer, path):
    page = open_as(reviewer, "/history")
    assert page.goto(path).status == 422
    expect(page.locator("main p").first).to_contain_text(re.compile("^(view|call|before|like): "))
