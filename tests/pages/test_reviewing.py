"""The review page: what it shows, and each decision."""

import re

import httpx
import pytest
from django.conf import settings
from django.utils.html import strip_tags
from harness.api import ok
from harness.team import events, run_out_of_time
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="window.hit=1"><b id=planted>'


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no scripts"])
def test_each_decision(open_as, agent, reviewer, scripts):
    calls = [agent.submit(), agent.submit("rm -rf build"), agent.submit(), agent.submit(), agent.submit()]
    page = open_as(reviewer, calls[0]["url"], java_script_enabled=scripts)
    press(page, "Approve")
    expect(page.get_by_text(f"{reviewer.name} approved this call in the browser")).to_be_visible()
    page.goto(calls[1]["url"])
    press(page, "Approve")
    expect(page.get_by_text("This can't be undone. Approve it?")).to_be_visible()
    assert agent.read(calls[1])["status"] == "pending"
    press(page, "Yes, approve")
    assert agent.read(calls[1], wait=10)["status"] == "approved"
    page.goto(calls[2]["url"])
    press(page, "Deny")
    page.get_by_label("Reason, for the agent").fill("Not now")
    page.get_by_label("Stop the whole run").check()
    press(page, "Send denial")
    assert agent.read(calls[2], wait=10)["run_stopped"]
    page.goto(calls[3]["url"])
    press(page, "Deny")
    press(page, "Too risky.")
    assert "Too risky." in agent.read(calls[3], wait=10)["message"]
    page.goto(calls[4]["url"])
    press(page, "Redirect")
    page.get_by_label("New instruction").fill("Test first")
    press(page, "Send instruction")
    assert "Test first" in agent.read(calls[4], wait=10)["message"]


def test_the_page_follows_a_call_to_its_outcome(open_as, agent, reviewer):
    run = ok(agent.post("runs", run="r", profile="p", lease="1"))
    call = agent.submit(run="r")
    ok(agent.post(f"runs/{run['id']}/park", lease="1", call=call["id"]))
    page = open_as(reviewer, call["url"])
    press(page, "Approve")
    expect(page.locator(".steps .ahead").first).to_have_text("Resumed")
    ok(agent.post(f"runs/{run['id']}/lease", lease="2"))
    expect(page.locator(".steps .done")).to_have_text(["Approved", "Resumed"])
    ok(agent.claim(call))
    expect(page.locator(".steps .now")).to_have_text("Running")
    ok(agent.post(f"calls/{call['id']}/outcome", status="failed", output="No rule to make target"))
    expect(page.locator(".steps .failed")).to_have_text("Failed")
    expect(page.get_by_text("No rule to make target")).to_be_visible()


def test_an_approval_can_be_taken_back_until_it_is_claimed(open_as, agent, reviewer):
    call = reviewer.approve(agent.submit())
    page = open_as(reviewer, call["url"])
    press(page, "Take the approval back")
    expect(page.get_by_text("was taken back before it ran")).to_be_visible()
    assert agent.claim(call).json()["call"]["cause"] == "revoked"
    running = ok(agent.claim(reviewer.approve(agent.submit())))
    assert reviewer.post(f"calls/{running['id']}/revoke").status_code == 409


def test_an_unknown_outcome_is_settled(open_as, agent, reviewer):
    call = ok(agent.claim(reviewer.approve(agent.submit())))
    run_out_of_time(call)
    page = open_as(reviewer, call["url"])
    page.get_by_label("What did you find?").fill("It is live")
    press(page, "It succeeded")
    expect(page.get_by_text("recorded that it succeeded")).to_be_visible()


def test_two_reviewers_see_each_other_and_the_slower_one_loses_nothing(open_as, team, agent, reviewer):
    call, colleague = agent.submit(), team.person("reviewer")
    slow, quick = open_as(reviewer, call["url"]), open_as(colleague, call["url"])
    expect(slow.get_by_text(f"{colleague.name} has this open")).to_be_visible()
    press(slow, "Deny")
    slow.get_by_label("Reason, for the agent").fill("A long thought")
    press(quick, "Approve")
    expect(slow.get_by_text(f"{colleague.name} approved this call")).to_be_visible()
    expect(slow.get_by_label("Reason, for the agent")).to_have_value("A long thought")
    expect(slow.get_by_role("button", name="Send denial")).to_have_count(0)
    quick.close()
    expect(slow.get_by_text("has this open")).to_have_count(0)


