"""Transcripts on the server: the store by itself, and runs that move between machines."""

import asyncio
import os
import shutil
import sys
import uuid
from pathlib import Path

import pytest
from claude_agent_sdk import InMemorySessionStore
from claude_agent_sdk.testing import run_session_store_conformance
from scripted_model import bash
from signoff_client import ConfigError, Gate, Unreachable, claude
from signoff_client.records import ToolCall

EXAMPLE = Path(__file__).parents[1] / "examples" / "claude_deferring.py"


@pytest.fixture
def key():
    return {"project_key": "project", "session_id": str(uuid.uuid4())}


def test_the_store_passes_the_sdks_conformance_check(gate):
    written = []

    class Noting(claude.ServerSessionStore):
        async def append(self, key, entries):
            written.append(key)
            await super().append(key, entries)

    async def emptied():
        store = Noting(gate)
        while written:
            await store.delete(written.pop())
        return store

    asyncio.run(run_session_store_conformance(emptied))


def test_entries_of_any_size_and_content_come_back_exactly(gate, key):
    odd = {"type": "x", "text": "\0 \ud83d 日本\n", "numbers": [2**64, 0.1, 1e300]}
    entries = [odd, odd, {"type": "x", "uuid": "big", "text": '"\\' * 1_200_000}]
    entries += [{"type": "x", "uuid": str(n)} for n in range(2100)]
    store = claude.ServerSessionStore(gate)
    asyncio.run(store.append(key, entries))
    asyncio.run(store.append(key, entries[-3:]))
    assert asyncio.run(store.load(key)) == entries


def test_failed_appends_leave_no_gap_no_repeat_and_no_half_entry(relay, token, key):
    store = claude.ServerSessionStore(Gate(relay.url, token, retry_seconds=0))
    first, long, last = [{"type": "first"}], [{"type": "x" * 2_000_000}], [{"type": "last"}]
    relay.lose_reply("/append")
    asyncio.run(store.append(key, first))
    relay.lose_reply("/append", then=lambda: setattr(relay, "down", True))
    for _ in range(2):
        with pytest.raises(Unreachable):
            asyncio.run(store.append(key, long))
    relay.down = False
    assert asyncio.run(store.load(key)) == first
    asyncio.run(store.append(key, last))
    assert asyncio.run(store.load(key)) == first + long + last


def start(bench, gate=None, **options):
    return asyncio.run(
        claude.run(bench.goal, bench.options(cwd=bench.folder, **options), gate=gate, store_sessions=True)
    )


def work(bench):
    results = []
    asyncio.run(claude.work(bench.options(), once=True, store_sessions=True, on_result=results.append))
    return results


def test_another_machine_resumes_in_the_folder_that_was_shown(bench, reviewer, relay):
    bench.script([bash("pwd >> log")], [bash("echo two >> log")])
    for _ in range(4):  # The first writes fail, and are made up for.
        relay.fake_reply("/append", 503)
    parked = start(bench, Gate(relay.url))
    assert not relay.faults
    reviewer.choose(parked.waiting_for, "approve")
    assert bench.work() == []  # It has not opted in.
    shutil.rmtree(bench.home)
    os.environ["HOME"] = str(bench.elsewhere)

    moved = bench.folder.rename(bench.elsewhere / "moved")
    bench.folder.symlink_to(moved)
    assert work(bench) == []
    bench.folder.unlink()
    moved.rename(bench.folder)

    [second] = work(bench)
    assert bench.lines() == [parked.waiting_for.cwd] == [str(bench.folder)]
    reviewer.choose(second.waiting_for, "redirect", instruction="Write a summary instead")
    [end] = work(bench)
    assert (end.run.stop_reason, len(bench.lines())) == ("end_turn", 1)
    assert "Write a summary instead" in bench.conversation.heard()


@pytest.mark.parametrize("trouble", ["refused", "dropped by the SDK"])
def test_a_run_that_is_not_stored_whole_is_not_parked(bench, reviewer, relay, trouble):
    bench.script([bash("echo one >> log")])
    for _ in range(100 if trouble == "refused" else 0):
        relay.fake_reply("/append", 413, b'{"code": "too_large", "detail": "Too long"}')
    end = start(bench, Gate(relay.url), env={} if trouble == "refused" else {"HOME": str(bench.elsewhere)})
    assert (end.run.status, reviewer.calls(end.run.run)) == ("finished", [])
    assert ("Too long" if trouble == "refused" else "CLAUDE_CONFIG_DIR") in end.error


def test_a_run_whose_transcript_is_gone_is_ended(bench, gate, reviewer, key):
    state = {"cwd": str(bench.folder), "stored": True}
    run = gate.client.start_run(key["session_id"], lease="l", profile=bench.goal, state=state)
    call = gate.client.submit(ToolCall(run.run, "1", "Bash", {"command": "echo one >> log"}))
    gate.client.park_run(run.id, "l", call=call.id)
    reviewer.choose(call, "approve")
    asyncio.run(claude.work(once=True, profile=bench.goal, store_sessions=True))
    assert "transcript was erased" in reviewer.get_run(run.id).result
    assert reviewer.statuses(run.run) == ["cancelled"]


def test_two_stores_are_refused(bench):
    with pytest.raises(ConfigError, match="session_store"):
        start(bench, session_store=InMemorySessionStore())


def test_the_example(bench, reviewer):
    def example(*arguments, **env):
        return bench._spawn([sys.executable, EXAMPLE, *arguments], env).communicate(timeout=120)[0]

    bench.script([bash("echo one >> log")])
    url = example(bench.goal).split()[-1]
    reviewer.choose(reviewer.get_call(url.rpartition("/")[2]), "approve")
    assert example(HOME=str(bench.folder)) == "Done.\n"
    assert (bench.elsewhere / "log").read_text() == "one\n"


def test_the_command_stores_sessions_when_told_to(bench, gate, reviewer):
    bench.script([bash("echo one >> log")])
    run = bench.command("run", bench.goal, "--cwd", bench.folder, "--store-sessions").split()[1]
    reviewer.choose(reviewer.awaited(run), "approve")
    bench.command("work", "--once", "--store-sessions", HOME=str(bench.elsewhere))
    assert bench.lines() == ["one"]
