"""One server of its own, with metrics, JSON logs, mail and Slack. The last test stops it."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import httpx
import psycopg
import pytest
from harness.api import Caller
from harness.server import Server, wait_until
from harness.slack import Slack
from harness.smtp import Mailbox
from prometheus_client.parser import text_string_to_metric_families

TOKEN = "metrics-token-for-tests"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Mailbox() as mailbox, Slack() as slack:
        env = {
            "SIGNOFF_METRICS_TOKEN": TOKEN,
            "SIGNOFF_LOG_FORMAT": " JSON ",
            **mailbox.env,
            **slack.socket_env,
        }
        with Server(tmp_path_factory.mktemp("own"), env) as server:
            tokens = server.workspace("shop", "ada@example.com")
            server.agent, server.reviewer = (Caller(server.url, token) for token in tokens)
            server.mailbox, server.slack = mailbox, slack
            wait_until(lambda: metric(server, "working_processes") == 4, "all four kinds of process")
            server.worker_was_ready_at = worker_last_worked(server)
            yield server


def database(server):
    socket_dir = server.data_dir / "socket"
    return psycopg.connect(host=str(socket_dir), dbname="signoff", user="signoff", autocommit=True)


def worker_last_worked(server):
    with database(server) as session:
        return session.execute("SELECT worked_at FROM signoff_heartbeat WHERE kind = 'worker'").fetchone()[0]


def get(server, path, token=TOKEN):
    return httpx.get(
        server.url + path, headers={"Authorization": f"Bearer {token}"}, verify=False, timeout=30
    )


def metric(server, name, **labels):
    families = text_string_to_metric_families(get(server, "/metrics").text)
    samples = [each for family in families for each in family.samples if each.name == f"signoff_{name}"]
    return sum(each.value for each in samples if each.labels.items() >= labels.items())


def log_lines(server):
    """All after the banner must be JSON."""
    return [json.loads(line) for line in server.log.partition("Ctrl-C stops it.")[2].splitlines() if line]


@contextmanager
def frozen(processes):
    try:
        for process in processes:
            process.suspend()
        yield
    finally:
        for process in processes:
            process.resume()


def test_doctor_passes_a_healthy_installation_and_sends_nothing(own):
    result = own.run("doctor")
    assert result.returncode == 0, result.stdout + result.stderr
    for name in (
        "LISTEN",
        "Clock",
        "Migrations",
        "Workers",
        "Slack socket",
        "Seals",
        "Broker",
        "Mail",
        "Slack",
    ):
        assert f"ok    {name}: " in result.stdout
    assert own.mailbox.about("") == own.slack.about("") == []


def test_doctor_leaves_a_missing_or_open_folder_as_it_is(tmp_path):
    absent = Server(tmp_path / "data")
    result = absent.run("doctor")
    assert (result.returncode, absent.data_dir.exists()) == (1, False)
    assert "FAIL  Data folder: There is no folder" in result.stdout
    absent.data_dir.mkdir()
    absent.data_dir.chmod(0o755)
    assert "chmod 700" in absent.run("doctor").stdout
    assert absent.data_dir.stat().st_mode & 0o777 == 0o755


def test_metrics_follow_the_queue_and_hold_no_agents_text(own):
    assert get(own, "/metrics", own.agent.token).status_code == 401
    first, _ = own.agent.submit(), own.agent.submit(tool="launch_rockets", input={})
    assert metric(own, "open_calls", workspace="shop", status="pending") == 2
    assert metric(own, "open_calls", workspace="default") == 0
    assert 0 < metric(own, "oldest_pending_call_seconds", workspace="shop") < 60
    own.reviewer.approve(first)
    wait_until(lambda: metric(own, "decision_seconds_bucket", le="60.0") == 1, "the decision to be counted")
    assert metric(own, "open_calls", status="pending") == 1
    assert "launch_rockets" not in get(own, "/metrics").text


def test_a_failed_delivery_is_counted_and_its_line_names_lane_and_call(own):
    own.mailbox.stop()
    own.agent.submit("make private-target")
    wait_until(lambda: metric(own, "failed_deliveries", channel="email", state="retrying"), "a failure")
    lines = wait_until(lambda: [each for each in log_lines(own) if each.get("lane", "").startswith("email:")])
    assert "for call " in lines[0]["message"]
    assert "private-target" not in own.log


def test_failures_are_logged_with_the_requests_id_and_without_its_secrets(own):
    with database(own) as session:
        session.execute("ALTER TABLE approvals_call ADD CONSTRAINT no CHECK (tool <> 'doomed') NOT VALID")
        body = {"run": "r", "call_id": "1", "tool": "doomed", "input": {"to": "a private address"}}
        reply = own.agent.http.post("calls", json=body, headers={"X-Request-ID": "api-1"})
        session.execute("ALTER TABLE accounts_onetimelink RENAME TO gone")
        page = get(own, "/accounts/setup/short-secret")
        session.execute("ALTER TABLE gone RENAME TO accounts_onetimelink")
    assert reply.status_code == page.status_code == 500
    lines = {each.get("request_id"): each for each in log_lines(own)}
    assert "23514 approvals_call no" in lines["api-1"]["exception"]
    assert "/accounts/setup/<secret>" in lines[page.headers["X-Request-ID"]]["message"]
    assert not any(each in own.log for each in ("a private address", "short-secret", own.agent.token))


def test_a_database_that_hangs_ends_readiness_but_not_liveness(own):
    with frozen([each for each in own.processes() if "postgres" in each.name()]):
        assert get(own, "/healthz").status_code == 503
        assert get(own, "/livez").status_code == 200
    wait_until(lambda: get(own, "/healthz").status_code == 200, "readiness")


def test_test_messages_really_pass_through_the_broker(own):
    wait_until(lambda: worker_last_worked(own) > own.worker_was_ready_at, "a test message")


def test_on_sigterm_waits_end_and_a_request_under_way_is_answered_and_kept(own):
    headers = {"Authorization": f"Bearer {own.agent.token}"}
    waiting, sending = (HTTPConnection("127.0.0.1", own.port, timeout=30) for _ in range(2))
    body = json.dumps({"run": "last", "call_id": "1", "tool": "Bash", "input": {"command": "make"}}).encode()
    with closing(waiting), closing(sending):
        waiting.request("GET", f"/api/v1/calls/{own.agent.submit()['id']}?wait=60", headers=headers)
        sending.request("POST", "/api/v1/calls", body[:9], headers | {"Content-Length": str(len(body))})
        assert get(own, "/healthz").status_code == 200
        own.process.terminate()
        ended = waiting.getresponse()
        assert (ended.status, ended.headers["Retry-After"]) == (503, "1")
        with pytest.raises(httpx.TransportError):
            get(own, "/healthz")
        with database(own) as session:
            running = "SELECT array_agg(kind) FROM signoff_heartbeat"
            wait_until(lambda: session.execute(running).fetchone() == (["web"],), "the others to leave")
        sending.send(body[9:])
        call = json.load(sending.getresponse())
    assert own.process.wait(30) == 0
    assert call["status"] == "pending"
    assert log_lines(own)

    stopped = own.run("doctor")
    assert stopped.returncode == 1
    assert "FAIL  Database: The embedded one is not running" in stopped.stdout
    assert "FAIL  Mail: " in stopped.stdout
    with own:
        assert own.agent.read(call)["status"] == "pending"
