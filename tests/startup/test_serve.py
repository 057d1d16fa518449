"""One server, in as awkward a folder as people really have, taken through everything that can befall it."""

import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
from contextlib import ExitStack, suppress

import httpx
import psutil
import psycopg
import pytest
from harness.server import Server, alive, wait_until


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    folder.chmod(0o700)
    return folder


@pytest.fixture(scope="module")
def own(home):
    folder = home / ("Application Support, é " * 5).strip() / "it's data"
    meant_for_another_server = {"PGPORT": "1", "PGHOSTADDR": "not an address", "PGDATA": home}
    with Server(folder, meant_for_another_server) as server:
        yield server


@pytest.fixture(scope="module")
def headers(own):
    return {"Authorization": f"Bearer {own.agent_token('builder')}"}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def submit(server, headers, call_id):
    body = {"run": "run", "call_id": call_id, "tool": "Bash", "input": {"command": "make"}}
    return httpx.post(f"{server.url}/api/v1/calls", json=body, headers=headers, timeout=30)


def status_of(server, headers, call):
    return httpx.get(f"{server.url}/api/v1/calls/{call['id']}", headers=headers).json()["status"]


def database_url(server):
    script = "from signoff import datadir; print(datadir.database_url())"
    return subprocess.check_output([sys.executable, "-c", script], env=server.environment(), text=True)


def wait_for_worker(server):
    listeners = "SELECT FROM pg_stat_activity WHERE query LIKE 'LISTEN%pgmq%'"
    with psycopg.connect(database_url(server), autocommit=True) as database:
        wait_until(lambda: database.execute(listeners).fetchall(), "the worker to listen for tasks")


def child(server, name):
    for process in alive(server.processes()[0].children()):
        with suppress(psutil.NoSuchProcess):
            if ("-D" if name == "database" else name) in process.cmdline():
                return process
    return None


def test_first_start_prints_a_working_link_and_how_to_add_notifications(own):
    link = re.search(rf"{own.url}/accounts/\S+", own.log)[0]
    assert httpx.get(link).status_code == 200
    assert str(own.data_dir) in own.log
    assert "SIGNOFF_EMAIL_URL" in own.log


def test_keys_are_private_and_no_parent_is_opened(own, home):
    assert mode(own.data_dir / "secret_key") == 0o600
    assert mode(own.data_dir) == mode(home) == 0o700


def test_postgres_is_unprivileged_and_only_the_web_port_is_open(own):
    database = child(own, "database")
    assert 0 not in (*database.uids(), *database.gids())
    assert "--listen_addresses=" in database.cmdline()
    listening = {
        tuple(connection.laddr)
        for name in ("web", "worker", "scheduler")
        for connection in child(own, name).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", own.port)}


def test_the_worker_reaches_its_queue(own):
    wait_for_worker(own)


def test_a_second_serve_on_the_folder_is_refused_and_harms_nothing(own):
    before = own.processes()[0].children()
    result = own.run("serve", "--port", "0")
    assert result.returncode == 1
    assert re.fullmatch(r"Error: Signoff is already running on .*\n", result.stderr)
    assert alive(before) == before


@pytest.mark.parametrize("name", ["web", "worker", "scheduler", "database"])
def test_a_crashed_child_is_restarted(own, headers, name):
    call = submit(own, headers, f"before {name}").json()
    crashed = child(own, name)
    crashed.kill()
    wait_until(lambda: child(own, name) not in (None, crashed), f"a new {name} process")
    wait_until(lambda: submit(own, headers, f"after {name}").is_success, "the server to take calls")
    assert status_of(own, headers, call) == "pending"
    wait_for_worker(own)
    assert f"The {name} process was ended by signal 9" in own.log


def test_a_child_that_keeps_crashing_waits_longer_each_time(own):
    earlier, crashed = len(own.log), None
    for _ in range(2):
        crashed = wait_until(lambda last=crashed: (now := child(own, "scheduler")) != last and now)
        crashed.kill()
    wait_until(lambda: child(own, "scheduler") not in (None, crashed))
    first, second = map(float, re.findall(r"restarting it in ([\d.]+) s", own.log[earlier:]))
    assert second == 2 * first


def test_after_a_kill_of_everything_a_reused_pid_is_left_alone(own, headers):
    call = submit(own, headers, "before the kill").json()
    uid = child(own, "database").uids().real
    own.kill()
    with subprocess.Popen(["sleep", "300"], user=uid, cwd="/") as bystander, ExitStack() as stack:
        stack.callback(bystander.kill)
        pid_file = own.data_dir / "postgres" / "postmaster.pid"
        pid_file.write_text(re.sub(r"^\d+", str(bystander.pid), pid_file.read_text()))
        own.start()
        assert bystander.poll() is None
    assert status_of(own, headers, call) == "pending"


def test_after_a_kill_of_the_supervisor_alone_nothing_is_left_over(own, headers):
    call = submit(own, headers, "before the supervisor's kill").json()
    old = own.processes()
    child(own, "database").suspend()  # It can't end by itself now, so the next start has to end it.
    own.process.kill()
    own.process.wait()
    own.start()
    assert alive(old) == []
    assert status_of(own, headers, call) == "pending"


def test_ctrl_c_stops_everything_quietly_although_waits_are_parked(own, headers):
    call = submit(own, headers, "parked").json()
    request = f"GET /api/v1/calls/{call['id']}?wait=60 HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    request += f"Authorization: {headers['Authorization']}\r\n\r\n"
    earlier = len(own.log)
    with ExitStack() as stack:
        waits = [stack.enter_context(socket.create_connection(("127.0.0.1", own.port))) for _ in range(50)]
        for wait in waits:
            wait.sendall(request.encode())
        assert status_of(own, headers, call) == "pending"
        tree = own.processes()
        os.killpg(own.process.pid, signal.SIGINT)
        assert own.process.wait(50) == 0
    assert alive(tree) == []
    assert own.log[earlier:] == ""
    assert (own.data_dir / "postgres.log").read_text().endswith("database system is shut down\n")


def test_once_there_is_an_admin_and_email_the_banner_offers_neither(own):
    own.stop()
    own.add_user("admin@example.com", "admin")
    earlier = len(own.log)
    with socket.create_server(("127.0.0.1", 0)) as unused_mail_server:
        own.env["SIGNOFF_EMAIL_URL"] = f"smtp://127.0.0.1:{unused_mail_server.getsockname()[1]}"
        own.start().stop()
    assert "/accounts/" not in own.log[earlier:]
    assert "SIGNOFF_EMAIL_URL" not in own.log[earlier:]


def test_an_outside_database_is_used_and_no_embedded_one_is_made(own, headers, tmp_path):
    if not own.processes():
        own.start()
    wait_until((own.data_dir / "seals" / "1.checkpoint").exists, "a signing key to share")
    own.stop()
    own.env.clear()
    shutil.copy(own.data_dir / "secret_key", tmp_path)
    shutil.copytree(own.data_dir / "seals", tmp_path / "seals")
    with own, Server(tmp_path, {"SIGNOFF_DATABASE_URL": database_url(own)}) as second:
        assert status_of(own, headers, submit(second, headers, "outside").json()) == "pending"
        assert "agent builder" in second.cli("token", "list")
    assert not (tmp_path / "postgres").exists()
