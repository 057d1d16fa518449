"""Whatever keeps Signoff from starting is said in one line."""

import socket

import pytest
from django.conf import settings
from harness.server import Server
from harness.team import sql
from psycopg.conninfo import make_conninfo


def refusal(server, *args):
    result = server.run("serve", "--port", server.port, *args)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line


def test_a_busy_port(tmp_path):
    server = Server(tmp_path)
    with socket.create_server(("127.0.0.1", server.port)):
        assert f"Port {server.port} is in use" in refusal(server)


def test_listening_beyond_loopback_needs_a_public_url(tmp_path):
    assert "set SIGNOFF_PUBLIC_URL" in refusal(Server(tmp_path), "--host", "0.0.0.0")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SIGNOFF_PUBLIC_URL", "signoff.example.com"),
        ("SIGNOFF_EXPIRY_SECONDS", "three days"),
        ("SIGNOFF_BROKER_URL", "rabbit://guest:hunter2@127.0.0.1"),
        ("SIGNOFF_DATABASE_URL", "mysql://root:hunter2@127.0.0.1/signoff"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, name, value):
    line = refusal(Server(tmp_path, {name: value}))
    assert name in line
    assert "hunter2" not in line


def test_an_outside_database_that_is_not_there(tmp_path):
    server = Server(tmp_path, {"SIGNOFF_DATABASE_URL": f"host={tmp_path} password=hunter2"})
    line = refusal(server)
    assert "Can't use the database" in line
    assert "hunter2" not in line


def test_a_folder_of_another_postgres_version_is_left_untouched(tmp_path):
    cluster = tmp_path / "postgres"
    cluster.mkdir()
    files = {"PG_VERSION": "16\n", "postmaster.pid": "1\n"}
    for name, text in files.items():
        (cluster / name).write_text(text)
    line = refusal(Server(tmp_path))
    assert "Postgres 16" in line
    assert "`signoff backup FILE` with the release that made it" in line
    assert {path.name: path.read_text() for path in cluster.iterdir()} == files


def test_a_damaged_database_folder_gives_postgres_s_own_reason(tmp_path):
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres" / "PG_VERSION").write_text("18\n")
    assert "postgresql.conf" in refusal(Server(tmp_path))


def test_a_data_folder_that_is_a_file(tmp_path):
    (tmp_path / "data").touch()
    assert "not a folder" in refusal(Server(tmp_path / "data"))


def test_a_shared_folder_is_neither_used_nor_closed(tmp_path):
    tmp_path.chmod(0o1777)
    assert "shared with other users" in refusal(Server(tmp_path))
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("OWNER guest ENCODING 'LATIN1' LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0", "LATIN1"),
        ("", "owner"),
    ],
)
def test_an_unfit_outside_database(server, tmp_path, options, cause):
    name = f"unfit_{cause.lower()}"
    sql(f"CREATE ROLE {name} LOGIN")
    sql(f"CREATE DATABASE {name} {options.replace('guest', name)}")
    url = make_conninfo(settings.DATABASE_URL, dbname=name, user=name)
    assert cause in refusal(Server(tmp_path, {"SIGNOFF_DATABASE_URL": url}))