def test_the_loser_of_a_race_is_told_who_won(open_as, team, agent, reviewer):
    call, colleague = agent.submit(), team.person("reviewer")
    page = open_as(reviewer, "/history")
    page.route_web_socket("**/live*", lambda route: None)
    page.goto(call["url"])
    press(page, "Deny")
    page.get_by_label("Reason, for the agent").fill("A long thought")
    colleague.approve(call)
    press(page, "Send denial")
    expect(page.get_by_role("alert")).to_contain_text(
        re.compile(f"not recorded.*{colleague.name}.*A long thought", re.DOTALL)
    )


def test_a_colleagues_edit_replaces_what_is_shown(open_as, agent, reviewer):
    call = agent.submit("touch a")
    page = open_as(reviewer, call["url"])
    ok(reviewer.decide(call, "edit", input={"command": "touch b"}))
    expect(page.get_by_role("heading", level=1)).to_contain_text("/srv/app/b")
    expect(page.locator(".block pre")).to_have_text("touch b")


def test_it_shows_the_run_so_far_similar_calls_and_a_retry(open_as, agent, reviewer):
    reviewer.approve(agent.submit("rm -r cache"))
    ok(reviewer.decide(agent.submit("rm -r data", run="r", call_id="1"), "deny", reason="Keep the data"))
    page = open_as(reviewer, agent.submit("find data -name x -delete; touch y", run="r", call_id="2")["url"])
    expect(page.get_by_text("may be retrying")).to_contain_text("Keep the data")
    expect(page.get_by_role("region", name="This run")).to_contain_text("Denied")
    page.goto(agent.submit("rm -r logs")["url"])
    expect(page.get_by_role("region", name="Similar calls")).to_contain_text("1 approved, 1 denied")
    expect(page.get_by_text("may be retrying")).to_have_count(0)


def test_values_that_look_alike_are_told_apart(open_as, agent, reviewer):
    input = {"a": "1", "b": 1, "c": "null", "d": None, "e": " x", "items": "p\u202eq"}
    page = open_as(reviewer, agent.submit(tool="set", input=input)["url"])
    assert page.locator("dd.value").all_text_contents()[:6] == [
        '"1"',
        "1",
        '"null"',
        "null",
        '" x"',
        "p⟨U+202E⟩q",
    ]
    expect(page.locator("dd.value mark")).to_have_text("⟨U+202E⟩")


def test_nothing_is_cut_off_silently(open_as, agent, reviewer):
    call = agent.submit(tool="upload", input={"text": "word\n" * 100_000 + "THE END"})
    page = open_as(reviewer, call["url"])
    expect(page.locator(".block").get_by_text("more characters are not shown")).to_be_visible()
    page.get_by_role("link", name="Show everything").first.click()
    expect(page.locator(".block pre")).to_contain_text("THE END")


def test_a_talkative_agent_cant_push_its_command_out_of_sight(open_as, agent, reviewer):
    page = open_as(reviewer, agent.submit(reason="fine\n" * 300 + "THE END")["url"])
    expect(page.locator(".block pre")).to_be_in_viewport()
    page.get_by_text("All 1507 characters").click()
    expect(page.get_by_text("THE END")).to_be_visible()


def test_a_diff_of_5000_lines_is_all_there(open_as, agent, reviewer):
    content = "".join(f"this is line number {n} of a generated file\n" for n in range(5000))
    call = agent.submit(tool="Write", input={"file_path": "big.txt", "content": content})
    page = open_as(reviewer, call["url"])
    expect(page.locator(".diff .added")).to_have_count(5000)
    press(page, "Approve")
    assert agent.read(call, wait=10)["status"] == "approved"


