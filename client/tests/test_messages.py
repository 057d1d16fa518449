import json
import signal
import stat
import subprocess
import sys
import time
import typing
from datetime import date
from decimal import Decimal
from pathlib import Path

import anthropic
import pytest
from conformance.stage import in_background
from harness.server import wait_until
from scripted_model import INPUT_TOKENS, MODEL, OUTPUT_TOKENS, Reply, say, use
from signoff_client import ConfigError
from signoff_client.messages import Blocks, CheckpointError, FileCheckpoint, MemoryCheckpoint, Tool, ToolLoop

EXAMPLE = Path(__file__).parents[1] / "examples" / "messages.py"
ENDINGS = set(typing.get_args(anthropic.types.StopReason)) - {"tool_use", "pause_turn"}


@pytest.fixture(scope="module")
def claude(model):
    with anthropic.Anthropic(base_url=model.url, api_key="dummy", max_retries=0) as client:
        yield client


@pytest.fixture
def ran():
    return []


@pytest.fixture
def loop(claude, gate, ran):
    def note(text: str):
        ran.append(text)
        return f"Noted {text}"

    return lambda *tools, **options: ToolLoop(claude, [note, *tools], model="asked", gate=gate, **options)


def test_results_keep_the_models_order_and_the_end_is_recorded(bench, loop, reviewer, ran):
    uses = [use("note", text=text) for text in "abc"]
    talk = bench.script([say("Three notes."), *uses])
    running = in_background(lambda: loop().run(bench.goal))
    wait_until(lambda: len(reviewer.seen) == 3, "three calls")
    for done, call in enumerate(reviewer.seen[::-1], 1):
        reviewer.choose(call, "approve")
        wait_until(lambda done=done: len(ran) == done, "the call to run")
    result = running.result(10)
    assert ran == ["c", "b", "a"]
    told = [(block["tool_use_id"], block["content"]) for block in talk.requests[1]["messages"][-1]["content"]]
    assert told == [(each["id"], f"Noted {each['input']['text']}") for each in uses]
    assert (call.tool, call.goal, call.reason) == ("py:note", bench.goal, "Three notes.")
    run = reviewer.get_run(call.run_id)
    assert (run.status, run.stop_reason, run.model, run.result) == ("finished", "end_turn", MODEL, "Done.")
    assert (run.input_tokens, run.output_tokens) == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
    assert (result.succeeded, result.text) == (True, "Done.")


@pytest.mark.parametrize("reason", [*sorted(ENDINGS), "newly_invented", None])
def test_an_ending_runs_no_call_and_only_a_clean_one_is_success(bench, loop, reviewer, reason):
    bench.script(Reply(say("So"), stop_reason=reason), Reply(use("note", text="cut"), stop_reason=reason))
    plain = loop().run(bench.goal)
    assert plain.succeeded == (reason in ("end_turn", "stop_sequence"))
    assert (plain.stop_reason, plain.text) == (reason or "error_malformed_reply", "So")
    with_call = loop().run(bench.goal, MemoryCheckpoint(), wait=False)
    assert with_call.stop_reason and not with_call.succeeded
    assert len(with_call.messages) == 1
    assert reviewer.calls(with_call.run) == []


def test_blocks_pass_through_a_pause_and_a_checkpoint_unchanged(bench, loop, reviewer):
    found = {"type": "search_result", "source": "kb:1", "title": "Terms", "content": [say("30 days")]}
    cited = {"type": "search_result_location", "cited_text": "30 days", "source": "kb:1", "title": None}
    paused = [
        {"type": "thinking", "thinking": "Hm\u2028é", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "b3BhcXVl"},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "terms"}},
    ]
    going_on = [
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
        {"type": "newly_invented", "share": 0.25},
        say("30 days") | {"citations": [cited], "newer_field": 1},
        use("search", query="terms"),
    ]
    talk = bench.script(Reply(*paused, stop_reason="pause_turn", container={"id": "box"}), going_on)
    web = {"type": "web_search_20250305", "name": "web_search"}
    search = Tool(lambda query: Blocks([found, found | {"title": "x" * 500}]), name="search")
    agent, saved = loop(search, server_tools=[web], max_output_bytes=500), MemoryCheckpoint()
    [call] = agent.run(bench.goal, saved, wait=False).waiting_for
    reviewer.choose(call, "edit", input={"query": "refund terms"})
    assert agent.resume(saved).succeeded
    last = talk.requests[-1]
    assert [message["content"] for message in last["messages"][1:3]] == [paused, going_on]
    assert (last["container"], last["tools"][-1]) == ("box", web)
    result, edit, shortening = last["messages"][3]["content"]
    assert result["content"] == [found]
    assert "query is now: refund terms" in edit["text"] and "1 of 2 blocks left out" in shortening["text"]


