"""One real server for most tests. Each test gets a workspace of its own, so none sees another's calls."""

import os
import shutil
import signal
import tempfile

import django
import pytest
from harness.server import Server
from hypothesis import settings as hypothesis

hypothesis.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("seeded")
# Started in the background, we would hand an ignored Ctrl-C down to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# This process shares the server's database, to make accounts quickly and to look behind the scenes.
_shared = Server(tempfile.mkdtemp(prefix="signoff-tests-"))
for name in [name for name in os.environ if name.startswith("SIGNOFF_")]:
    del os.environ[name]
os.environ.update(
    SIGNOFF_DATA_DIR=str(_shared.data_dir),
    SIGNOFF_PUBLIC_URL=_shared.url,
    DJANGO_SETTINGS_MODULE="signoff.settings",
)
django.setup()


def pytest_unconfigure():
    shutil.rmtree(_shared.data_dir)


@pytest.fixture(scope="session")
def server():
    from django.db import connection

    with _shared:
        yield _shared
        connection.close()
        connection.close_pool()
    assert "Traceback" not in _shared.log, _shared.log


@pytest.fixture
def new_team(server):
    from harness.team import Team

    teams = []

    def make():
        teams.append(Team(server))
        return teams[-1]

    yield make
    for team in teams:
        team.close()


@pytest.fixture
def team(new_team):
    return new_team()


@pytest.fixture
def agent(team):
    return team.agent()


@pytest.fixture
def reviewer(team):
    return team.person("reviewer")
