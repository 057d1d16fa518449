"""From a submit to its Slack post, and how soon a click is acknowledged while the API is under load."""

import asyncio
import multiprocessing
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp
import click
from harness.api import Caller
from harness.server import Server, wait_until
from harness.slack import SOCKET, TEAM, USER, Slack

REVIEWER = "reviewer@example.com"
LOADING_AGENTS = 16
# Above Signoff's pace for one channel, and no multiple of the scheduler's or the worker's rounds.
SECONDS_APART = 1.27


def load(url: str, agent_token: str, reviewer_token: str, cycles: Any) -> None:
    """Submit, approve and claim, as fast as the server answers."""

    async def cycle_for_ever(http: aiohttp.ClientSession) -> None:
        async def post(path: str, token: str, **body: Any) -> Any:
            async with http.post(path, json=body, headers={"Authorization": f"Bearer {token}"}) as response:
                return await response.json()

        while True:
            fields = {"run": uuid.uuid4().hex, "call_id": "1", "tool": "Bash", "input": {"command": "make"}}
            call = await post("/api/v1/calls", agent_token, **fields)
            path, digest = f"/api/v1/calls/{call['id']}", call["digest"]
            await post(f"{path}/decision", reviewer_token, action="approve", digest=digest)
            await post(f"{path}/claim", agent_token, digest=digest)
            cycles.value += 1

    async def all_agents() -> None:
        async with aiohttp.ClientSession(url, raise_for_status=True) as http:
            await asyncio.gather(*(cycle_for_ever(http) for _ in range(LOADING_AGENTS)))

    asyncio.run(all_agents())


@contextmanager
def under_load(server: Server) -> Iterator[None]:
    """In a workspace with no Slack channel, or its calls would be gathered up with the measured ones."""
    processes = multiprocessing.get_context("spawn")
    tokens, cycles = (
        (server.agent_token("load", "load"), server.user_token(REVIEWER, "load")),
        processes.Value("q"),
    )
    process = processes.Process(target=load, args=(server.url, *tokens, cycles))
    process.start()
    try:
        wait_until(lambda: cycles.value > 200, "the load")
        before, started = cycles.value, time.monotonic()
        yield
        assert process.is_alive()
        print(f"The load was {(cycles.value - before) / (time.monotonic() - started):.0f} cycles a second.")
    finally:
        process.terminate()


def measure(server: Server, slack: Slack, agent: Caller, calls: int) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {}
    for n in range(calls):
        way, name = (SOCKET, "Socket Mode") if n % 2 else (server.url, "HTTP")
        started = time.monotonic()
        call = agent.submit(f"rm -r build/{n} && make deploy")
        message = slack.wait_for(call["url"])
        posted = next(at for at, method, _ in slack.requests if at > started and method == "chat.postMessage")
        opening, approving = (slack.click(way, message, label) for label in ("Edit", "Approve"))
        assert opening.modal and agent.read(call)["status"] == "approved"
        for measured, took in (
            ("submit to post", posted - started),
            (f"Approve, {name}", approving.seconds),
            (f"Edit, {name}", opening.seconds),
        ):
            seconds.setdefault(measured, []).append(took)
        time.sleep(max(0, started + SECONDS_APART - time.monotonic()))
    return seconds


def report(title: str, seconds: dict[str, list[float]]) -> None:
    print(f"{title + ', in ms':24}{'median':>8}{'worst':>8}")
    for name, taken in sorted(seconds.items()):
        print(f"  {name:22}{1000 * statistics.median(taken):8.0f}{1000 * max(taken):8.0f}")


@click.command()
@click.option("--calls", default=30, type=click.IntRange(2))
def main(calls: int) -> None:
    with (
        tempfile.TemporaryDirectory() as data,
        Slack() as slack,
        Server(data, env=slack.env | slack.socket_env) as server,
    ):
        server.cli("workspace", "add", "load")
        for workspace in (None, "load"):
            server.add_user(REVIEWER, workspace=workspace)
        server.cli("user", "link-slack", REVIEWER, TEAM, USER)
        agent = Caller(server.url, server.agent_token("benchmark"))
        slack.limits_rates = True
        slack.wait_for_socket()
        report("Idle", measure(server, slack, agent, calls))
        with under_load(server):
            report("Under load", measure(server, slack, agent, calls))
        print(f"Slack's rate limits refused {len(slack.throttled)} requests.")


if __name__ == "__main__":
    main()
