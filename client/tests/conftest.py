import os
import signal
import uuid

import pytest
from bench import Bench
from harness.server import Server
from hypothesis import settings
from people import REVIEWER, Reviewer
from relay import Relay
from scripted_model import ScriptedModel
from signoff_client import Gate

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Started in the background, we would hand an ignored Ctrl-C down to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    # Short deadlines, so that tests can outlive a claim or a lease.
    env = {"SIGNOFF_CLAIM_SECONDS": 2, "SIGNOFF_LEASE_SECONDS": 2}
    with Server(tmp_path_factory.mktemp("server"), env) as server:
        yield server


@pytest.fixture(scope="session")
def token(server):
    return server.agent_token("builder")


@pytest.fixture(scope="session")
def reviewer_token(server):
    server.add_user(REVIEWER, "reviewer")
    return server.user_token(REVIEWER)


@pytest.fixture
def reviewer(server, reviewer_token):
    with Reviewer(server.url, reviewer_token) as reviewer:
        yield reviewer


@pytest.fixture
def run_key():
    return uuid.uuid4().hex


@pytest.fixture
def gate(server, token, reviewer, run_key):
    """Each call that waits gets the reviewer's next planned decision."""
    gate = Gate(server.url, token, run=run_key, on_pending=reviewer.notice)
    yield gate
    gate.client.close()


@pytest.fixture
def relay(server):
    relay = Relay(server.port)
    yield relay
    relay.close()


@pytest.fixture(scope="session")
def model():
    model = ScriptedModel()
    yield model
    model.close()


@pytest.fixture
def bench(tmp_path, server, token, reviewer, model):
    """The SDK hands this process's environment to the CLI, so the test runs in a bare one."""
    bench = Bench(tmp_path, server.url, token, model, reviewer)
    outer = dict(os.environ)
    os.environ.clear()
    os.environ.update(bench.env, PYTEST_CURRENT_TEST="")
    yield bench
    os.environ.clear()
    os.environ.update(outer)
    bench.close()
