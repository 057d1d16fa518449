"""Debian's PostgreSQL and Redis, thrown away after use. They listen on loopback, and work as root or not.

with Postgres() as postgres, Redis() as redis:
    env = {"SIGNOFF_DATABASE_URL": postgres.new_database(), "SIGNOFF_BROKER_URL": redis.url}
"""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from harness.server import free_port, wait_until


def postgres_programs():
    """The folder of the newest version that Debian's packages installed."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: int(path.parts[-3]))
    if not found:
        raise RuntimeError("These tests need Debian's package `postgresql`.")
    return found[-1].parent


class _Service:
    """Use `with`. Inside it, `stop()` and `start()` make an outage; the port and the folder stay."""

    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.port, self.process = free_port(), None
        # Not under TMPDIR or pytest's folders, which `nobody` may be unable to reach.
        self.folder = Path(tempfile.mkdtemp(prefix="signoff-service-", dir="/tmp"))
        self._options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "env": {"LC_ALL": "C"}}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        try:
            self._prepare()
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def _prepare(self):
        pass

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(self._command(), stdout=output, stderr=output, **self._options)
        wait_until(lambda: self.process.poll() is not None or self._answers(), type(self).__name__)
        if self.process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()}")
        return self

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)


class Postgres(_Service):
    """`url` is the superuser's."""

    stop_signal = signal.SIGINT

    def _prepare(self):
        password = secrets.token_hex(12)
        self.url = f"postgresql://postgres:{password}@127.0.0.1:{self.port}/postgres"
        (self.folder / "password").write_text(password)
        (self.folder / "password").chmod(0o644)
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        initdb = [postgres_programs() / "initdb", "--no-sync", *options, "data"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._options)

    def _command(self):
        settings = [
            "listen_addresses=127.0.0.1",
            f"port={self.port}",
            "unix_socket_directories=",
            "fsync=off",
        ]
        return [postgres_programs() / "postgres", "-D", "data", *(f"--{each}" for each in settings)]

    def _answers(self):
        return psycopg.pq.PGconn.ping(self.url.encode()) == psycopg.pq.Ping.OK

    def new_database(self):
        """The URL of an empty database, for its owner, who is no superuser."""
        name, password = f"signoff_{secrets.token_hex(4)}", secrets.token_hex(12)
        with psycopg.connect(self.url, autocommit=True) as admin:
            admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{password}'")
            admin.execute(f"CREATE DATABASE {name} OWNER {name}")
        return f"postgresql://{name}:{password}@127.0.0.1:{self.port}/{name}"


class Redis(_Service):
    """It saves nothing, so a restart empties it."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def _command(self):
        if not (program := shutil.which("redis-server")):
            raise RuntimeError("These tests need Debian's package `redis-server`.")
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
