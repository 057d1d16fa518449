import html
import json
import re
from urllib.parse import parse_qs, urlsplit

from harness.browser import launch, sign_in
from harness.slack import Message
from pages.test_accessibility import AXE, GRAVE, SIDEWAYS

PAGE = "/settings/slack"


def picked(room):
    return dict(
        room.site.sql(
            "SELECT team_id, channel FROM slack_destination WHERE workspace_id = %s", room.office.id
        )
    )


def test_an_admin_picks_channels_and_tries_them(room, new_room):
    team_id = room.site.insert("accounts_team", workspace_id=room.office.id, name="<b>Ops</b>")
    foreign_id = room.site.insert("accounts_team", workspace_id=new_room().office.id, name="Theirs")
    channel_id, box = room.slack.add_channel(f"#ops-{room.office.tag}"), f"channel-{team_id}"
    page = room.admin.look(PAGE).text
    assert "&lt;b&gt;Ops" in page and "Theirs" not in page

    refused = room.admin.send(PAGE, **{"channel-all": "#kept-as-typed", box: "#a, #b"})
    assert refused.status_code == 422 and "#kept-as-typed" in refused.text and "one channel" in refused.text
    assert picked(room) == {None: room.channel}

    typed = {box: f" https://sample.slack.com/archives/{channel_id} ", f"channel-{foreign_id}": "#theirs"}
    assert f"A test went to {channel_id}" in room.admin.send(PAGE, test=box, **typed).text
    assert picked(room) == {None: room.channel, team_id: channel_id}
    message = room.slack.wait_for("the team <b>Ops</b>")
    assert message.channel == channel_id
    assert f"count as {room.first.name}" in room.refusal(message, "Try this button")
    assert "not linked" in room.refusal(message, "Try this button", user="USTRANGER")

    room.admin.send(PAGE, **{box: ""})
    assert picked(room) == {None: room.channel}
    assert room.office.audit_kinds("slack.") == [
        "slack.channel_changed",
        "slack.tested",
        "slack.channel_changed",
    ]


def test_a_test_that_fails_says_why(room):
    def tried(**typed):
        return html.unescape(room.admin.send(PAGE, test="channel-all", **typed).text)

    for error, advice in [
        ("not_in_channel", "/invite"),
        ("invalid_auth", "SIGNOFF_SLACK_BOT_TOKEN"),
        ("missing_scope", "chat:write"),
    ]:
        room.slack.fail_next(error)
        assert re.search(f"did not reach {room.channel}. Slack said {error}.*{advice}", tried())
    assert "Name a channel first" in tried(**{"channel-all": ""})


def test_only_admins_get_the_page(room):
    assert room.first.look(PAGE).status_code == 403
    assert room.first.send(PAGE, test="channel-all", **{"channel-all": "#mine"}).status_code == 403
    assert picked(room) == {None: room.channel} and not room.slack.messages


def test_the_page_gives_a_manifest_for_each_mode(room):
    page = room.admin.look(PAGE).text
    socket, http = (
        json.loads(html.unescape(each)) for each in re.findall(r'(?s)"manifest">(.*?)</pre>', page)
    )
    assert socket["settings"] == {"interactivity": {"is_enabled": True}, "socket_mode_enabled": True}
    assert http["settings"]["interactivity"]["request_url"] == f"{room.way}/slack/interactions"
    assert not http["settings"]["socket_mode_enabled"]
    links = [
        urlsplit(html.unescape(each)) for each in re.findall(r'href="(https://api.slack.com[^"]+)', page)
    ]
    assert [json.loads(parse_qs(link.query)["manifest_json"][0]) for link in links] == [socket, http]


def test_the_pages_are_accessible(room, team):
    room.site.insert("accounts_team", workspace_id=room.office.id, name="unbroken" * 12)
    (reply,) = room.click(room.announced()[1], user="USTRANGER").private
    link, faults = Message("1", [reply]).buttons["1. Get a code from Signoff"]["url"], {}
    without_slack = team.person("admin").name

    def check(page, name):
        page.evaluate("document.querySelectorAll('main details').forEach((each) => each.open = true)")
        page.evaluate(AXE)
        for theme, width in [("light", 1280), ("dark", 390)]:
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 850})
            faults[name, theme] = page.evaluate(GRAVE) + page.evaluate(SIDEWAYS)

    with launch() as browser:
        page = browser.new_page()
        sign_in(page, room.way, room.admin.name)
        for url in (room.way + PAGE, f"{room.way}{PAGE}/account", link):
            page.goto(url)
            check(page, url)
        page.click("text=show my code")
        page.wait_for_selector("#code")
        check(page, "code")
        sign_in(page, team.server.url, without_slack)
        page.goto(team.server.url + PAGE)
        assert "Connect Slack" in page.inner_text("main") and not page.locator("main form").count()
        check(page, "not set up")
    assert {name: found for name, found in faults.items() if found} == {}
