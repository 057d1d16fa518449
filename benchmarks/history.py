"""With a year's calls stored: the history's pages and searches, and daily work against an empty database."""

import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import click
import httpx
from harness.api import Caller
from harness.server import PASSWORD, Server

from benchmarks.filling import connect, fill
from benchmarks.pages import fill as leave_pending
from benchmarks.pages import median_ms

AUDITOR = "first@example.com"


def signed_in(server: Server) -> httpx.Client:
    http = httpx.Client(base_url=server.url, timeout=60)
    token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', http.get("/accounts/login/").text)[0]
    http.post("/accounts/login/", data={"login": AUDITOR, "password": PASSWORD, "csrfmiddlewaretoken": token})
    return http


def paths(server: Server) -> dict[str, str]:
    with connect(server) as db:
        [(old, summary)] = db.execute(
            """SELECT id, summary FROM approvals_call WHERE agent_name = 'legacy' AND tool = 'Edit'
            ORDER BY id LIMIT 1 OFFSET 100"""
        )
    path, number = re.findall(r"(/srv/\S+_(\d+)\S*\.py)", summary)[0]
    day = f"{datetime.now(UTC) - timedelta(days=300):%Y-%m-%d}"
    searches = {
        "newest": "",
        "a page from last year": f"before={old}",
        "one day": f"since={day}&until={day}",
        "common word": "q=reads",
        "two common words": "q=deleted+cache",
        "rare word": f"q={number}",
        "absent word": "q=zeppelin",
        "common and absent word": "q=srv+zeppelin",
        "common words, never together": "q=reads+typo",
        "one file": f"target={path}",
        "a folder with most calls": "target=/srv/",
        "a table": "target=orders",
        "absent target": "target=/opt/absent",
        "wide folder, rare word": f"target=/srv&q={number}",
        "rare agent": "agent=trial",
        "agent that left": "agent=legacy",
        "reviewer who left, in Slack": "reviewer=former@example.com&channel=slack",
        "expired or cancelled": "status=expired,cancelled",
        "denied by rule (none)": "status=denied_by_rule",
        "tool and risk, never together": "tool=Read&risk=destructive",
        "everything at once": f"q=stale&target=/srv/&agent=builder&tool=Bash&risk=destructive&until={day}"
        f"&status=succeeded&reviewer={AUDITOR}&channel=browser",
        "wide folder and word, never together": "target=/srv/&q=parcel",
        "read and decided, never together": f"risk=read&reviewer={AUDITOR}",
    }
    return {name: f"/history?{query}" for name, query in searches.items()} | {
        "a call's record": f"/calls/{old}/record",
        "events": "/history/events",
        "events, rare kind": "/history/events?kind=token",
        "events of a person, one day": f"/history/events?person={AUDITOR}&since={day}&until={day}",
        "seals": "/history/seals",
        "insights, 30 days": "/history/insights",
        "insights, a year": "/history/insights?days=365",
        "API, rare word": f"/api/v1/calls?q={number}",
        "API, common word": "/api/v1/calls?q=reads",
        "API, agent that left": "/api/v1/calls?agent=legacy",
        "API, a call's record": f"/api/v1/calls/{old}/record",
        "API, events": "/api/v1/events",
    }


def measure(server: Server) -> None:
    with closing(signed_in(server)) as http:
        http.headers["Authorization"] = f"Bearer {server.user_token(AUDITOR)}"
        print(f"{'':40}{'median ms':>10}{'calls':>7}")
        for name, path in paths(server).items():
            taken = median_ms(lambda path=path: http.get(path).raise_for_status(), 7)
            page = http.get(path).text
            looked = re.search(r"Looked back as far as <time[^>]*>([\d-]+)", page)
            rows = page.count('class="row"') if path.startswith("/history?") else ""
            print(f"{name:40}{taken:10.0f}{rows:>7}", f" looked back to {looked[1]}" if looked else "")


class DailyWork:
    """An agent and a reviewer, with 100 calls waiting."""

    def __init__(self, server: Server) -> None:
        tokens = server.together(
            ["token", "create", "--agent", "benchmark"], ["token", "create", "--user", AUDITOR]
        )
        self._agent, self._reviewer = (Caller(server.url, token) for token in tokens)
        self._pages = signed_in(server)
        self.taken: dict[str, list[float]] = defaultdict(list)
        leave_pending(self._agent, range(100))

    def _timed(self, name: str, work: Callable[[], Any]) -> Any:
        started = time.perf_counter()
        result = work()
        self.taken[name].append(1000 * (time.perf_counter() - started))
        return result

    def once(self, n: int) -> None:
        call = self._timed("submit", partial(self._agent.submit, f"rm -rf build/{n} && make"))
        self._timed("inbox", lambda: self._pages.get("/").raise_for_status())
        self._timed("decide", partial(self._reviewer.approve, call))
        self._agent.claim(call).raise_for_status()


def compare_with_empty(server: Server) -> None:
    """The two servers take turns, so that a noisy moment falls on both."""
    with tempfile.TemporaryDirectory() as data, Server(data) as new:
        new.add_user(AUDITOR, "reviewer", "auditor")
        empty, full = DailyWork(new), DailyWork(server)
        for n in range(200):
            for each in (empty, full) if n % 2 else (full, empty):
                each.once(n)
    print(f"{'median ms':40}{'empty':>10}{'stored':>10}{'ratio':>7}")
    for name in empty.taken:
        without, stored = (statistics.median(each.taken[name]) for each in (empty, full))
        print(f"{name:40}{without:10.2f}{stored:10.2f}{stored / without:6.2f}x")


def catch_up(server: Server) -> None:
    started = time.monotonic()
    with connect(server) as db:
        [(events,)] = db.execute("SELECT count(*) FROM audit_event")
        while not db.execute("SELECT FROM insights_progress WHERE position >= %s", [events]).rowcount:
            time.sleep(0.5)
    print(f"{events:,} events, sealed and tallied in {time.monotonic() - started:.0f} s")


@click.command()
@click.option("--calls", multiple=True, type=click.IntRange(20_000), default=[100_000, 1_000_000])
def main(calls: list[int]) -> None:
    for count in calls:
        with tempfile.TemporaryDirectory() as data, Server(data) as server:
            started = time.monotonic()
            fill(server, count, to_seal=True)
            print(f"{count:,} calls, built in {time.monotonic() - started:.0f} s")
            catch_up(server)
            compare_with_empty(server)
            measure(server)


if __name__ == "__main__":
    main()
