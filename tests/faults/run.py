"""Sets the stage, strikes, lets things settle, and gathers the evidence."""

import itertools
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil
from harness.api import Caller, ok
from harness.server import Server, wait_until
from harness.slack import TEAM, Slack
from harness.smtp import Mailbox
from signoff_client import exact_json

from faults import journal
from faults.checks import OPEN, Evidence, is_unfinished
from faults.notices import Notices
from faults.relay import Relay
from faults.reviewer import Reviewer
from faults.work import ANNOUNCED, BUSY, POLICY

VICTIMS = ["web", "worker", "scheduler", "postgres", "postgres backend", "whole server", "agent", "agent"]
AGENTS = {"agent-a": ANNOUNCED, "agent-b": BUSY, "agent-c": BUSY}
REVIEWERS = {each: [f"{each}-{number}@example.com" for number in range(3)] for each in (ANNOUNCED, BUSY)}
SHORT_DEADLINES = {"SIGNOFF_CLAIM_SECONDS": 3, "SIGNOFF_LEASE_SECONDS": 3}
RECOVERY_SECONDS = 120  # more than the longest pause of a channel, and of the supervisor


def python_path(*first):
    return os.pathsep.join(filter(None, [*map(str, first), os.environ.get("PYTHONPATH")]))


class FaultRun:
    """`runs_per_kill` tools run between two kills, on average. `env` is for the server."""

    def __init__(self, folder, seed, runs_per_kill=25, longest_stall=15, env=None):
        self.folder, self.seed, self.env = Path(folder), seed, env or {}
        self.runs_per_kill, self.longest_stall = runs_per_kill, longest_stall
        self.chance = random.Random(seed)
        self.kills, self.stalls, self.lives = Counter(), Counter(), Counter()
        self.agents, self.calm = {}, threading.Event()

    def play(self, kills):
        with ExitStack() as stack:
            self._set_up(stack)
            try:
                self._await_tools(self.runs_per_kill)
                for victim in itertools.islice(self._victims(), kills):
                    self._kill(victim)
                    if self.chance.random() < 0.75:  # otherwise the next blow falls during the recovery
                        self._await_tools(self.chance.randint(1, 8 * self.runs_per_kill // 3))
                    time.sleep(self.chance.uniform(0, 0.2))
                self._settle()
            except TimeoutError as error:
                self.journal.write("stuck", why=str(error))
                self.server.kill()  # it may be in no state to give evidence
                self.server.start()
            return self._evidence()

    def _set_up(self, stack):
        slack, mailbox = stack.enter_context(Slack()), stack.enter_context(Mailbox())
        self.notices = Notices(slack, mailbox)
        self.server = Server(self.folder / "data", slack.env | mailbox.env | SHORT_DEADLINES | self.env)
        stack.callback(lambda: (self.folder / "server.log").write_text(self.server.log))
        stack.callback(self.server.kill)
        self.server.start()
        self.relay = stack.enter_context(Relay(self.server.port, self.seed))
        self.journal, self.tools, decisions = (
            stack.enter_context(closing(journal.Journal(self.folder, who)))
            for who in ("run", "tools", "reviewers")
        )
        self.tokens = self._accounts()
        self.readers = {
            workspace: Caller(self.server.url, self.tokens[emails[0]])
            for workspace, emails in REVIEWERS.items()
        }
        for reader in self.readers.values():
            stack.callback(reader.http.close)
        for workspace, emails in REVIEWERS.items():
            for number, email in enumerate(emails):
                in_slack = (self.notices, f"U0SAMPLE{number}") if workspace == ANNOUNCED else ()
                reviewer = Reviewer(
                    email, self.relay.url, self.tokens[email], decisions, self.seed, *in_slack
                )
                reviewer.start()
                stack.callback(reviewer.join, 5)
                stack.callback(reviewer.leaving.set)
        for name in AGENTS:
            self._start_agent(name)
            stack.callback(self._kill_agent, name)
        for name, channel in {"Slack": slack, "SMTP": mailbox}.items():
            threading.Thread(target=self._stall, args=(name, channel), daemon=True).start()
        stack.callback(self.calm.set)

    def _accounts(self):
        commands, tokens = [["workspace", "add", BUSY]], {}
        for workspace, emails in REVIEWERS.items():
            there = ["--workspace", workspace]
            commands += [(["policy", "apply", "-", *there], POLICY)]
            commands += [["user", "add", email, "--role=reviewer", *there] for email in emails]
            tokens |= {email: ["token", "create", "--user", email, *there] for email in emails}
        for number, email in enumerate(REVIEWERS[ANNOUNCED]):
            commands += [["user", "link-slack", email, TEAM, f"U0SAMPLE{number}"]]
        for name, workspace in AGENTS.items():  # a workspace's workers are one agent, and share its runs
            tokens[name] = ["token", "create", "--agent", "sample", "--workspace", workspace]
        printed = self.server.together(*commands, *tokens.values())
        return dict(zip(tokens, printed[len(commands) :], strict=True))

    def _start_agent(self, name):
        self.lives[name] += 1
        own = {"SIGNOFF_URL": self.relay.url, "SIGNOFF_TOKEN": self.tokens[name]}
        with (self.folder / f"{name}.log").open("ab") as log:
            self.agents[name] = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "faults.agent",
                    self.folder,
                    name,
                    self._life(name),
                    AGENTS[name],
                ],
                env=os.environ | own | {"PYTHONPATH": python_path(Path(__file__).parents[1])},
                stdin=subprocess.PIPE,
                stderr=log,
            )

    def _life(self, name):
        return f"{self.seed}-{self.lives[name]}"

    def _kill_agent(self, name):
        with self.agents[name] as process:
            process.kill()

    def _stall(self, name, channel):
        chance = random.Random(f"{self.seed} {name}")
        while not self.calm.wait(chance.uniform(0.5, 2) * self.longest_stall):
            channel.stalled = True
            self.stalls[name] += 1
            self.calm.wait(chance.uniform(0, self.longest_stall))
            channel.stalled = False

    def _victims(self):
        """In shuffled rounds, so that a short run meets each and the supervisor's backoff stays short."""
        while True:
            yield from self.chance.sample(VICTIMS, len(VICTIMS))

    def _kill(self, victim):
        draw = self.chance.randrange(1000)
        if victim == "agent":
            self._kill_agent(name := list(AGENTS)[draw % len(AGENTS)])
            self._start_agent(name)
        elif victim == "whole server":
            self.server.kill()
            self.server.start()
        else:
            wait_until(lambda: self._kill_part(victim, draw), f"a {victim} process", RECOVERY_SECONDS)
        self.kills[victim] += 1
        self.journal.write("killed", victim=victim)

    def _kill_part(self, victim, draw):
        """Looks only among the descendants of this run's own server."""
        mark = {"postgres": "/postgres -D ", "postgres backend": " [local] "}.get(victim)
        found = []
        for process in self.server.processes():
            with suppress(psutil.NoSuchProcess):
                if (mark or f"signoff.children {victim} ") in " ".join(process.cmdline()):
                    found.append(process)
        with suppress(psutil.NoSuchProcess):
            if found:
                found[draw % len(found) if victim == "postgres backend" else 0].kill()
                return True
        return False

    def _await_tools(self, more):
        def ran():
            return self.tools.path.read_bytes().count(b"}\n")

        wanted = ran() + more
        wait_until(lambda: ran() >= wanted, "tools to run again", RECOVERY_SECONDS)

    def _settle(self):
        """Nothing is restarted or repaired here: the server has to get there by itself."""
        self.calm.set()
        self.relay.share = 0
        (self.folder / "closing").touch()
        closed = [self.folder / f"{name}.{self._life(name)}.closed" for name in AGENTS]
        wait_until(lambda: all(map(Path.exists, closed)), "the gates to return", RECOVERY_SECONDS)
        for reader in self.readers.values():
            wait_until(lambda reader=reader: _is_at_rest(reader), "all work to end", RECOVERY_SECONDS)

    def _evidence(self):
        entries = journal.read(*self.folder.glob("*.journal"))
        calls, runs = (
            {
                item["id"]: item | {"workspace": workspace}
                for workspace, reader in self.readers.items()
                for item in _listed(reader, path)
            }
            for path in ("calls", "runs")
        )
        files = {each: self.folder / f"{each}.bundle" for each in REVIEWERS}
        commands = [
            ["audit", *words, "--workspace", workspace]
            for workspace, file in files.items()
            for words in (["export", "--format=bundle", f"--output={file}"], ["check"])
        ]
        try:
            self.server.together(*commands)
            complaint = ""
        except RuntimeError as error:
            complaint = str(error)
        self.notices.catch_up()
        announced = {"slack": set(self.notices.in_slack), "email": set(self.notices.by_email)}
        bundles = [file.read_bytes() for file in files.values() if file.exists()]
        return Evidence.of(entries, calls, runs, announced, bundles, complaint)


def _listed(reader, path, **query):
    while True:
        ok(response := reader.get(path, limit=500, **query))
        page = exact_json.loads(response.content)
        yield from page["items"]
        if not page["next"]:
            return
        query["cursor"] = page["next"]


def _is_at_rest(reader):
    time.sleep(0.2)
    return not (
        any(_listed(reader, "calls", status=",".join(OPEN)))
        or any(map(is_unfinished, _listed(reader, "runs")))
        or any(_listed(reader, "calls", status=",".join(OPEN)))  # a run's last leg may have left one
    )
