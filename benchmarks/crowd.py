"""The approval cycle alone, and then beside parked agents and open inboxes that behave as the page does."""

import asyncio
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import aiohttp
import click
import uvloop
from harness.server import Server

from benchmarks.filling import connect
from benchmarks.load import Json, Load

WAIT_SECONDS = 50
PATIENCE_SECONDS = 30
# A machine that can't even keep up with the waits would never finish.
GIVE_UP_SECONDS = 160
LOSE_LISTENERS = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = 'LISTEN signoff'"
# Signing in by password would take most of a minute.
SESSIONS = """
import sys
from signoff.database import set_up_django
set_up_django()
from django.conf import settings
from django.test import Client
from accounts.models import User
for user in User.objects.filter(email__in=sys.argv[1:]):
    (client := Client()).force_login(user)
    print(f"{settings.SESSION_COOKIE_NAME}={client.session.session_key}")
"""


async def park(server: Server, token: str, call_id: str, first_wait: float) -> None:
    """Waits on the call for ever, asking again whenever a wait ends."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\r\n"
    wait = first_wait
    try:
        while True:
            writer.write(f"GET /api/v1/calls/{call_id}?wait={wait:.2f} HTTP/1.1\r\n{headers}".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            if b'"status":"pending"' not in body:
                raise RuntimeError(f"A parked agent was told {body!r}")
            wait = WAIT_SECONDS
    finally:
        writer.close()


class Inbox:
    """As static/js does: reads a part again when the socket says so, and one request at a time for each."""

    def __init__(self, http: aiohttp.ClientSession, cookie: str, call: Json) -> None:
        self._http, self._cookie, self._call = http, {"Cookie": cookie}, call
        self._told = {"inbox": asyncio.Event(), "run": asyncio.Event()}
        self.reads = 0
        # When the list first showed each probe.
        self.showed: dict[int, float] = {}

    async def stay_open(self, origin: str) -> None:
        call = self._call
        async with (
            asyncio.TaskGroup() as tasks,
            self._http.ws_connect("/live?workspace=1", origin=origin, headers=self._cookie) as socket,
        ):
            tasks.create_task(self._read("inbox", "/", "list"))
            tasks.create_task(self._read("run", f"/calls/{call['id']}?digest={call['digest']}", "live"))
            await socket.send_json({"run": call["run_id"], "call": call["id"]})
            async for message in socket:
                for name in message.json()["changed"]:
                    self._told[name].set()
            raise RuntimeError("The server closed an inbox's socket.")

    async def _read(self, name: str, path: str, part: str) -> None:
        while await self._told[name].wait():
            self._told[name].clear()
            async with self._http.get(path, headers=self._cookie | {"X-Part": part}) as reply:
                reply.raise_for_status()
                page = await reply.read()
            self.reads += 1
            for number in re.findall(rb"Probe (\d+)\.", page):
                self.showed.setdefault(int(number), time.monotonic())


class Measuring:
    def __init__(self, server: Server, load: Load) -> None:
        self._load, self._probes = load, 0
        [self.web] = [process for process in server.processes() if "web" in process.cmdline()[:6]]
        self.inboxes: list[Inbox] = []

    def cpu_seconds(self) -> float:
        return sum(self.web.cpu_times()[:2])

    async def cycles(self, seconds: float) -> tuple[float, float]:
        """Cycles a second, and the web process's CPU milliseconds for each."""
        cpu, started = self.cpu_seconds(), time.monotonic()
        done = await self._load.cycle_for(seconds)
        return done / (time.monotonic() - started), 1000 * (self.cpu_seconds() - cpu) / done

    async def staleness(self) -> str:
        """How long the inboxes take to show a call that is submitted now."""
        number = self._probes = self._probes + 1
        sent = time.monotonic()
        await self._load.submit(f"Probe {number}.")
        await until(lambda: all(number in inbox.showed for inbox in self.inboxes))
        delays = [inbox.showed.get(number, float("inf")) - sent for inbox in self.inboxes]
        return (
            f"first {min(delays):.2f} s, median {statistics.median(delays):.1f} s, last {max(delays):.1f} s"
        )

    async def shock(self, cause: Awaitable[None], call: Json, seconds: float) -> str:
        cpu, started, slowest = self.cpu_seconds(), time.monotonic(), 0.0
        await cause
        while (sent := time.monotonic()) < started + seconds:
            await self._load.read(call)
            slowest = max(slowest, time.monotonic() - sent)
            await asyncio.sleep(0.05)
        used = self.cpu_seconds() - cpu
        return f"slowest request {1000 * slowest:.0f} ms, {used:.1f} s of CPU in {seconds} s"


