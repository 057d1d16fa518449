import re
import uuid

import httpx
import pytest
from harness.slack import TEAM, Message


class Newcomer:
    """A Slack member who is not linked, and has pressed Approve."""

    def __init__(self, room, message):
        self.room, self.member = room, f"U{uuid.uuid4().hex[:10].upper()}"
        self.ask(message)

    def ask(self, message):
        (reply,) = self.room.click(message, user=self.member).private
        assert reply["response_type"] == "ephemeral"
        self.reply = Message("1", [reply])
        self.link = self.reply.buttons["1. Get a code from Signoff"]["url"]

    def enter(self, code):
        return self.room.click(self.reply, "2. Enter the code", user=self.member).modal.submit(code=code)


def code_for(person, link):
    person.look(link)
    return re.search(r'id="code">([\d ]+)<', person.send(link).text)[1]


def test_a_person_links_decides_and_unlinks(either_room):
    room, person = either_room, either_room.office.person("new", "reviewer")
    call, message = room.announced()
    newcomer = Newcomer(room, message)
    assert newcomer.link.rpartition("/")[2] not in str(room.site.sql("SELECT * FROM slack_linkrequest"))
    signed_out = httpx.get(newcomer.link, trust_env=False)
    assert signed_out.headers["location"].startswith("/accounts/login/")
    for _ in range(2):  # looking spends nothing
        page = person.look(newcomer.link).text
        assert f"@name-of-{newcomer.member.lower()} in sample.slack.com" in page and person.name in page
    assert person.pages.post(newcomer.link).status_code == 403
    assert "First open your link" in newcomer.enter("000000").errors["code"]

    code = code_for(person, newcomer.link)
    assert person.look(newcomer.link).status_code == room.first.look(newcomer.link).status_code == 410
    assert person.name in newcomer.enter(f" {code} ").text
    assert room.status(call) == "pending"
    seen = message.copy()
    room.click(message, user=newcomer.member)
    assert room.agent.read(call)["decision"]["by"] == person.name

    identity = f"{TEAM} {newcomer.member}"
    assert room.first.send("/settings/slack/account", unlink=identity).status_code == 404
    assert identity in person.look("/settings/slack/account").text
    assert "Unlinked" in person.send("/settings/slack/account", unlink=identity).text
    assert "not linked" in room.refusal(seen, user=newcomer.member)
    assert room.office.audit_kinds("person.slack") == ["person.slack_linked", "person.slack_unlinked"]


def test_a_link_that_is_passed_on_ties_nothing_even_if_it_is_spent(room):
    call, message = room.announced()
    stranger, bystander = Newcomer(room, message), Newcomer(room, message)
    code = code_for(room.second, stranger.link)
    assert bystander.enter(code).errors
    for _ in range(3):
        assert "not the code" in stranger.enter("1234567").errors["code"]
    assert "too often" in stranger.enter(code).errors["code"]
    assert "not linked" in room.refusal(message, user=stranger.member)
    stranger.ask(message)
    assert "First open your link" in stranger.enter(code).errors["code"]
    assert room.status(call) == "pending"


@pytest.mark.parametrize("ending", ["expired", "replaced"])
def test_an_old_link_is_no_use(room, ending):
    _, message = room.announced()
    newcomer = Newcomer(room, message)
    link = newcomer.link
    assert room.second.look(link).status_code == 200
    if ending == "expired":
        room.site.sql("UPDATE slack_linkrequest SET expires_at = expires_at - interval '10 min'")
    else:
        newcomer.ask(message)
    assert room.second.look(link).status_code == room.second.send(link).status_code == 410
