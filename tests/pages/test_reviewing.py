import httpx
from django.conf import settings
from playwright.sync_api import expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_inbox_follows_the_queue(open_as, agent, reviewer):
    page = open_as(reviewer)
    expect(page.get_by_text("SIGNOFF_EMAIL_URL")).to_be_visible()
    call = agent.submit(goal="Ship 4.2")
    expect(page.get_by_text("Ship 4.2")).to_be_visible()
    reviewer.approve(call)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    page.get_by_role("link", name="History").click()
    expect(page.get_by_text(f"by {reviewer.name}")).to_be_visible()


def test_the_inbox_is_right_after_a_dropped_socket(open_as, agent, reviewer):
    page, sockets, online = open_as(reviewer), [], [True]
    page.route_web_socket(
        "**/live*",
        lambda route: sockets.append((route, route.connect_to_server())) if online else route.close(),
    )
    page.reload()
    agent.submit(goal="Before")
    expect(page.get_by_text("Before")).to_be_visible()
    page.wait_for_timeout(300)
    online.clear()
    sockets[0][0].close()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    agent.submit(goal="Meanwhile")
    online.append(True)
    expect(page.get_by_text("Meanwhile")).to_be_visible(timeout=15_000)


def test_each_decision(open_as, agent, reviewer):
    calls = [agent.submit() for _ in range(4)]
    page = open_as(reviewer, calls[0]["url"])
    press(page, "Approve")
    page.goto(calls[1]["url"])
    press(page, "Edit")
    page.get_by_label("command").fill("make test\nmake lint")
    press(page, "Save and approve")
    page.goto(calls[2]["url"])
    press(page, "Deny")
    page.get_by_label("Reason").fill("Not now")
    page.get_by_label("Stop the whole run").check()
    press(page, "Send denial")
    page.goto(calls[3]["url"])
    press(page, "Redirect")
    page.get_by_label("New instruction").fill("Test first")
    press(page, "Send instruction")
    approved, edited, denied, redirected = (agent.read(call, wait=10) for call in calls)
    assert (approved["status"], approved["decision"]["channel"]) == ("approved", "browser")
    assert edited["input"] == {"command": "make test\nmake lint"}
    assert denied["run_stopped"]
    assert "Test first" in redirected["message"]


def test_an_auditor_is_offered_no_decision(open_as, team, agent):
    page = open_as(team.person("auditor"), agent.submit()["url"])
    expect(page.get_by_text("make deploy").first).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def test_a_post_needs_the_role_the_workspace_and_the_csrf_token(new_team, team, agent, reviewer, session_of):
    call, token = agent.submit(), "t" * 32
    form = {"action": "approve", "digest": call["digest"]}
    for person, sent, status in [
        (team.person("auditor"), token, 403),
        (new_team().person("reviewer"), token, 404),
        (reviewer, "", 403),
        (reviewer, token, 302),
    ]:
        assert agent.read(call)["status"] == "pending"
        cookies = {settings.SESSION_COOKIE_NAME: session_of(person), settings.CSRF_COOKIE_NAME: token}
        httpx.get(call["url"], params=form, cookies=cookies)
        assert (
            httpx.post(call["url"], data=form | {"csrfmiddlewaretoken": sent}, cookies=cookies).status_code
            == status
        )


def test_a_secret_shows_only_once_revealed_and_survives_an_edit(open_as, team, agent, reviewer):
    call = agent.submit("DB_PASSWORD=hunter2 ./migrate", goal="Migrate with password=swordfish")
    auditors = open_as(team.person("auditor"), call["url"])
    expect(auditors.get_by_role("button", name="Reveal")).to_have_count(0)
    page = open_as(reviewer, call["url"])
    for each in (auditors, page, open_as(reviewer), open_as(reviewer, "/history")):
        assert "Migrate with password=[secret-" in each.content()
        assert "hunter2" not in each.content()
        assert "swordfish" not in each.content()
    page.get_by_role("button", name="Reveal").first.click()
    expect(page.get_by_text("hunter2")).to_be_visible()
    assert "swordfish" not in page.content()
    press(page, "Edit")
    box = page.get_by_label("command")
    box.fill(box.input_value() + " --dry-run")
    press(page, "Save and approve")
    assert agent.read(call, wait=10)["input"] == {"command": "DB_PASSWORD=hunter2 ./migrate --dry-run"}
