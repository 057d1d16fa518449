"""Two of each process, on Debian's PostgreSQL and Redis. The tests follow one installation, in order."""

import asyncio
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import aiohttp
import httpx
import psycopg
import pytest
import redis
from harness.api import Caller, ok
from harness.postgres import Postgres, Redis
from harness.server import PASSWORD, SIGNOFF, Server, free_port, wait_until
from harness.slack import Slack
from harness.smtp import Mailbox
from harness.web_form import signed_in

REVIEWER = "reviewer@example.com"


class Company(Server):
    """`run` and `cli` give commands. Nothing here starts `serve`."""

    def __init__(self, folder, env):
        super().__init__(folder / "data", env)
        self.env["SIGNOFF_PUBLIC_URL"] = self.url
        self.other_port = free_port()
        self.other_url = f"http://127.0.0.1:{self.other_port}"
        self.running = []

    def launch(self, *args, **env):
        output = {"stdout": self._output, "stderr": subprocess.STDOUT}
        self.running.append(
            subprocess.Popen([SIGNOFF, *map(str, args)], env=self.environment() | env, **output)
        )

    def finish(self):
        """Each process's exit status."""
        ending, self.running = self.running, []
        return [process.wait(60) for process in ending]

    def kill(self):
        for process in self.running:
            process.kill()
        self.finish()

    def sql(self, statement):
        with psycopg.connect(self.env["SIGNOFF_DATABASE_URL"]) as database:
            cursor = database.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def refusal(self, *args, **env):
        result = Server(self.data_dir, self.env | env).run(*args)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        [line] = result.stderr.splitlines()
        return line


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with ExitStack() as stack:
        postgres, broker, mailbox = (stack.enter_context(each) for each in (Postgres(), Redis(), Mailbox()))
        env = {"SIGNOFF_DATABASE_URL": postgres.new_database(), "SIGNOFF_BROKER_URL": broker.url}
        company = Company(tmp_path_factory.mktemp("company"), env | mailbox.env)
        company.postgres, company.broker, company.mailbox = postgres, broker, mailbox
        stack.callback(company.kill)
        company.before_migrating = company.refusal("worker")
        company.launch("migrate")
        company.launch("migrate")
        assert company.finish() == [0, 0], company.log
        company.add_user(REVIEWER)
        company.token = company.agent_token("builder")
        company.reviewer_token = company.user_token(REVIEWER)
        for port in (company.port, company.other_port):
            company.launch("web", "--port", port)
            company.launch("worker")
            company.launch("scheduler")
        with redis.Redis.from_url(broker.url) as queue:
            wait_until(lambda: is_up(company, queue), "two of each process")
        yield company


def is_up(company, queue):
    assert all(process.poll() is None for process in company.running), company.log
    listening = sum(client["cmd"] == "brpop" for client in queue.client_list())
    if (company.log.count("has joined"), listening) == (6, 2):
        with suppress(httpx.TransportError):
            return all(httpx.get(f"{url}/healthz").is_success for url in (company.url, company.other_url))
    return False


def test_of_two_racing_migrations_one_does_the_work(company):
    assert "is empty. Run `signoff migrate`" in company.before_migrating
    assert (company.log.count("Migrations applied"), company.log.count("is up to date")) == (1, 1)


