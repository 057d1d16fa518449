"""Plays Claude Code's side: events of the recorded shape, to the commands that `hook install` wrote."""

import json
import subprocess
import uuid
from pathlib import Path

import claude_agent_sdk
from bench import SIGNOFF_AGENT

CLAUDE = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"


class Terminal:
    def __init__(self, bench, *options):
        self.bench = bench
        self.session = str(uuid.uuid4())
        self.transcript = bench.home / "transcript.jsonl"
        self.settings = bench.folder / ".claude" / "settings.local.json"
        self.agent("hook", "install", *options).check_returncode()
        self.env = {name: value for name, value in bench.env.items() if name != "SIGNOFF_TOKEN"}

    def agent(self, *args):
        return subprocess.run(
            [SIGNOFF_AGENT, *args], env=self.bench.env, cwd=self.bench.folder, capture_output=True, text=True
        )

    def start(self, event, **fields):
        """`exec`, so that a signal reaches the hook itself and its own exit status shows."""
        [group] = json.loads(self.settings.read_text())["hooks"][event]
        command = f"exec {group['hooks'][0]['command'].partition(' || ')[0]}"
        common = {
            "session_id": self.session,
            "transcript_path": str(self.transcript),
            "cwd": str(self.bench.folder),
            "permission_mode": "default",
            "hook_event_name": event,
        }
        sent = self.bench.home / uuid.uuid4().hex
        sent.write_text(json.dumps(common | fields))
        with sent.open() as stdin:
            pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(command, shell=True, env=self.env, text=True, **pipes)
        self.bench._processes.append(process)
        return process

    def send(self, event, **fields):
        return answer(self.start(event, **fields))

    def write(self, content, **fields):
        with self.transcript.open("a") as file:
            print(json.dumps({"type": "user", "message": {"content": content}} | fields), file=file)

    def claude(self):
        """The real CLI. A rule allows every command, so only the hook stands in the way."""
        return self.bench._spawn(
            [
                *("/bin/sh", "-c", 'cd "$0" && unset SIGNOFF_TOKEN && exec "$@"', self.bench.folder),
                *(CLAUDE, "-p", self.bench.goal, "--session-id", self.session, "--allowedTools", "Bash"),
            ],
            {},
        )

    def calls(self):
        return self.bench.reviewer.calls(self.session)

    def awaited(self, status="pending"):
        return self.bench.reviewer.awaited(self.session, status)


def answer(process):
    out, err = process.communicate(timeout=60)
    assert process.returncode == 0, err
    printed = json.loads(out or "{}")
    return printed | printed.get("hookSpecificOutput", {})


def tool(name, **input):
    return {"tool_name": name, "tool_input": input, "tool_use_id": f"toolu_{uuid.uuid4().hex}"}
