"""The pages with a short and with a long queue, and how soon an open inbox shows a new call."""

import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click
import httpx
from harness.api import Caller, ok
from harness.browser import launch, sign_in
from harness.evidence import REFUND, library
from harness.server import Server

REVIEWER = "reviewer@example.com"
COMMANDS = ["rm -rf build/{0} && make deploy", "git push origin feature-{0}", "mv report-{0}.csv archive/"]
# Resolves when the row is in the page, with the wall clock in milliseconds.
ROW_APPEARS = """goal => { window.appeared = new Promise((resolve) => new MutationObserver(() => {
    if (document.getElementById("rows").textContent.includes(goal)) resolve(Date.now());
  }).observe(document.getElementById("rows"), { childList: true })); }"""


def median_ms(work: Callable[[], object], times: int = 21) -> float:
    durations = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        durations.append(1000 * (time.perf_counter() - started))
    return statistics.median(durations)


def fill(agent: Caller, numbers: range) -> dict[str, Any]:
    def submit(n: int) -> dict[str, Any]:
        return agent.submit(
            COMMANDS[n % 3].format(n), run=f"run {n // 10}", call_id=str(n), goal=f"Ship part {n // 10}"
        )

    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(submit, numbers))[-1]


def measure(server: Server, page: Any, agent: Caller, call: dict[str, Any]) -> dict[str, float]:
    page.goto("about:blank")
    paths = {
        "inbox, with a call open": "/",
        "inbox, searching": "/?q=report+archive",
        "inbox, finding nothing": "/?q=absent",
        "review page": call["url"],
        "edit page": f"{call['url']}/edit",
        "history": "/history",
        "runs": "/runs",
        "a run": f"/runs/{call['run_id']}",
    }
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    with httpx.Client(base_url=server.url, cookies=cookies) as http:
        results = {
            name: median_ms(lambda path=path: http.get(path).raise_for_status())
            for name, path in paths.items()
        }
    page.goto(server.url)
    delays = []
    for n in range(15):
        page.wait_for_timeout(400)
        page.evaluate(ROW_APPEARS, goal := f"New {call['call_id']}-{n}.")
        sent = 1000 * time.time()
        agent.submit(goal=goal)
        delays.append(page.evaluate("window.appeared") - sent)
    return results | {"submit until it shows in an open inbox": statistics.median(delays)}


def measure_evidence(server: Server, page: Any, agent: Caller, sources: int) -> str:
    evidence = library(sources) if sources else None
    submit = median_ms(lambda: agent.submit(**REFUND, evidence=evidence), 7)
    url = agent.submit(**REFUND, evidence=evidence)["url"]
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    with httpx.Client(base_url=server.url, cookies=cookies) as http:
        serve = median_ms(lambda: http.get(url).raise_for_status())
    load = median_ms(lambda: page.goto(url), 5)
    return f"{sources:,} cited sources: submit {submit:.0f} ms, page {serve:.0f} ms, Chromium {load:.0f} ms"


@click.command()
@click.option("--pending", default=10_000)
def main(pending: int) -> None:
    with tempfile.TemporaryDirectory() as data, Server(data) as server, launch() as browser:
        server.add_user(REVIEWER)
        agent, reviewer = (
            Caller(server.url, server.agent_token("benchmark")),
            Caller(server.url, server.user_token(REVIEWER)),
        )
        for n in range(60):
            ok(reviewer.decide(agent.submit(COMMANDS[n % 3].format(n)), "deny", reason="Not now"))
        page = browser.new_page()
        sign_in(page, server.url, REVIEWER)
        page.goto("about:blank")
        few = measure(server, page, agent, fill(agent, range(100)))
        page.goto("about:blank")
        many = measure(server, page, agent, fill(agent, range(100, pending)))
        print(f"{'median ms':40}{'100 pending':>13}{f'{pending:,} pending':>16}{'ratio':>7}")
        for name in few:
            print(f"{name:40}{few[name]:13.0f}{many[name]:16.0f}{many[name] / few[name]:6.1f}x")
        content = "".join(f"line {n} of a generated file, about as long as code\n" for n in range(5000))
        url = agent.submit(tool="Write", input={"file_path": "big.txt", "content": content})["url"]
        print(f"A 5,000-line diff loads in Chromium in {median_ms(lambda: page.goto(url), 5):.0f} ms")
        for sources in (0, 200, 1000):
            print(measure_evidence(server, page, agent, sources))


if __name__ == "__main__":
    main()
