"""Exports of a long history: their time, their memory and what they do to other pages. Then erasing it."""

import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import click
import httpx
import psutil
from harness.server import PASSWORD, SIGNOFF, Server

from benchmarks.filling import connect, fill

AUDITOR = "first@example.com"
MB = 1024 * 1024


def by_command(server: Server, kind: str, *filters: str) -> None:
    path, started, peak = server.data_dir / "export", time.monotonic(), 0
    command = [SIGNOFF, "audit", "export", "--format", kind, "--output", path, *filters]
    with psutil.Popen(command, env=server.environment(), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    assert process.returncode == 0
    name, size = " ".join([kind, *filters]), Path(path).stat().st_size
    print(f"{name:32}{time.monotonic() - started:6.1f} s{size / MB:6.0f} MB, in {peak / MB:.0f} MB of memory")


def beside_a_download(server: Server) -> None:
    with httpx.Client(base_url=server.url, timeout=600) as http, ThreadPoolExecutor() as threads:
        http.get("/accounts/login/")
        [token] = http.cookies.values()
        http.post(
            "/accounts/login/", data={"login": AUDITOR, "password": PASSWORD, "csrfmiddlewaretoken": token}
        )

        def page_ms() -> float:
            time.sleep(0.05)
            return 1000 * http.get("/history").raise_for_status().elapsed.total_seconds()

        def download() -> None:
            with http.stream("GET", "/history/export?format=csv") as response:
                for _ in response.raise_for_status().iter_raw():
                    pass

        alone, beside = [page_ms() for _ in range(30)], []
        downloading = threads.submit(download)
        while not downloading.done():
            beside.append(page_ms())
        downloading.result()
        print(f"/history: {median(alone):.0f} ms alone, {median(beside):.0f} ms beside a download")


def erasing(server: Server) -> None:
    server.cli("retention", "set", "182", "--yes")
    due = """SELECT FROM approvals_call
    WHERE erased_at IS NULL AND ended_at < now() - interval '183 days' LIMIT 1"""
    with connect(server) as db:
        while db.execute(due).rowcount:
            time.sleep(1)
        [(count, took)] = db.execute(
            "SELECT count(erased_at), max(erased_at) - min(erased_at) FROM approvals_call"
        )
    print(f"Retention erased {count:,} calls, {count / took.total_seconds():,.0f} a second")


@click.command()
@click.option("--calls", default=100_000)
def main(calls: int) -> None:
    with tempfile.TemporaryDirectory() as data, Server(data) as server:
        fill(server, calls, to_seal=True)
        server.cli("audit", "checkpoint")
        print(f"{calls:,} calls")
        by_command(server, "csv", "--since", "36 days ago")
        for kind in ("csv", "jsonl", "bundle"):
            by_command(server, kind)
        by_command(server, "bundle", "--risk", "destructive")
        beside_a_download(server)
        erasing(server)


if __name__ == "__main__":
    main()
