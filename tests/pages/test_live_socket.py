import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import pytest
from django.conf import settings
from harness.team import sql


@pytest.fixture
def listen(server, team, reviewer, session_of):
    def connect(
        then, *, origin=server.url, session=None, subject=None, first=None, query=f"workspace={team.id}"
    ):
        cookie = f"{settings.SESSION_COOKIE_NAME}={session_of(reviewer) if session is None else session}"

        async def converse():
            async with (
                aiohttp.ClientSession() as http,
                http.ws_connect(
                    f"{server.url}/live?{query}", origin=origin, headers={"Cookie": cookie}
                ) as socket,
            ):
                while (message := await socket.receive_json(timeout=10)) == {"changed": []}:
                    pass  # greeted before its turn
                assert message == {"changed": ["inbox"]}
                await socket.send_json(subject)
                if first:
                    await first(socket)
                await asyncio.to_thread(then)
                return await socket.receive(timeout=10)

        with ThreadPoolExecutor() as thread:  # Playwright may hold this thread's event loop
            return thread.submit(asyncio.run, converse()).result()

    return connect


def test_it_says_that_the_inbox_changed_and_nothing_more(listen, agent):
    assert listen(agent.submit).json() == {"changed": ["inbox"]}


def test_it_refuses_strangers_other_sites_and_other_workspaces(listen, server, team, new_team):
    elsewhere = new_team()
    for options in (
        {"session": "unknown-session"},
        {"origin": None},
        {"origin": f"http://127.0.0.1:{server.port + 1}"},
        {"origin": "https://other.example"},
        {"query": f"workspace={elsewhere.id}"},
        {"query": "workspace=x"},
    ):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            listen(None, **options)


def test_it_closes_when_the_person_is_deactivated(listen, reviewer):
    message = listen(
        lambda: sql("UPDATE accounts_user SET is_active = false WHERE email = %s", reviewer.name)
    )
    assert message.type == aiohttp.WSMsgType.CLOSE


def test_another_workspaces_call_can_be_neither_watched_nor_visited(listen, new_team, agent):
    stranger = new_team().agent()
    call = stranger.submit(run="r")

    def change_theirs_then_ours():
        time.sleep(0.3)
        assert sql("SELECT name FROM approvals_viewing WHERE call_id = %s", call["id"]) == []
        stranger.submit(run="r", call_id="2")
        agent.submit()

    message = listen(change_theirs_then_ours, subject={"run": call["run_id"], "call": call["id"]})
    assert message.json() == {"changed": ["inbox"]}


def test_a_page_without_a_list_hears_only_of_its_call(listen, agent, reviewer):
    call = agent.submit()
    subject = {"run": call["run_id"], "call": call["id"], "has_list": False}

    async def another_call_arrives(socket):
        assert await socket.receive_json(timeout=10) == {"changed": ["run"]}
        assert "viewers" in await socket.receive_json(timeout=10)
        await asyncio.to_thread(agent.submit)
        await asyncio.sleep(0.2)

    message = listen(lambda: reviewer.approve(call), subject=subject, first=another_call_arrives)
    assert message.json() == {"changed": ["run"]}
