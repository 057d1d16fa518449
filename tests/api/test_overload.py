"""One caller that has too much under way is queued, then refused, and the others are served meanwhile."""

import asyncio
import http.client
import json
import resource
import select
import socket
import time
from concurrent.futures import Future
from contextlib import ExitStack

import pytest
from django.conf import settings
from django.db import transaction
from harness.api import ok
from harness.server import wait_until
from harness.sessions import page_client
from harness.team import sql

from agents.shares import MOST_LARGE, MOST_SMALL
from common import bodies, lanes, offload
from common.errors import NotNow
from common.executors import AsyncExecutor
from common.steps import Compute
from signoff.page_queue import MOST_WAITING


@pytest.fixture
def flood(server):
    """Sends the same request on many connections, and reads no answer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * MOST_SMALL), hard))
    with ExitStack() as stack:

        def send(count, line, token="", body="{}", length=None):
            head = f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
            opened = []
            for _ in range(count):
                opened.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60)))
                opened[-1].sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n{body}".encode())
            return opened

        yield send


def answer(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.getheader("retry-after"), response.read()


def first_answer(connections):
    poll = select.poll()
    for each in connections:
        poll.register(each, select.POLLIN)
    [(ready, _), *_] = poll.poll(60_000)
    [first] = [each for each in connections if each.fileno() == ready]
    connections.remove(first)
    return answer(first)


def test_a_runaway_is_queued_then_refused_and_leaves_connections_for_others(team, agent, reviewer, flood):
    other, stuck = team.agent("other"), agent.submit()
    with transaction.atomic():
        sql("SELECT 1 FROM approvals_call WHERE id = %s FOR UPDATE", stuck["id"])
        queued = flood(MOST_SMALL + 1, f"POST /api/v1/calls/{stuck['id']}/cancel", agent.token)
        status, retry_after, body = first_answer(queued)
        assert (status, retry_after, json.loads(body)["code"]) == (429, "1", "overloaded")
        call = reviewer.approve(other.submit())
        assert ok(other.get("calls"))["items"][0]["id"] == call["id"]  # a search needs the pool
        assert agent.read(stuck, wait=0.01)["status"] == "pending"  # waits have a share of their own
    assert {answer(each)[0] for each in queued} <= {200, 409}


def test_large_bodies_that_trickle_in_hold_up_only_their_senders_large_ones(team, agent, flood):
    queued = flood(MOST_LARGE + 1, "POST /api/v1/calls", agent.token, length=4 * bodies.MIB)
    assert first_answer(queued)[:2] == (429, "1")
    assert team.agent("other").submit("make " + "x" * 10_000)["status"] == "pending"
    assert agent.submit()["status"] == "pending"
    for each in queued:
        each.close()
    wait_until(lambda: agent.post("calls", padding="x" * 10_000).status_code == 422, "its share to be free")


def test_forms_that_trickle_in_hold_no_page_thread(server, reviewer, flood):
    flood(2 * settings.PAGE_THREADS, "POST /accounts/login/", length=100)
    with page_client(server) as visitor:
        assert visitor.get("/accounts/login/").status_code == 200


def test_a_full_queue_for_pages_says_when_to_come_back(server, reviewer, flood):
    queued = flood(MOST_WAITING + 1, "POST /accounts/login/", length=16 * bodies.MIB)
    assert first_answer(queued)[:2] == (503, "1")
    with page_client(server, reviewer) as browser:
        assert browser.post("/accounts/logout/", data={"padding": "x" * 10_000}).status_code == 302


def test_good_tokens_work_during_a_flood_of_bad_ones(agent, flood):
    bad = [each for n in range(100) for each in flood(3, "GET /api/v1/me", f"bad{n}")]
    assert agent.submit()["status"] == "pending"
    assert {answer(each)[0] for each in bad} == {401}


def test_one_caller_never_has_every_process(monkeypatch):
    started = []
    monkeypatch.setattr(offload, "in_a_process", lambda _, args, __: started.extend(args) or Future())

    def slow(name):
        yield Compute(len, (name,), 1)

    async def run():
        db = AsyncExecutor("", hub=type("Hub", (), {"publish": lambda *_: None})())
        runaway, other = db.for_one_caller(), db.for_one_caller()
        tasks = [asyncio.create_task(runaway.run(slow("runaway"))) for _ in range(10)]
        tasks.append(asyncio.create_task(other.run(slow("other"))))
        await asyncio.sleep(0)
        assert started == ["runaway"] * (offload.PROCESSES - 1) + ["other"]

    asyncio.run(run())


def test_turns_come_in_order_and_none_is_lost_to_those_who_leave(monkeypatch):
    async def run():
        lane, served = lanes.Lane(3, "tries"), []

        async def use(name, weight):
            with lanes.Turn(lane, weight) as turn:
                await turn.take()
                served.append(name)

        with lanes.Turn(lane, 2) as holder:
            await holder.take()
            tasks = [asyncio.create_task(use(*each)) for each in zip("abcd", (3, 3, 1, 3), strict=True)]
            await asyncio.sleep(0)
            tasks[0].cancel()
        await asyncio.gather(*tasks[1:])
        assert served == ["b", "c", "d"]

        monkeypatch.setattr(lanes, "PATIENCE_SECONDS", 0)
        with lanes.Turn(lane, 3) as holder:
            await holder.take()
            with pytest.raises(lanes.Overloaded):
                await use("e", 1)
        await use("f", 3)

    asyncio.run(run())


def test_only_work_that_held_the_event_loop_is_followed_by_a_rest():
    pace = lanes.Pace()
    assert pace.timed(len, "ab") == 2 and not pace.resting_until
    for _ in range(2):
        pace.timed(sum, range(3_000_000))
    until = pace.resting_until
    asyncio.run(pace.rest())
    assert 0 < until <= time.monotonic() and not pace.resting_until


def test_a_body_that_stops_arriving_is_given_up(monkeypatch):
    monkeypatch.setattr(bodies, "ARRIVAL_SECONDS", 0)
    with pytest.raises(NotNow, match="to arrive"):
        asyncio.run(bodies.read_body(asyncio.Event().wait, bodies.MIB))