def test_a_call_submitted_through_one_machine_is_decided_through_the_other(company):
    agent, reviewer = Caller(company.url, company.token), Caller(company.other_url, company.reviewer_token)
    # Signed in on the first machine, and watching the inbox on the second
    with signed_in(company.url, REVIEWER, PASSWORD) as browser:
        cookies = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}
    [(workspace,)] = company.sql("SELECT id FROM accounts_workspace")

    async def submit_while_watching():
        address = f"{company.other_url}/live?workspace={workspace}"
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(address, origin=company.url, headers=cookies) as socket,
        ):
            assert await socket.receive_json(timeout=10) == {"changed": ["inbox"]}
            call = await asyncio.to_thread(agent.submit)
            assert await socket.receive_json(timeout=10) == {"changed": ["inbox"]}
            return call

    with ThreadPoolExecutor() as threads:
        call = threads.submit(asyncio.run, submit_while_watching()).result()
        waiter = threads.submit(agent.read, call, wait=60)
        company.mailbox.wait_for(call["url"], to=REVIEWER)
        assert not waiter.done()
        reviewer.approve(call)
        # Without a wake-up it would answer only at the end of its wait.
        assert waiter.result(20)["status"] == "approved"
    assert ok(agent.claim(call))["claimed"]
    assert Caller(company.other_url, company.token).claim(call).status_code == 409
    settled = (
        "SELECT 1 FROM audit_log WHERE signed_size = (SELECT count(*) FROM audit_event) AND problem = ''"
    )
    wait_until(lambda: company.sql(settled), "the two schedulers to seal one log")


def test_a_machine_with_another_data_folder_is_refused(company, tmp_path):
    assert "secret key" in company.refusal("scheduler", SIGNOFF_DATA_DIR=tmp_path / "new")
    assert "secret key" in company.refusal("audit", "rotate-key", SIGNOFF_DATA_DIR=tmp_path / "new")
    replacing = company.refusal("migrate", "--new-secret-key", SIGNOFF_DATA_DIR=tmp_path / "new")
    assert "another data folder" in replacing
    shutil.copytree(company.data_dir, tmp_path / "copy")
    assert "A copy won't do" in company.refusal("scheduler", SIGNOFF_DATA_DIR=tmp_path / "copy")
    assert not (tmp_path / "new" / "seals").exists()
    assert company.sql("SELECT problem FROM audit_log") == [("",)]


def test_a_schema_that_is_behind_or_ahead_is_refused(company):
    newest = "SELECT max(id) FROM django_migrations"
    [(app, name)] = company.sql(f"DELETE FROM django_migrations WHERE id = ({newest}) RETURNING app, name")
    assert "is behind" in company.refusal("token", "list")
    assert "using it (6). Stop them first" in company.refusal("migrate")
    company.sql(
        "INSERT INTO django_migrations (app, name, applied) "
        f"VALUES ('{app}', '{name}', now()), ('approvals', '9999_later', now())"
    )
    assert "is ahead" in company.refusal("web", "--port", free_port())
    company.sql("DELETE FROM django_migrations WHERE name = '9999_later'")


def test_a_missing_or_stray_setting_is_named(company):
    assert "Set SIGNOFF_DATABASE_URL" in company.refusal("worker", SIGNOFF_DATABASE_URL="")
    assert "Set SIGNOFF_PUBLIC_URL" in company.refusal("worker", SIGNOFF_PUBLIC_URL="")
    assert "SIGNOFF_SLACK_APP_TOKEN" in company.refusal("slack-socket")
    assert "different databases" in company.refusal("worker", SIGNOFF_POOLER_URL=company.postgres.url)


def test_all_stop_cleanly_on_sigterm_and_one_notification_went_out(company):
    for process in company.running:
        process.terminate()
    assert company.finish() == [0] * 6, company.log
    assert "Traceback" not in company.log, company.log
    assert [mail.to for mail in company.mailbox.mails] == [[REVIEWER]]


def test_the_slack_socket_runs_by_itself(company):
    with Slack() as slack:
        company.launch("slack-socket", **slack.socket_env)
        slack.wait_for_socket()
        company.running[0].terminate()
        assert company.finish() == [0], company.log
    assert "Traceback" not in company.log, company.log


def test_lost_keys_are_refused_until_the_operator_accepts_the_loss(company, tmp_path):
    fresh = Server(tmp_path, company.env)
    fresh.cli("migrate", "--new-secret-key")
    assert "`signoff audit restart`" in company.refusal("scheduler", SIGNOFF_DATA_DIR=tmp_path)
    assert company.sql("SELECT problem FROM audit_log") == [("",)]
    fresh.cli("audit", "restart", "--reason", "The disk was lost.")
    assert "secret key" in company.refusal("scheduler")