def test_bad_calls_are_errors_for_the_model_and_nobody_is_asked(bench, loop, reviewer):
    def book(day: date, idempotency_key: str):
        pass

    cents = {"type": "object", "properties": {"amount": {"type": "number", "multipleOf": 0.01}}}
    pay = Tool(lambda amount: amount, name="pay", schema=cents)
    mistakes = {
        "no tool 'Bash'": use("Bash", command="true"),
        "'text' is a required": use("note"),
        "$.text: 1 is not of type": use("note", text=1),
        "not a valid date": use("book", day="soon"),
        "'idempotency_key' was unexpected": use("book", day="2027-01-04", idempotency_key="mine"),
        "not a multiple": use("pay", amount=0.001),
        "unexpected keyword argument 'tip'": use("pay", amount=1, tip=1),
    }
    talk = bench.script([*mistakes.values(), use("pay", amount=0.07)])
    reviewer.will("approve")
    result = loop(book, pay).run(bench.goal)
    *errors, paid = talk.tool_results()
    for cause, error in zip(mistakes, errors, strict=True):
        assert error["is_error"] and cause in error["content"]
    assert (paid["content"], paid["is_error"]) == ("0.07", False)
    assert len(reviewer.calls(result.run)) == 1


def test_a_tool_gets_typed_arguments_and_a_key_even_if_the_model_repeats_an_id(bench, loop, reviewer, ran):
    def book(day: date, idempotency_key: str, price: Decimal = Decimal("9.5"), seats: int = None):  # noqa: RUF013
        ran.append((day, price, idempotency_key))
        if len(ran) == 2:
            raise LookupError("Sold out")
        return "é" * 100

    same = use("book", day="2027-01-04")
    talk = bench.script([same], [same])
    reviewer.will("approve")
    reviewer.will("approve")
    calls = reviewer.calls(loop(book, max_output_bytes=31).run(bench.goal).run)
    assert ran == [(date(2027, 1, 4), Decimal("9.5"), call.id) for call in calls]
    assert [call.status for call in calls] == ["succeeded", "failed"]
    assert calls[0].input == {"day": "2027-01-04", "price": Decimal("9.5")}
    assert "idempotency_key" not in json.dumps(talk.requests)
    assert [(each["content"], each["is_error"]) for each in talk.tool_results()] == [
        ("é" * 15 + "\n[Shortened to 31 of 200 bytes]", False),
        ("LookupError: Sold out", True),
    ]


def test_turns_are_bounded(bench, loop):
    talk = bench.script(*[Reply(say("Searching"), stop_reason="pause_turn")] * 5)
    assert loop(max_turns=3).run(bench.goal).stop_reason == "error_max_turns"
    assert len(talk.requests) == 3


def test_time_counts_tools_and_the_model_but_not_people(bench, loop, reviewer, ran, monkeypatch):
    skipped = []
    clock = type("Clock", (), {"monotonic": lambda: sum(skipped)})
    monkeypatch.setattr("signoff_client.messages.state.time", clock)
    slow = Tool(lambda: skipped.append(100), name="slow")
    bench.script([use("note", text="in time")], [use("note", text="late"), use("slow")])
    reviewer.will(lambda call: (skipped.append(1000), reviewer.choose(call, "approve")))
    reviewer.will(lambda call: None)
    reviewer.will("approve")
    result = loop(slow, max_seconds=60).run(bench.goal)
    assert (result.stop_reason, ran) == ("error_max_seconds", ["in time"])
    assert reviewer.statuses(result.run) == ["succeeded", "cancelled", "succeeded"]
    monkeypatch.undo()
    bench.script(lambda: time.sleep(1) or [say("Too late")])
    assert loop(max_seconds=0.05).run(bench.goal).stop_reason == "error_max_seconds"


def test_a_stopped_run_ends_the_loop(bench, loop, reviewer, ran):
    talk = bench.script([use("note", text="a"), use("note", text="b")])
    reviewer.will("deny", reason="Enough", stop=True)
    assert (loop().run(bench.goal).stop_reason, ran, len(talk.requests)) == ("stopped", [], 1)


