"""A server with an https public URL, which these tests may break. They stand in for its proxy."""

import re
import tempfile
from contextlib import suppress
from types import SimpleNamespace

import httpx
import psycopg
import pytest
from harness.api import Caller, ok
from harness.receiver import Receiver
from harness.server import PASSWORD, Server, wait_until
from harness.smtp import Mailbox
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

NAME, EMAIL = "signoff.example.com", "ada@example.com"
PUBLIC = f"https://{NAME}"
PROXIED = {"Host": NAME, "Origin": PUBLIC, "X-Forwarded-Proto": "https", "X-Forwarded-For": "198.51.100.7"}
# A plain word, which no masking of secrets would catch.
CONTENT = "quince"


@pytest.fixture(scope="module")
def site():
    with (
        tempfile.TemporaryDirectory(prefix="signoff-tests-", dir="/tmp") as folder,
        Mailbox() as mailbox,
        Server(folder, mailbox.env | {"SIGNOFF_PUBLIC_URL": PUBLIC}) as server,
        psycopg.connect(
            host=f"{folder}/socket", dbname="signoff", user="signoff", autocommit=True
        ) as database,
        httpx.Client(
            base_url=server.url, headers=PROXIED, trust_env=False, verify=False, timeout=60
        ) as pages,
    ):
        _, agent_token, own_token = server.together(
            (["user", "add", EMAIL, "--role=reviewer", "--role=admin", "--password-stdin"], PASSWORD),
            ["token", "create", "--agent", "builder"],
            ["token", "create", "--user", EMAIL],
        )
        cookies = {}

        def keep_cookies(answer):
            """httpx would not send secure ones over our plain connection."""
            cookies.update(answer.cookies)
            pages.headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in cookies.items())
            pages.headers["X-CSRFToken"] = next(value for name, value in cookies.items() if "csrf" in name)

        keep_cookies(pages.get("/accounts/login/"))
        keep_cookies(
            signing_in := pages.post("/accounts/login/", data={"login": EMAIL, "password": PASSWORD})
        )
        agent, person = Caller(server.url, agent_token), Caller(server.url, own_token)
        with agent.http, person.http:
            yield SimpleNamespace(sql=database.execute, **locals())


def test_pages_behind_a_proxy(site):
    assert site.signing_in.headers["location"] == "/"
    assert all("Secure" in each for each in site.signing_in.headers.get_list("set-cookie"))
    inbox = site.pages.get("/")
    assert (inbox.status_code, inbox.headers["x-frame-options"]) == (200, "DENY")
    assert inbox.headers["strict-transport-security"] == "max-age=31536000; includeSubDomains"
    plain = site.pages.get("/history?q=a", headers={"X-Forwarded-Proto": "http"})
    assert plain.headers["location"] == f"{PUBLIC}/history?q=a"
    probe = site.pages.get("/healthz", headers={"Host": "10.0.0.9:8000", "X-Forwarded-Proto": "http"})
    assert probe.status_code == 200


def test_the_api_and_the_socket_follow_the_same_rules(site):
    def me(**headers):
        return site.agent.http.get("me", headers=PROXIED | headers)

    assert "max-age" in me().headers["strict-transport-security"]
    assert me(Host="other.example").json()["code"] == "wrong_host"
    assert me(Origin="https://other.example").json()["code"] == "wrong_origin"
    assert me(**{"X-Forwarded-Proto": "http"}).json()["code"] == "https_only"

    def live(proto):
        headers = {"Cookie": site.pages.headers["Cookie"], "X-Forwarded-Proto": proto}
        url = f"ws://127.0.0.1:{site.server.port}/live?workspace=1"
        return connect(url, origin=PUBLIC, additional_headers=headers, proxy=None)

    with live("https") as socket:
        assert "inbox" in socket.recv(30)
    with pytest.raises(InvalidStatus), live("http"):
        pass


def submit(agent, run, **more):
    words = {"run": f"{CONTENT}-{run}", "call_id": CONTENT, "goal": CONTENT, "reason": CONTENT}
    return agent.post("calls", **words | {"tool": "Bash", "input": {"command": f"make {CONTENT}"}} | more)


def test_no_log_holds_a_token_or_content(site):
    agent, person, pages, sql = site.agent, site.person, site.pages, site.sql
    with Receiver() as receiver:
        receiver.answers[f"/{CONTENT}"] = (500, {"X-Cause": CONTENT})
        hook = {"url": f"{receiver.url}/{CONTENT}", "events": "call.requested", "allows_private": "on"}
        signing_secret = re.search(r"whsec_([^<]+)", pages.post("/settings/webhooks", data=hook).text)[1]
        site.mailbox.refusals[EMAIL] = f"451 Not now: make {CONTENT}"
        call = ok(submit(agent, "good"))
        for channel in ("webhook", "email"):
            wait_until(lambda channel=channel: f"{channel} message for call" in site.server.log, channel)
    ok(person.decide(call, "approve", reason=CONTENT))
    ok(agent.claim(call))
    ok(agent.post(f"calls/{call['id']}/outcome", status="failed", output=CONTENT))

    bad_requests = [
        submit(agent, "bad", input=CONTENT),
        agent.http.post("calls", content=f'{{"{CONTENT}'),
        agent.get(f"calls/{CONTENT}", token=agent.token),
        agent.http.get("me", headers={"Authorization": f"Bearer {CONTENT}"}),
        pages.get(f"/accounts/reset/{CONTENT}"),
        pages.get(f"/{CONTENT}", headers={"Host": f"{CONTENT}.example"}),
        pages.post("/accounts/login/", data={"password": CONTENT}, headers={"X-CSRFToken": CONTENT}),
        pages.post("/slack/interactions", data={"payload": CONTENT}),
    ]
    assert all(each.is_client_error for each in bad_requests), bad_requests
    with suppress(InvalidStatus), connect(f"ws://127.0.0.1:{site.server.port}/live?{CONTENT}", proxy=None):
        pytest.fail("The socket let a stranger in.")

    # An error in our own code, whose message is the value that it choked on
    damaged = ok(submit(agent, "damaged"))
    sql("UPDATE approvals_call SET risk = %s WHERE id = %s", [CONTENT, damaged["id"]])
    assert pages.get(f"/calls/{damaged['id']}?q={CONTENT}").status_code == 500
    wait_until(lambda: "KeyError" in site.server.log, "the error's line")

    # Postgres would quote the failing row.
    waiting = ok(submit(agent, "waiting"))
    sql("ALTER TABLE approvals_call ADD CONSTRAINT broken CHECK (false) NOT VALID")
    denial = {"action": "deny", "digest": waiting["digest"], "reason": CONTENT}
    assert submit(agent, "row").status_code == 500
    assert pages.post(f"/calls/{waiting['id']}", data=denial).status_code == 500
    sql("ALTER TABLE approvals_call DROP CONSTRAINT broken")
    sql("ALTER TABLE approvals_call ADD CONSTRAINT uncastable CHECK (key::int > 0) NOT VALID")
    assert submit(agent, "value").status_code == 500
    sql("ALTER TABLE approvals_call DROP CONSTRAINT uncastable")
    wait_until(lambda: site.server.log.count("CheckViolation") >= 2, "the errors' lines")

    logs = site.server.log + (site.server.data_dir / "postgres.log").read_text()
    assert "ready to accept connections" in logs
    for secret in (CONTENT, PASSWORD, agent.token, person.token, signing_secret, *site.cookies.values()):
        assert [line for line in logs.splitlines() if secret in line] == []
