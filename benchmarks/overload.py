"""A reviewer's and a second agent's latency beside one runaway agent, which ignores every refusal."""

import asyncio
import json
import multiprocessing
import resource
import statistics
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click
import httpx
import psutil
from harness.api import Caller
from harness.server import PASSWORD, Server

SECONDS = 1
CALLS = "/api/v1/calls"
LONG_COMMAND = "make " + "x" * 6000


def request(path: str, token: str, body: bytes = b"", length: int | None = None) -> bytes:
    head = (
        f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
    )
    return f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body


def submits(tool: str, input: dict[str, Any]) -> Callable[[str], bytes]:
    rest = json.dumps({"call_id": "1", "tool": tool, "input": input}).encode()[1:]
    return lambda token: request(CALLS, token, b'{"run":"%s",%s' % (uuid.uuid4().hex.encode(), rest))


# How many connections, and what each sends again and again.
FLOODS: dict[str, tuple[int, Callable[[str], bytes]]] = {
    "nothing": (0, lambda token: b""),
    "small submits": (3000, submits("Bash", {"command": "ls"})),
    "4 KiB commands": (64, submits("Bash", {"command": "cat a | wc -l; " * 250})),
    "searches": (500, lambda token: request(f"{CALLS}?q=cat&limit=500", token)),
    "bad tokens": (3000, lambda token: request(CALLS, uuid.uuid4().hex)),
    "trickling": (1000, lambda token: request(CALLS, token, b"{", 4_000_000)),
    "trickling forms": (100, lambda token: request("/accounts/login/", token, b"a", 100)),
    "pages": (1500, lambda token: request("/accounts/login/", token)),
    "4 MiB of text": (30, submits("store", {"text": "word " * 800_000})),
    "slow to analyse": (20, submits("Bash", {"command": "cat a | wc -l; " * 20_000})),
    "4 MiB of numbers": (100, submits("store", {"numbers": [0.5] * 800_000})),
}


def flood(name: str, port: int, token: str, report: Any) -> None:
    connections, make = FLOODS[name]
    statuses: Counter[int] = Counter()

    async def hammer() -> None:
        with suppress(OSError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            while True:
                writer.write(make(token))
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                statuses[int(head[9:12])] += 1
                await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))

    async def run() -> None:
        hammers = [asyncio.create_task(hammer()) for _ in range(connections)]
        await asyncio.sleep(0.2)
        report.send("started")
        await asyncio.to_thread(report.recv)
        report.send(dict(statuses))
        await asyncio.gather(*hammers)

    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    asyncio.run(run())


def probe(agent: Caller, reviewer: Caller, browser: httpx.Client) -> list[list[float]]:
    times: list[list[float]] = [[], [], [], []]

    def timed(column: int, work: Callable[..., Any], *args: Any) -> Any:
        started = time.perf_counter()
        result = work(*args)
        times[column].append(1000 * (time.perf_counter() - started))
        return result

    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        call = timed(0, agent.submit)
        timed(1, agent.submit, LONG_COMMAND)
        timed(2, browser.get, call["url"]).raise_for_status()
        timed(3, reviewer.approve, call)
    return times


@click.command()
@click.argument("floods", nargs=-1, type=click.Choice(list(FLOODS)))
def main(floods: tuple[str, ...]) -> None:
    """Prints median/worst milliseconds, the web process's memory, and what the runaway was answered."""
    with tempfile.TemporaryDirectory() as data, Server(data) as server, httpx.Client() as browser:
        email = "reviewer@example.com"
        _, *tokens = server.together(
            (["user", "add", email, "--role=reviewer", "--password-stdin"], PASSWORD),
            ["token", "create", "--user", email],
            *(
                ["token", "create", "--agent", f"agent-{name}"]
                for name in ("second", *map(str, range(len(FLOODS))))
            ),
        )
        reviewer, agent = (Caller(server.url, token) for token in tokens[:2])
        [csrf] = browser.get(f"{server.url}/accounts/login/").cookies.values()
        form = {"login": email, "password": PASSWORD, "csrfmiddlewaretoken": csrf}
        browser.post(f"{server.url}/accounts/login/", data=form)
        browser.timeout = httpx.Timeout(60)
        browser.get(agent.submit(LONG_COMMAND)["url"]).raise_for_status()
        web: psutil.Process = next(each for each in server.processes() if "web" in each.cmdline()[:6])
        print(f"{'Beside':18}{'submit':>12}{'6 kB submit':>12}{'review page':>12}{'decision':>12}{'MB':>6}")
        for name, token in zip(floods or FLOODS, tokens[2:], strict=False):
            ours, theirs = multiprocessing.Pipe()
            runaway = multiprocessing.Process(target=flood, args=(name, server.port, token, theirs))
            runaway.start()
            try:
                ours.recv()
                cells = (
                    f"{statistics.median(ms):.0f}/{max(ms):.0f}" for ms in probe(agent, reviewer, browser)
                )
                ours.send("enough")
                row = "".join(f"{cell:>12}" for cell in cells)
                print(f"{name:18}{row}{web.memory_info().rss / 1e6:6.0f}  {ours.recv()}", flush=True)
            finally:
                runaway.kill()
            for _ in range(30):  # let what it left in the queue drain
                if web.cpu_percent(0.1) < 15:
                    break
        server.kill()  # it still has the runaway's queue to work through


if __name__ == "__main__":
    main()
