"""Backtests and the Autonomy page, with a long history behind them."""

import re
import resource
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click
from harness.server import Server

from benchmarks.filling import fill
from benchmarks.history import signed_in
from benchmarks.pages import median_ms
from policy.loading import presets

TEN_RULES = """rules:
  - {name: Large refunds, when: tool == "refund" && input.amount > 500, then: ask, approvals: 2}
  - {name: Small refunds, when: tool == "refund" && input.amount <= 50, then: allow, earned: true}
  - {name: No drops, when: 'effects.exists(e, e.verb == "drop")', then: deny}
  - {name: Secrets, when: touches_secrets, then: ask, browser_only: true}
  - {name: Pushes, when: tool == "Bash" && subcommand == "git push", then: allow, earned: true}
  - {name: No sudo, when: tool == "Bash" && input.command.startsWith("sudo"), then: deny}
  - {name: Edits, when: 'tool == "Edit" && effects.all(e, e.inside && !e.configures)', then: allow}
  - {name: Outside mail, when: tool == "send_email" && !input.to.endsWith("@example.com"), then: ask}
  - {name: API, when: 'tool == "WebFetch" && input.url.startsWith("https://api.example.com/")', then: allow}
  - {name: Destruction, when: risk == "destructive", then: ask, approvals: 2}
"""
DRAFTS = {"the coding preset": presets()["coding"], "ten rules": TEN_RULES}


def on_the_command_line(server: Server, name: str, file: Path) -> None:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    server.cli("policy", "backtest", str(file))
    after, taken = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - started
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"command, {name}: {taken:.1f} s, {cpu:.1f} s of CPU, at most {after.ru_maxrss // 1024} MiB")


def measure(server: Server, folder: Path) -> None:
    with closing(signed_in(server)) as http:
        token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', http.get("/policy").text)[0]
        for name, source in DRAFTS.items():
            (folder / "draft.yaml").write_text(source)
            on_the_command_line(server, name, folder / "draft.yaml")
            form = {"source": source, "based_on": "0", "csrfmiddlewaretoken": token}
            started = time.monotonic()
            page = http.post("/policy/backtest", data=form).raise_for_status().text
            [replayed] = re.findall(r"Replayed ([\d,]+) calls since", page)
            taken, reports = time.monotonic() - started, page.count("<progress")
            print(f"page, {name}: {taken:.1f} s for {replayed} calls, {reports} reports of progress")
        server.cli("policy", "apply", str(folder / "draft.yaml"))
        taken = median_ms(lambda: http.get("/policy/autonomy").raise_for_status(), 5)
        print(f"/policy/autonomy: {taken:.0f} ms")


@click.command()
@click.option("--calls", type=click.IntRange(20_000), default=100_000)
def main(calls: int) -> None:
    with tempfile.TemporaryDirectory() as data, Server(data) as server:
        fill(server, calls)
        measure(server, Path(data))


if __name__ == "__main__":
    main()