async def until(condition: Callable[[], bool]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not condition():
                await asyncio.sleep(0.05)


async def measure(server: Server, tokens: list[str], cookies: list[str], agents: int, seconds: int) -> None:
    def execute(sql: str) -> None:
        with connect(server) as db:
            db.execute(sql)

    unlimited = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(server.url, connector=unlimited) as http, asyncio.TaskGroup() as tasks:
        parked_token, agent_token, reviewer_token = tokens
        load = Load(http, agent_token, reviewer_token)
        measuring = Measuring(server, load)
        ids = await Load(http, parked_token, reviewer_token).leave_pending(agents)
        newest = await load.submit()  # which every inbox opens by itself
        await asyncio.to_thread(execute, "VACUUM ANALYZE")  # as autovacuum would, but not during a measure
        await load.cycle_for(1)
        alone = await measuring.cycles(seconds / 2)

        dice, crowd = random.Random(1), []
        for n, id in enumerate(ids):
            crowd.append(tasks.create_task(park(server, parked_token, id, dice.uniform(1, WAIT_SECONDS))))
            await asyncio.sleep(0 if n % 100 else 0.04)
        inboxes = measuring.inboxes = [Inbox(http, cookie, newest) for cookie in cookies]
        for inbox in inboxes:
            crowd.append(tasks.create_task(inbox.stay_open(server.url)))
            await asyncio.sleep(0.01)
        await until(lambda: all(inbox.reads >= 2 for inbox in inboxes))
        print(f"{agents:,} parked agents and {len(inboxes)} open inboxes")
        print("A new call shows, at rest:", await measuring.staleness())

        reads = sum(inbox.reads for inbox in inboxes)
        probe = tasks.create_task(measuring.staleness())
        crowded = await measuring.cycles(seconds)
        reads = sum(inbox.reads for inbox in inboxes) - reads
        for name, (rate, cpu) in {"Alone": alone, "In the crowd": crowded}.items():
            print(f"{name}: {rate:.0f} cycles a second, {cpu:.2f} ms of the web process's CPU each")
        print(f"The crowd costs {1 - crowded[0] / alone[0]:.0%} of the rate, with {reads} reads by inboxes")
        if not probe.done():
            print(f"(The load ended after {seconds} s, before every inbox had read. Raise --seconds.)")
        print("A new call shows, under load:", await probe)

        for name, sql, lasting in (
            ("A change of access", "UPDATE accounts_agent SET name = name", 2),
            ("A lost wake-up connection", LOSE_LISTENERS, 8),
        ):
            print(f"{name}:", await measuring.shock(asyncio.to_thread(execute, sql), newest, lasting))
        print(f"The web process holds {measuring.web.memory_info().rss / 1e6:.0f} MB")
        for task in crowd:
            task.cancel()


@click.command()
@click.option("--agents", default=10_000)
@click.option("--inboxes", default=200, type=click.IntRange(1))
@click.option("--seconds", default=20, help="How long the load runs in the crowd.")
def main(agents: int, inboxes: int, seconds: int) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (agents + 3 * inboxes + 1000, most))
    people = [f"reviewer{n}@example.com" for n in range(inboxes)]
    with tempfile.TemporaryDirectory() as data, Server(data) as server:
        tokens = server.together(
            *(["user", "add", email, "--role=reviewer"] for email in people),
            *(["token", "create", "--agent", name] for name in ("parked", "busy")),
            ["token", "create", "--user", people[0]],
        )[-3:]
        signing_in = [sys.executable, "-c", SESSIONS, *people]
        cookies = subprocess.check_output(signing_in, env=server.environment(), text=True).split()
        uvloop.run(
            asyncio.wait_for(measure(server, tokens, cookies, agents, seconds), seconds + GIVE_UP_SECONDS)
        )


if __name__ == "__main__":
    main()
