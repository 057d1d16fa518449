"""A server with an app token and no signing secret, as on a laptop."""

import signal
import tempfile

import pytest
from harness.api import Caller
from harness.server import Server, wait_until
from harness.slack import SOCKET, TEAM, USER, Slack, post_interaction, signed


class Laptop:
    def __init__(self, server, slack):
        self.server, self.slack = server, slack
        server.cli("user", "add", "reviewer@example.com", "--role=reviewer")
        server.cli("user", "link-slack", "reviewer@example.com", TEAM, USER)
        self.agent = Caller(server.url, server.agent_token("builder"))

    def waiting(self):
        call = self.agent.submit()
        return call, self.slack.wait_for(call["url"])

    def approve(self, call, message):
        assert self.slack.click(SOCKET, message).private == []
        wait_until(lambda: not message.buttons, "the redraw")
        assert self.agent.read(call)["status"] == "approved"


@pytest.fixture(scope="module")
def laptop():
    with tempfile.TemporaryDirectory(prefix="signoff-tests-", dir="/tmp") as folder, Slack() as slack:
        slack.fail_next("invalid_auth", method="apps.connections.open")
        with Server(folder, env=slack.socket_env) as server:
            yield Laptop(server, slack)


def test_it_says_why_it_could_not_connect_and_tries_again(laptop):
    laptop.approve(*laptop.waiting())
    assert "invalid_auth. Check that Socket Mode is on" in laptop.server.log


def test_nothing_is_taken_over_http(laptop):
    assert post_interaction(laptop.server.url, b"payload={}", signed(b"payload={}", "")) == 401


@pytest.mark.parametrize("politely", [True, False])
def test_it_outlives_its_connection(laptop, politely):
    waiting = laptop.waiting()
    laptop.slack.retire_socket(politely=politely)
    laptop.approve(*waiting)


def test_it_outlives_slack_being_down(laptop):
    waiting = laptop.waiting()
    laptop.slack.stop()
    wait_until(lambda: "Can't reach Slack" in laptop.server.log, "the complaint")
    laptop.slack.start()
    laptop.approve(*waiting)
    assert "Traceback" not in laptop.server.log and "slack process" not in laptop.server.log


def test_it_outlives_a_restart_of_the_database(laptop):
    waiting, server = laptop.waiting(), laptop.server
    postgres = next(each for each in server.processes()[0].children() if "postgres" in each.name())
    postgres.send_signal(signal.SIGINT)
    wait_until(lambda: "restarting it" in server.log, "the database to end")
    wait_until(lambda: laptop.agent.get("calls").is_success, "the database to be back")
    laptop.approve(*waiting)
    assert "slack process" not in server.log


def test_buttons_outlive_a_crash(laptop):
    waiting = laptop.waiting()
    laptop.server.kill()
    laptop.server.start()
    laptop.approve(*waiting)
