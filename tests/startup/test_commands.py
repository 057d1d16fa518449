import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import httpx
import pytest
from django.contrib.auth import get_user_model
from harness.server import Server

from accounts.models import SlackIdentity


@pytest.fixture(scope="module")
def workspace(server):
    name = f"Team {uuid4().hex}"
    assert name in server.cli("workspace", "add", name)
    return name


def get(server, token):
    return httpx.get(f"{server.url}/api/v1/calls", headers={"Authorization": f"Bearer {token}"})


def test_a_token_is_listed_without_its_secret_and_can_be_revoked(server, workspace):
    token = server.agent_token("lister", workspace)
    assert get(server, token).status_code == 200
    listing = server.cli("token", "list", "--workspace", workspace.upper())
    [row] = [line.split() for line in listing.splitlines() if line.endswith("agent lister")]
    assert token.startswith(row[1])
    assert token not in listing

    assert server.run("token", "revoke", row[0]).returncode == 1  # It is not the default workspace's.
    server.cli("token", "revoke", row[0], "--workspace", workspace)
    assert get(server, token).status_code == 401


def test_a_printed_link_leads_to_the_servers_own_port(server, workspace):
    assert "SIGNOFF_PUBLIC_URL" not in server.environment()
    done = server.run("user", "invite", "new@example.com", "--role", "auditor", "--workspace", workspace)
    assert done.stdout.startswith(f"{server.url}/accounts/") and not done.stderr


def test_a_person_is_added_as_typed_and_linked_to_slack(server, workspace):
    email, slack_id = f"{uuid4().hex}@example.com", f"U{uuid4().hex[:10].upper()}"
    options = ["--role", "Reviewer", "--role", "auditor", "--password-stdin", "--workspace", workspace]
    said = server.cli("user", "add", f" {email.upper()} ", *options, stdin="\ufeff two spare words \r\n")
    assert said == f"{email}: auditor, reviewer"
    assert get_user_model().objects.get(email=email).check_password(" two spare words ")
    assert get(server, server.user_token(email, workspace)).status_code == 200

    server.cli("user", "link-slack", email, "T012AB3CD", slack_id, "--workspace", workspace)
    assert SlackIdentity.objects.get(slack_user_id=slack_id).user.email == email


def test_an_agent_s_cap_on_pending_calls_is_set(server, workspace):
    headers = {"Authorization": f"Bearer {server.agent_token('capped', workspace)}"}
    server.cli("agent", "set", "capped", "--max-pending", "1", "--workspace", workspace)
    bodies = [{"run": "run", "call_id": name, "tool": "deploy", "input": {}} for name in "ab"]
    first, second = (httpx.post(f"{server.url}/api/v1/calls", json=body, headers=headers) for body in bodies)
    assert first.is_success
    assert second.status_code == 429


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["user", "add", "someone", "--role", "admin"], "not an email address"),
        (["user", "add", "a@example.com", "--role", "owner"], "reviewer, auditor, admin"),
        (["user", "add", "a@example.com", "--role", "admin", "--password-stdin"], "one line"),
        (["token", "create", "--user", "stranger@example.com"], "signoff user add"),
        (["token", "create", "--agent", "a", "--workspace", "missing"], "no workspace named"),
    ],
)
def test_a_refusal_is_one_line(server, args, cause):
    result = server.run(*args)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert cause in line


def test_commands_race_each_other_and_a_first_start(tmp_path):
    server = Server(tmp_path / "new")
    with ThreadPoolExecutor(3) as threads:
        made = threads.map(server.agent_token, ["one", "two", "three"])
        with server:
            assert [get(server, token).status_code for token in made] == [200, 200, 200]


def test_a_command_with_no_server_leaves_nothing_running(tmp_path):
    server = Server(tmp_path)
    (tmp_path / ".new-postgres-interrupted").mkdir()
    server.agent_token("early")
    assert "agent early" in server.cli("token", "list")
    assert not (tmp_path / "postgres" / "postmaster.pid").exists()
    assert not list(tmp_path.glob(".new-*"))


def test_the_command_line_itself_loads_no_django_and_no_database_driver():
    script = "import sys, signoff.cli; print(sorted({'django', 'psycopg'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
