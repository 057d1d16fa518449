"""What an allowed call costs before its tool runs: through a fresh hook process, and the Python client."""

import json
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from harness.server import Server

CLIENT = Path(__file__).parents[1] / ".venv-client" / "bin"
IN_PROCESS = """
import http.client, json, sys, time
from signoff_client import Gate
sent = []
sys.addaudithook(lambda name, args: name == "http.client.send" and b" HTTP/1.1" in args[1] and sent.append(1))
gate, rows = Gate(), []
for _ in range(int(sys.argv[1])):
    sent.clear()
    wall, cpu = time.perf_counter(), time.process_time()
    with gate.call("Bash", {"command": "git status"}, cwd="/srv/app"):
        rows.append((time.perf_counter() - wall, time.process_time() - cpu, len(sent)))
print(json.dumps(rows))
"""


def _timed(command: list[str], sent: str, env: dict[str, str]) -> tuple[float, float, str]:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    out = subprocess.run(command, input=sent, env=env, capture_output=True, text=True, check=True).stdout
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, out


def _show(name: str, rows: list[tuple[float, ...]]) -> None:
    walls, cpus = ([row[column] * 1000 for row in rows] for column in (0, 1))
    print(
        f"{name:24} median {statistics.median(walls):6.1f} ms, fastest {min(walls):6.1f} ms, "
        f"own CPU {statistics.median(cpus):6.1f} ms"
    )


@click.command()
@click.option("--rounds", default=40, help="Hook processes of each kind. The client makes ten times as many.")
def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as home, Server(Path(home, "server")) as server:
        env = {"HOME": home, "PATH": os.defpath, "SIGNOFF_URL": server.url}
        env["SIGNOFF_TOKEN"] = server.agent_token("benchmark")
        _timed([str(CLIENT / "signoff-agent"), "hook", "install", "--user"], "", env)
        hooks = json.loads(Path(home, ".claude/settings.json").read_text())["hooks"]
        commands = {"python -c pass": shlex.join([str(CLIENT / "python"), "-c", "pass"])} | {
            event: hooks[event][0]["hooks"][0]["command"]
            for event in ("UserPromptSubmit", "PreToolUse", "PostToolUse")
        }
        event = {"session_id": "s", "prompt_id": "p", "prompt": "Fix the build", "cwd": "/srv/app"}
        use = {"tool_name": "Bash", "tool_input": {"command": "git status"}, "tool_response": {"stdout": ""}}
        times: dict[str, list[tuple[float, ...]]] = {name: [] for name in commands}
        for number in range(rounds):
            for name, command in commands.items():
                sent = json.dumps(event | use | {"hook_event_name": name, "tool_use_id": str(number)})
                wall, cpu, out = _timed(["/bin/sh", "-c", command], sent, env)
                if ('"allow"' not in out) if name == "PreToolUse" else out:
                    sys.exit(f"{name} answered {out!r}")
                times[name].append((wall, cpu))
        for name, rows in times.items():
            _show(name, rows)
        rows = json.loads(_timed([str(CLIENT / "python"), "-c", IN_PROCESS, str(rounds * 10)], "", env)[2])
        _show("Python client", rows)
        print(f"Requests before the tool runs: at most {max(row[2] for row in rows)}")


if __name__ == "__main__":
    main()
