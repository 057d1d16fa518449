"""Each test gets a workspace with a Slack channel of its own, on the notification tests' server."""

import subprocess
import sys
import tempfile

import pytest
from harness.server import wait_until
from harness.slack import SOCKET, TEAM, Slack


class Room:
    """An `Office` whose people are linked. Its first reviewer clicks, unless another is named."""

    def __init__(self, office, way):
        self.office, self.site, self.slack, self.way = office, office.site, office.site.slack, way
        self.agent, self.first, self.second, self.admin = (
            office.agent,
            office.first,
            office.second,
            office.admin,
        )
        self.channel = f"#room-{office.tag}"
        self.channel_id = self.slack.add_channel(self.channel)
        self.site.insert("slack_destination", workspace_id=office.id, channel=self.channel)
        for person in (self.first, self.second, self.admin):
            self.link(person)
            self.prefer(person)

    def link(self, person):
        person.member = f"U{person.id}"
        self.site.insert(
            "accounts_slackidentity", user_id=person.id, team_id=TEAM, slack_user_id=person.member
        )
        return person

    def prefer(self, person, direct_messages=False, lowest_risk="read"):
        self.site.sql(
            """INSERT INTO notifications_preference (membership_id, email, direct_messages, lowest_risk)
            SELECT id, 'off', %s, %s FROM accounts_membership WHERE user_id = %s ON CONFLICT (membership_id)
            DO UPDATE SET direct_messages = excluded.direct_messages, lowest_risk = excluded.lowest_risk""",
            *(direct_messages, lowest_risk, person.id),
        )

    def settle(self):
        self.office.settle()

    def announced(self, *args, **fields):
        """A new call and its message, once everything about it has been sent."""
        call = self.agent.submit(*args, **fields)
        self.settle()
        (message,) = self.slack.about(call["url"])
        return call, message

    def click(self, message, label="Approve", **options):
        return self.slack.click(self.way, message, label, **{"user": self.first.member} | options)

    def refusal(self, message, label="Approve", **options):
        click = self.click(message, label, **options)
        (reply,) = wait_until(lambda: click.private, "the private reply")
        assert (click.status, click.modal) == (200, None)
        assert reply["response_type"] == "ephemeral" and reply["replace_original"] is False
        return reply["blocks"][0]["text"]["text"]

    def status(self, call):
        return self.agent.read(call)["status"]


@pytest.fixture(scope="package")
def socket_process(mail_site):
    """Beside the server, so that one server takes clicks in both ways."""
    command = [sys.executable, "-m", "signoff.children", "slack"]
    env = (
        mail_site.server.environment()
        | mail_site.slack.socket_env
        | {"SIGNOFF_PUBLIC_URL": mail_site.server.url}
    )
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, env=env, stderr=log) as process:
        yield
        process.terminate()
        log.seek(0)
        assert "Traceback" not in (text := log.read().decode()), text


@pytest.fixture
def new_room(site, new_office):
    slack = site.slack
    yield lambda way=site.server.url: Room(new_office(), way)
    site.planned()
    slack.stalled = slack.limits_rates = False
    slack.messages.clear()
    assert not slack.invalid


@pytest.fixture
def room(new_room):
    return new_room()


@pytest.fixture(params=["http", "socket"])
def either_room(request, new_room):
    if request.param == "http":
        return new_room()
    request.getfixturevalue("socket_process")
    return new_room(SOCKET)


@pytest.fixture
def other_slack():
    with Slack() as slack:
        yield slack
