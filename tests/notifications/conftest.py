"""A server of its own, with email and Slack on: the shared one has neither."""

import hashlib
import socket
import ssl
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from functools import cache, cached_property

import httpx
import psycopg
import pytest
from django.contrib.auth.hashers import make_password
from harness.api import Caller, ok
from harness.receiver import Receiver
from harness.server import PASSWORD, Server, wait_until
from harness.slack import Slack
from harness.smtp import Mailbox

from approvals.assessment import Subject, assess
from approvals.models import Call
from common import exactjson
from notifications.hosts import verifying


class Site:
    def __init__(self, server, mailbox, slack):
        self.server, self.mailbox, self.slack = server, mailbox, slack
        folder = str(server.data_dir / "socket")
        self.database = psycopg.connect(
            host=folder, port=5432, dbname="signoff", user="signoff", autocommit=True
        )

    def sql(self, statement, *params):
        cursor = self.database.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else None

    def insert(self, table, **row):
        marks = ", ".join(["%s"] * len(row))
        return self.sql(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks}) RETURNING id", *row.values()
        )[0][0]

    def child(self, name):
        return next(each for each in self.server.processes() if name in each.cmdline()[:6])

    @contextmanager
    def holding(self, lock):
        with self.database.transaction():
            self.sql("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", f"notifications:{lock}")
            yield

    @contextmanager
    def frozen(self, name):
        process = self.child(name)
        with self.holding("planning"), self.holding("changing"):  # or it would stop the others too
            process.suspend()
        try:
            yield
        finally:
            process.resume()

    @contextmanager
    def down(self, service):
        service.stop()
        try:
            yield
        finally:
            service.start()

    def wake(self):
        self.sql("NOTIFY signoff, '- deliveries'")

    def planned(self):
        wait_until(lambda: not self.sql("SELECT 1 FROM approvals_outbox"), "planning")


@cache
def _password_hash():
    return make_password(PASSWORD)


class Person(Caller):
    """Uses the API like any `Caller`, and the pages through `look` and `send`."""

    def __init__(self, url, token, name, id):
        super().__init__(url, token, name)
        self.url, self.id = url, id

    @cached_property
    def pages(self):
        client = httpx.Client(
            base_url=self.url, follow_redirects=True, trust_env=False, verify=False, timeout=60
        )
        client.get("/accounts/login/")
        _post(client, "/accounts/login/", {"login": self.name, "password": PASSWORD})
        return client

    def look(self, path):
        return self.pages.get(path)

    def send(self, path, **form):
        return _post(self.pages, path, form)

    def choose(self, email="immediate", lowest_risk="read"):
        assert "Saved." in self.send("/settings/notifications", email=email, lowest_risk=lowest_risk).text


def _post(client, path, form):
    token = next(value for name, value in client.cookies.items() if "csrf" in name)
    return client.post(path, data=form | {"csrfmiddlewaretoken": token})


