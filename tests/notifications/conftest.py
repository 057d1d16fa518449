"""A server of its own, with email and Slack on: the shared one has neither."""

import socket
import tempfile
import uuid

import psycopg
import pytest
from harness.api import Caller
from harness.server import Server, wait_until
from harness.slack import TEAM, USER, Slack
from harness.smtp import Mailbox

from approvals.assessment import Subject, assess
from approvals.models import Call
from common import exactjson


class Site:
    """The default workspace has two reviewers and an auditor; "other" has one reviewer."""

    reviewers = ("first@example.com", "second@example.com")
    auditor, outsider = "auditor@example.com", "outsider@example.com"

    def __init__(self, server, mailbox, slack):
        self.server, self.mailbox, self.slack = server, mailbox, slack
        server.cli("workspace", "add", "other")
        for email in self.reviewers:
            server.cli("user", "add", email, "--role=reviewer")
        server.cli("user", "add", self.auditor, "--role=auditor")
        server.cli("user", "add", self.outsider, "--role=reviewer", "--workspace=other")
        server.cli("user", "link-slack", self.reviewers[0], TEAM, USER)
        self.sql(
            """INSERT INTO accounts_slackidentity (user_id, team_id, slack_user_id)
            SELECT id, %s, 'U' || upper(split_part(email, '@', 1)) FROM accounts_user""",
            TEAM,
        )
        self.agent = Caller(server.url, server.agent_token("builder"))
        self.other_agent = Caller(server.url, server.agent_token("builder", "other"))
        self.reviewer = Caller(server.url, server.user_token(self.reviewers[1]))

    def connect(self):
        folder = str(self.server.data_dir / "socket")
        return psycopg.connect(host=folder, port=5432, dbname="signoff", user="signoff", autocommit=True)

    def sql(self, statement, *params):
        with self.connect() as database:
            cursor = database.execute(statement, params or None)
            return cursor.fetchall() if cursor.description else None

    def child(self, name):
        return next(each for each in self.server.processes() if name in each.cmdline()[:6])

    def settle(self):
        """Waits until nothing is left to plan or send."""
        left = """SELECT 1 FROM approvals_outbox
        UNION ALL SELECT 1 FROM notifications_delivery WHERE due_at IS NOT NULL LIMIT 1"""
        wait_until(lambda: not self.sql(left), "all deliveries")

    def deliveries(self, call, channel):
        """The (state, error) of each."""
        rows = "SELECT state, error FROM notifications_delivery WHERE call_id = %s AND channel = %s"
        return sorted(self.sql(rows, call["id"], channel))

    def events(self, call, kind="notification.sent"):
        """The (channel, recipient) of each."""
        rows = """SELECT data_json::json->>'channel', body_json::json->>'recipient'
        FROM audit_event JOIN audit_content ON event_id = id WHERE call_id = %s AND kind = %s"""
        return sorted(self.sql(rows, call["id"], kind))

    def announced(self, **fields):
        """A new call and its Slack message, once everything about it has been sent."""
        call = self.agent.submit(**fields)
        self.settle()
        (message,) = self.slack.about(call["url"])
        return call, message

    def click(self, message, **options):
        return self.slack.click(self.server.url, message, **options)


@pytest.fixture(scope="session")
def running_site():
    with (
        tempfile.TemporaryDirectory(prefix="signoff-tests-", dir="/tmp") as folder,
        Mailbox() as mailbox,
        Slack() as slack,
        Server(folder, env=mailbox.env | slack.env) as server,
    ):
        yield Site(server, mailbox, slack)
    assert "Traceback" not in server.log, server.log
    assert not slack.invalid


@pytest.fixture
def site(running_site):
    yield running_site
    running_site.mailbox.refusals.clear()
    running_site.mailbox.stalled = running_site.slack.stalled = False
    running_site.settle()


@pytest.fixture(scope="session")
def unsaved_call():
    """Makes a pending call without a database, for tests of what a message says."""

    def make(input=None, tool="Bash", cwd="/srv/app", **fields):
        input_json = exactjson.dumps({"command": "ls"} if input is None else input)
        content = assess(Subject(tool, input_json, cwd)).columns() | {
            "input_json": input_json,
            "digest": "d" * 64,
        }
        usual = {"id": uuid.uuid4(), "status": "pending", "agent_name": "builder", "tool": tool, "cwd": cwd}
        return Call(**usual | content | fields)

    return make


@pytest.fixture
def closed_port():
    """Ours for the test, with nothing listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
