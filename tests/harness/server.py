"""A real `signoff serve`, driven from outside. Needs only psutil, so the client's tests can use it too."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

REPO = Path(__file__).resolve().parents[2]
SIGNOFF = REPO / ".venv" / "bin" / "signoff"
PASSWORD = "correct horse battery staple"
READY = "Signoff is ready"
_TOGETHER = """
import json, sys
from click.testing import CliRunner
from signoff.cli import main
for args, stdin in json.load(sys.stdin):
    result = CliRunner().invoke(main, args, stdin, catch_exceptions=False)
    assert result.exit_code == 0, (args, result.output)
    print(json.dumps(result.stdout.strip()))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, what="the condition", timeout=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}")
        time.sleep(0.03)
    return value


def alive(processes):
    """Those that still run. A zombie has ended: it only waits for a parent to notice."""
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


class Server:
    """Use `start()` and `stop()`, or `with Server(folder) as server`. A restart keeps the port."""

    def __init__(self, data_dir, env=None, args=()):
        self.data_dir = Path(data_dir)
        self.env = dict(env or {})
        self.args = list(args)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self._output = tempfile.TemporaryFile("ab+")  # noqa: SIM115 - lives as long as this object

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    @property
    def log(self):
        """All that the server has printed, over every start, as text."""
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def environment(self):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SIGNOFF_")}
        inherited.pop("DJANGO_SETTINGS_MODULE", None)
        own = {"SIGNOFF_DATA_DIR": self.data_dir, **self.env}
        return inherited | {name: str(value) for name, value in own.items()}

    def start(self):
        earlier = len(self.log)
        self.process = subprocess.Popen(
            [SIGNOFF, "serve", "--port", str(self.port), *self.args],
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: READY in self.log[earlier:] or self.process.poll() is not None, timeout=120)
        if READY not in self.log[earlier:]:
            self.kill()
            raise RuntimeError(f"signoff serve did not start:\n{self.log[earlier:]}")
        return self

    def processes(self):
        """The supervisor and everything below it."""
        if self.process is None or self.process.poll() is not None:
            return []
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def stop(self):
        if not self.processes():
            return
        self.process.terminate()
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        """SIGKILL for the whole tree. It is frozen first, so that no part can react to another's end."""
        tree = self.processes()
        for signal_one in (psutil.Process.suspend, psutil.Process.kill):
            for process in tree:
                with contextlib.suppress(psutil.NoSuchProcess):
                    signal_one(process)
        if tree:
            self.process.wait()
            wait_until(lambda: not alive(tree), "the killed processes to end")

    def run(self, *args, stdin=None):
        """Runs a `signoff` command on this data folder, whether it succeeds or not."""
        return subprocess.run(
            [SIGNOFF, *map(str, args)],
            env=self.environment(),
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=120,
        )

    def cli(self, *args, stdin=None):
        """Runs a `signoff` command that must succeed, and returns its output without the last newline."""
        result = self.run(*args, stdin=stdin)
        if result.returncode:
            raise RuntimeError(f"signoff {args} exited with {result.returncode}:\n{result.stderr}")
        return result.stdout.strip()

    def together(self, *commands):
        """`cli` for each list of arguments, all in one process. Give input as `(arguments, stdin)`."""
        jobs = [each if isinstance(each, tuple) else (each, "") for each in commands]
        result = subprocess.run(
            [SIGNOFF.with_name("python"), "-P", "-c", _TOGETHER],
            env=self.environment(),
            input=json.dumps(jobs),
            capture_output=True,
            text=True,
            timeout=120,
        )
        if result.returncode:
            raise RuntimeError(f"A signoff command failed:\n{result.stderr}")
        return [json.loads(line) for line in result.stdout.splitlines()]

    def workspace(self, name, *emails, roles=("reviewer",), policy=None):
        """A new workspace. Returns an agent's token, and then one for each person."""
        there = _in(name)
        return self.together(
            ["workspace", "add", name],
            *([(["policy", "apply", "-", *there], policy)] if policy else []),
            *(["user", "add", email, *(f"--role={role}" for role in roles), *there] for email in emails),
            ["token", "create", "--agent", "builder", *there],
            *(["token", "create", "--user", email, *there] for email in emails),
        )[-1 - len(emails) :]

    def agent_token(self, name, workspace=None):
        return self.cli("token", "create", "--agent", name, *_in(workspace))

    def user_token(self, email, workspace=None):
        return self.cli("token", "create", "--user", email, *_in(workspace))

    def add_user(self, email, *roles, password=PASSWORD, workspace=None):
        options = [f"--role={role}" for role in roles or ["reviewer"]]
        self.cli("user", "add", email, *options, "--password-stdin", *_in(workspace), stdin=password)


def _in(workspace):
    return ["--workspace", workspace] if workspace else []