def test_an_interrupted_run_without_a_checkpoint_leaves_nothing_to_approve(bench, loop, reviewer):
    bench.script([use("note", text="a"), use("note", text="b")])
    reviewer.will(lambda call: None)
    reviewer.will(lambda call: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        loop().run(bench.goal)
    assert reviewer.statuses(reviewer.seen[0].run) == ["cancelled", "cancelled"]


def test_evidence_is_worked_out_once_and_an_older_checkpoint_repeats_nothing(bench, loop, reviewer, ran):
    asked = []

    def evidence(call, messages):
        asked.append((call.input, len(messages)))
        return {"messages": len(messages)}

    second, other = [use("note", text="b")], [use("note", text="c")]
    bench.script([use("note", text="a")], second, [say("Done.")], second, [say("Done.")], other)
    agent, saved = loop(evidence=evidence), MemoryCheckpoint()
    [call] = agent.run(bench.goal, saved, wait=False).waiting_for
    older = saved.state
    reviewer.choose(call, "approve")
    reviewer.will("approve")
    assert agent.resume(saved).succeeded
    assert asked == [({"text": "a"}, 2), ({"text": "b"}, 4)]
    assert agent.resume(MemoryCheckpoint(older)).succeeded
    with pytest.raises(CheckpointError, match="newer copy"):
        agent.resume(MemoryCheckpoint(older))
    assert ran == ["a", "b"]
    assert reviewer.get_run(call.run_id).output_tokens == 3 * OUTPUT_TOKENS


def test_a_checkpoint_survives_an_outage_and_refuses_what_is_not_its_run(bench, loop, reviewer, monkeypatch):
    bench.script(500, [use("note", text="a")])
    file = FileCheckpoint(bench.folder / "runs" / "one.json")
    with pytest.raises(CheckpointError, match="no run"):
        loop().resume(file)
    with pytest.raises(anthropic.InternalServerError):
        loop().run(bench.goal, file)
    assert loop().resume(file, wait=False).waiting_for
    assert stat.S_IMODE(file.path.stat().st_mode) == 0o600
    with pytest.raises(CheckpointError, match="another prompt"):
        loop().run("Something else", file)
    monkeypatch.chdir(bench.elsewhere)
    with pytest.raises(CheckpointError, match="Resume it from there"):
        loop().resume(file)
    for damaged in (file.load()[:-9], "[1]", '{"name": "my settings"}'):
        file.path.write_text(damaged)
        with pytest.raises(CheckpointError, match="damaged"):
            loop().run(bench.goal, file)
        assert file.load() == damaged


def test_what_cannot_be_gated_is_refused(loop):
    async def later():
        pass

    custom = {"name": "pay", "input_schema": {"type": "object"}}
    for cause, attempt in {
        "server_tools": lambda: loop(custom),
        "Yours go in tools": lambda: loop(server_tools=[custom]),
        "async": lambda: loop(later),
        "Two tools": lambda: loop(Tool(lambda: None, name="note")),
        "not valid": lambda: Tool(lambda: None, name="pay", schema={"type": "thing"}),
        "needs a checkpoint": lambda: loop().run("Hello", wait=False),
    }.items():
        with pytest.raises(ConfigError, match=cause):
            attempt()


DOOMED = """
import sys, time, anthropic
from signoff_client.messages import FileCheckpoint, ToolLoop
goal, moment = sys.argv[1:]
noted = []

def stall(now):
    if noted and now == moment:
        print("stalled", flush=True)
        time.sleep(60)

def note(text: str):
    with open("log", "a") as log:
        print(text, file=log)
    noted.append(text)
    stall("inside the tool")
    return "Receipt 77"

class Slow(FileCheckpoint):
    def save(self, state):
        stall("before the save")
        super().save(state)

ToolLoop(anthropic.Anthropic(), [note], model="asked").resume(Slow("run.json"))
"""


@pytest.mark.parametrize(
    ("moment", "told"), [("inside the tool", "outcome is unknown"), ("before the save", "Receipt 77")]
)
def test_a_killed_process_repeats_no_effect(bench, loop, reviewer, ran, monkeypatch, moment, told):
    monkeypatch.chdir(bench.elsewhere)
    talk, file = (
        bench.script([use("note", text="once"), use("note", text="next")]),
        FileCheckpoint("run.json"),
    )
    first, second = loop().run(bench.goal, file, wait=False).waiting_for
    reviewer.choose(first, "approve")
    process = bench._spawn([sys.executable, "-c", DOOMED, bench.goal, moment], {})
    assert process.stdout.readline() == "stalled\n", process.stderr.read()
    with pytest.raises(CheckpointError, match="Another loop"):
        loop().resume(file)
    bench.kill(process)
    reviewer.choose(second, "approve")
    assert loop().resume(file).succeeded
    assert (Path("log").read_text(), ran) == ("once\n", ["next"])
    killed, _ = talk.tool_results()
    assert told in killed["content"]
    assert killed["is_error"] == (moment == "inside the tool")


def test_the_example(bench, reviewer):
    def example():
        command = [sys.executable, EXAMPLE, bench.goal]
        return subprocess.check_output(command, env=bench.env, cwd=bench.folder, text=True, timeout=60)

    bench.script([use("refund", order="A1", amount=19.9)])
    asked = example()
    [call] = [call for call in reviewer.list_calls(status="pending") if call.url in asked]
    reviewer.choose(call, "approve")
    assert example() == f"Refunding 19.9 on A1, with the key {call.id}\nDone.\n"