def test_markup_stays_text_in_every_field(open_as, team, reviewer):
    agent = team.agent(MARKUP)
    said = {
        "run": MARKUP,
        "goal": MARKUP,
        "reason": MARKUP,
        "cwd": f"/{MARKUP}",
        "evidence": {MARKUP: MARKUP},
    }
    schema = {"properties": {MARKUP: {"title": MARKUP, "description": MARKUP, "enum": [MARKUP]}}}
    question = {
        "question": MARKUP,
        "header": "",
        "options": [{"label": MARKUP, "description": MARKUP}, {"label": "No"}],
    }
    inputs = [
        ("Bash", {"command": f"rm '{MARKUP}' # {MARKUP}"}),
        ("sql", {"query": f'DROP TABLE "{MARKUP}"'}),
        ("Edit", {"file_path": MARKUP, "old_string": MARKUP, "new_string": MARKUP * 2}),
        ("AskUserQuestion", {"questions": [question]}),
        (MARKUP, {MARKUP: MARKUP, "nested": {MARKUP: [MARKUP] * 5}}),
    ]
    calls = [
        agent.submit(tool=tool, input=input, schema=schema, call_id=tool, **said) for tool, input in inputs
    ]
    ok(reviewer.decide(calls[0], "deny", reason=MARKUP, alternative=MARKUP))
    ok(agent.claim(reviewer.approve(calls[1])))
    ok(agent.post(f"calls/{calls[1]['id']}/outcome", status="failed", output=MARKUP))
    together = f"/calls/together?do=approve&call={calls[4]['id']}&call={calls[0]['id']}"
    paths = ["/", "/history", "/runs", f"/runs/{calls[0]['run_id']}", together, calls[4]["url"] + "/edit"]
    page = open_as(reviewer)
    for path in paths + [call["url"] for call in calls]:
        policy = page.goto(path).headers["content-security-policy"]
        assert "script-src 'self';" in policy
        assert MARKUP in page.inner_text("main"), path
        assert page.locator("#planted, main img").count() == 0, path


def test_a_secret_shows_only_once_revealed(open_as, team, agent, reviewer):
    call = agent.submit("DB_PASSWORD=hunter2 ./migrate", goal="Migrate with password=swordfish")
    auditors, page = open_as(team.person("auditor"), call["url"]), open_as(reviewer, call["url"])
    expect(auditors.get_by_role("button", name=re.compile("Reveal|Approve|Comment"))).to_have_count(0)
    for path in (call["url"], "/", "/history", f"/calls/together?do=approve&call={call['id']}"):
        html = page.request.get(path).text()
        assert "Migrate with password=[secret-" in strip_tags(html)
        assert not re.search("hunter2|swordfish", html)
    assert "No call matches" in page.request.get("/?q=swordfish").text()
    page.get_by_text("2 masked values").click()
    page.get_by_role("button", name="Reveal").first.click()
    expect(page.get_by_text("hunter2")).to_be_visible()
    assert "swordfish" not in page.content()
    assert events(call)[-1].kind == "call.secret_revealed"


def test_times_are_in_the_viewers_zone(open_as, agent, reviewer):
    call = agent.submit()
    page = open_as(reviewer, call["url"], timezone_id="Asia/Tokyo", locale="en-GB")
    hour = (int(call["created_at"][11:13]) + 9) % 24
    expect(page.locator(".activity time")).to_have_text(re.compile(f"{hour}:{call['created_at'][14:16]}$"))


def test_a_post_needs_the_role_the_workspace_the_csrf_token_and_confirmation(
    new_team, team, agent, reviewer, session_of
):
    call, token = agent.submit("rm -r build"), "t" * 32
    unconfirmed = {"action": "approve", "digest": call["digest"], "csrfmiddlewaretoken": token}
    form = unconfirmed | {"confirmed": "yes"}
    for person, sent, status in [
        (team.person("auditor"), form, 403),
        (new_team().person("reviewer"), form, 404),
        (reviewer, form | {"csrfmiddlewaretoken": ""}, 403),
        (reviewer, unconfirmed, 302),
        (reviewer, form, 302),
    ]:
        assert agent.read(call)["status"] == "pending"
        cookies = {settings.SESSION_COOKIE_NAME: session_of(person), settings.CSRF_COOKIE_NAME: token}
        httpx.get(call["url"], params=form, cookies=cookies)
        assert httpx.post(call["url"], data=sent, cookies=cookies).status_code == status
    assert agent.read(call)["status"] == "approved"