class Office:
    """A workspace with an agent, two reviewers and an admin. Only the default one has a Slack channel."""

    def __init__(self, site, workspace_id=None):
        self.site, self.tag = site, uuid.uuid4().hex[:8]
        self.id = workspace_id or site.insert("accounts_workspace", name=f"team-{self.tag}", created_at="now")
        agent_id = site.insert(
            "accounts_agent",
            workspace_id=self.id,
            name=f"builder-{self.tag}",
            max_pending=50_000,
            created_at="now",
        )
        self.agent = Caller(site.server.url, self._token(agent_id=agent_id))
        self.first, self.second = self.person("first", "reviewer"), self.person("second", "reviewer")
        self.admin = self.person("admin", "admin")
        self.reviewers = [self.first.name, self.second.name]

    def _token(self, **holder):
        token = uuid.uuid4().hex
        hashed = hashlib.sha256(token.encode()).hexdigest()
        self.site.insert(
            "accounts_token", workspace_id=self.id, hash=hashed, prefix="", created_at="now", **holder
        )
        return token

    def person(self, name, role):
        email = f"{name}-{self.tag}@example.com"
        id = self.site.insert(
            "accounts_user", email=email, password=_password_hash(), is_active=True, created_at="now"
        )
        self.site.insert("accounts_membership", workspace_id=self.id, user_id=id, roles=[role])
        return Person(self.site.server.url, self._token(user_id=id), email, id)

    def submit_many(self, count):
        return [self.agent.submit(f"make part-{n}") for n in range(count)]

    def lose_track_of(self, call):
        ok(self.agent.claim(call))
        self.site.sql("UPDATE approvals_call SET deadline = now() WHERE id = %s", call["id"])
        assert self.agent.read(call)["status"] == "unknown"

    def count(self, condition):
        rows = f"SELECT count(*) FROM notifications_delivery WHERE workspace_id = %s AND {condition}"
        return self.site.sql(rows, self.id)[0][0]

    def idle(self):
        """Waits until all that is due has been dealt with."""
        self.site.planned()
        wait_until(lambda: not self.count("due_at <= now()"), "what is due")

    def pass_time(self, seconds, columns=("created_at", "due_at", "sent_at")):
        def shifted(names):
            return ", ".join(f"{name} = {name} - interval '{seconds} s'" for name in names)

        with self.site.holding("changing"):
            self.site.sql(
                f"UPDATE notifications_delivery SET {shifted(columns)} WHERE workspace_id = {self.id}"
            )
        self.site.sql(f"UPDATE notifications_lane SET {shifted(['paused_until', 'paced_until'])}")
        self.site.wake()

    def settle(self):
        """Waits until nothing is left to send, with the clock running fast."""
        self.site.planned()

        def is_done():
            if not self.count("due_at IS NOT NULL"):
                return True
            self.pass_time(2, ["due_at", "sent_at"])
            return False

        wait_until(is_done, "all deliveries")

    def mails(self, person):
        return [mail for mail in list(self.site.mailbox.mails) if person.name in mail.to]

    def told(self, call):
        return sorted(to for mail in self.site.mailbox.about(call["url"]) for to in mail.to)

    def deliveries(self, call, channel="email"):
        """The (state, error) of each."""
        rows = "SELECT state, error FROM notifications_delivery WHERE call_id = %s AND channel = %s"
        return sorted(self.site.sql(rows, call["id"], channel))

    def wait_for_error(self, call, channel="email"):
        errors = lambda: [error for _, error in self.deliveries(call, channel) if error]  # noqa: E731
        return wait_until(errors, "a failure")[0]

    def logged(self, kind="notification.sent", channel="email"):
        """The (call, recipient) of each such event."""
        rows = """SELECT call_id::text, body_json::json->>'recipient' FROM audit_event
        JOIN audit_content ON event_id = id WHERE workspace_id = %s AND kind = %s AND channel = %s"""
        return sorted(self.site.sql(rows, self.id, kind, channel))

    def audit_kinds(self, prefix):
        rows = "SELECT kind FROM audit_event WHERE workspace_id = %s AND kind LIKE %s ORDER BY id"
        return [kind for (kind,) in self.site.sql(rows, self.id, f"{prefix}%")]


@pytest.fixture(scope="session")
def mail_site():
    with (
        tempfile.TemporaryDirectory(prefix="signoff-tests-", dir="/tmp") as folder,
        Mailbox(("sample-user", "sample-password")) as mailbox,
        Slack() as slack,
        Server(folder, env=mailbox.env | slack.env) as server,
    ):
        site = Site(server, mailbox, slack)
        with site.database:
            yield site
    assert "Traceback" not in server.log, server.log


@pytest.fixture
def site(mail_site):
    yield mail_site
    mail_site.mailbox.refusals.clear()
    mail_site.mailbox.stalled = False
    mail_site.planned()
    with mail_site.holding("changing"):
        mail_site.sql("DELETE FROM notifications_delivery")
    mail_site.sql("UPDATE notifications_lane SET paused_until = NULL, outages = 0")


@pytest.fixture
def new_office(site):
    return lambda workspace_id=None: Office(site, workspace_id)


@pytest.fixture
def office(new_office):
    return new_office()


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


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


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "loopback.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=sample -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*command.split(), "-keyout", f"{path}.key", "-out", path], check=True, capture_output=True
    )
    return path


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, f"{certificate}.key")
    return context


@pytest.fixture
def trusted(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    verifying.cache_clear()
    yield
    verifying.cache_clear()


@pytest.fixture
def closed_port():
    """Ours for the test, with nothing listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
