"""The traps of the OpenAI Agents SDK. The decisions themselves are in the conformance suite."""

import asyncio
import json
import runpy
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import pytest
from agents.mcp import MCPServerStdio
from agents.testing import function_call
from pydantic import BaseModel
from scripted_openai import heard, scripted
from signoff_client import ConfigError, Gate, InvalidInput
from signoff_client.openai_agents import GatedRunner, Interrupted
from signoff_client.openai_agents.tools import Leg, current_leg

from agents import (
    Agent,
    Handoff,
    RunContextWrapper,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    WebSearchTool,
    function_tool,
    handoff,
    tool_input_guardrail,
)

run = asyncio.run


def note(text, id="call_1"):
    return function_call("append", {"note": text}, call_id=id)


@pytest.fixture
def log():
    return []


@pytest.fixture
def clerk(log):
    def append(note: str) -> str:
        if note == "broken":
            raise OSError("The disk is full")
        log.append(note)
        return "Noted"

    def clerk(*turns, tool=append, **options):
        return Agent(name="Clerk", model=scripted(*turns), tools=[function_tool(tool, **options)])

    return clerk


def test_the_reviewer_gets_the_goal_and_a_failure_is_recorded_as_one(clerk, gate, reviewer):
    reviewer.will("approve")
    runner = GatedRunner(clerk([note("broken")]), gate=gate)
    paused = run(runner.run([{"role": "user", "content": [{"type": "input_text", "text": "Take notes"}]}]))
    assert run(runner.resume(paused.saved)).result.final_output == "Done"
    [call] = reviewer.calls(paused.run)
    assert (call.tool, call.goal, call.status) == ("py:append", "Take notes", "failed")
    assert reviewer.get_run(call.run_id).api == "openai-agents"


@dataclass
class Desk:
    password: str


@pytest.mark.parametrize("saves", [False, True])
def test_a_context_survives_a_restore_and_is_saved_only_on_request(clerk, gate, reviewer, log, saves):
    def append(context: RunContextWrapper[Desk], note: str) -> None:
        log.append((context.context, note))

    def runner():
        both = {"context_serializer": asdict, "context_deserializer": lambda fields: Desk(**fields)}
        return GatedRunner(clerk([note("a")], tool=append), gate=gate, **(both if saves else {}))

    reviewer.will("approve")
    paused = run(runner().run("Go", context=Desk("hunter2")))
    assert paused.waiting[0].input == {"note": "a"}
    assert ("hunter2" in paused.saved) == saves
    if not saves:
        with pytest.raises(ConfigError, match="context="):
            run(runner().resume(paused.saved))
    assert run(runner().resume(paused.saved, context=None if saves else Desk("hunter2"))).result
    assert log == [(Desk("hunter2"), "a")]


@pytest.mark.parametrize("way", ["agent", "handoff", "chosen late", "tool"])
def test_the_tools_of_other_agents_are_gated(clerk, gate, reviewer, log, way):
    def runner():
        inner = clerk([note("a", "call_2")])

        async def choose(context, arguments):
            return inner

        name = "transfer_to_clerk"
        ways = {
            "agent": {"handoffs": [inner]},
            "handoff": {"handoffs": [handoff(inner)]},
            "chosen late": {"handoffs": [Handoff(name, "Notes", {}, choose, "Clerk")]},
            "tool": {"tools": [inner.as_tool(name, "Notes")]},
        }
        model = scripted([function_call(name, {"input": "Note it"}, call_id="call_1")])
        return GatedRunner(Agent(name="Front desk", model=model, **ways[way]), gate=gate)

    reviewer.will("edit", input={"note": "b"})
    paused = run(runner().run("Go", context=Desk("x")))
    assert ([call.tool for call in paused.waiting], log) == (["py:append"], [])
    if way != "chosen late":  # The SDK can't restore an agent that it can't find from the first.
        for _ in range(2):
            assert run(runner().resume(paused.saved, context=Desk("x"))).result.final_output == "Done"
        assert log == ["b"]


def test_a_nested_agent_that_repeats_a_call_and_its_id_asks_again(clerk, gate, reviewer, log):
    def runner():
        turns = [[function_call("ask", {"input": "Note it"}, call_id=f"call_{n}")] for n in (1, 2)]
        tools = [clerk([note("a")]).as_tool("ask", "Notes")]
        return GatedRunner(Agent(name="Front desk", model=scripted(*turns), tools=tools), gate=gate)

    reviewer.will("approve")
    reviewer.will("approve")
    second = run(runner().resume(run(runner().run("Go")).saved))
    assert (log, len(second.waiting)) == (["a"], 1)
    assert run(runner().resume(second.saved)).result
    assert log == ["a", "a"]


MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("shop")
@server.tool()
def divide(by: int) -> str:
    return f"Makes {12 // by}"
server.run()
"""


def test_a_local_mcp_servers_tools_are_gated(gate, reviewer):
    model = scripted([function_call("divide", {"by": n}, call_id=f"call_{n}") for n in (1, 0)])

    async def pause_and_resume():
        command = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
        async with MCPServerStdio(command, name="shop", client_session_timeout_seconds=120) as server:
            first, second = (Agent(name="Clerk", model=model, mcp_servers=[server]) for _ in range(2))
            paused = await GatedRunner(first, gate=gate).run("Go")
            return await GatedRunner(second, gate=gate).resume(paused.saved)

    reviewer.will("edit", input={"by": 4})
    reviewer.will("approve")
    calls = reviewer.calls(run(pause_and_resume()).run)
    assert [call.status for call in calls] == ["succeeded", "failed"]
    assert calls[0].tool == "mcp__shop__divide"
    assert "Makes 3" in heard(model)
    assert "A person edited this call" in heard(model)


def test_an_mcp_tool_is_ungated_only_by_its_full_name(gate, reviewer):
    async def tools_asked_about(server, ungated):
        model = scripted([function_call("divide", {"by": 1}, call_id="call_1")])
        agent = Agent(name="Clerk", model=model, mcp_servers=[server])
        outcome = await GatedRunner(agent, gate=gate, ungated=[ungated]).run("Go")
        return [call.tool for call in reviewer.calls(outcome.run)]

    async def main():
        command = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
        async with MCPServerStdio(command, name="shop", client_session_timeout_seconds=120) as server:
            return [await tools_asked_about(server, name) for name in ("divide", "mcp__shop__divide")]

    assert run(main()) == [["mcp__shop__divide"], []]


def test_a_tool_that_cannot_be_gated_is_refused_unless_named(clerk, gate, log):
    inner = clerk([note("a")])
    inner.tools.append(WebSearchTool())
    with pytest.raises(ConfigError, match=r"ungated=\['web_search'\]"):
        GatedRunner(Agent(name="Front desk", handoffs=[inner]), gate=gate)
    assert run(GatedRunner(inner, gate=gate, ungated=["web_search", "append"]).run("Go")).result
    assert log == ["a"]
    with pytest.raises(ConfigError, match="GatedRunner"):
        run(Runner.run(inner, "Go"))


def test_an_approval_written_into_the_saved_state_runs_nothing(clerk, gate, reviewer, log):
    runner = GatedRunner(clerk([note("a"), note("b", "call_2")]), gate=gate)
    reviewer.will("deny", reason="No")
    saved = json.loads(run(runner.run("Go")).saved)

    async def approve_all():
        current_leg.set(Leg(gate, ()))
        state = await RunState.from_json(runner.agent, saved["state"])
        for item in state.get_interruptions():
            state.approve(item, always_approve=True)
        return state.to_json()

    run(runner.resume(json.dumps(saved | {"state": run(approve_all())})))
    assert log == []
    with pytest.raises(InvalidInput, match="saved"):
        run(runner.resume(json.dumps(saved)[:-9]))


def test_an_outage_loses_no_approval(clerk, relay, token, reviewer, log):
    runner = GatedRunner(clerk([note("a")]), gate=Gate(relay.url, token, retry_seconds=0))
    relay.down = True
    with pytest.raises(Interrupted) as outage:
        run(runner.run("Go"))
    relay.down = False
    paused = run(runner.resume(outage.value.saved))
    reviewer.choose(paused.waiting[0], "approve")
    relay.down = True
    with pytest.raises(Interrupted):
        run(runner.resume(paused.saved))
    relay.down = False
    assert run(runner.resume(paused.saved)).result
    assert log == ["a"]


def test_an_allowed_call_costs_one_request_before_it_runs(clerk, server, relay):
    policy = "rules:\n  - {name: Notes, when: 'tool == \"py:append\"', then: allow}"
    [token] = server.workspace("openai", policy=policy)

    def append(note: str) -> str:
        return f"{len(relay.requests)} so far"

    agent = clerk([note("a")], tool=append)
    assert run(GatedRunner(agent, gate=Gate(relay.url, token)).run("Go")).result
    assert heard(agent.model) == "1 so far"


def test_a_stopped_run_ends_without_another_turn(clerk, gate, reviewer, log):
    runner = GatedRunner(clerk([note("a")], [note("b", "call_2")]), gate=gate)
    reviewer.will("deny", reason="Wrong customer", stop=True)
    outcome = run(runner.resume(run(runner.run("Go")).saved))
    assert "Wrong customer" in outcome.stopped
    assert (outcome.saved, log, len(runner.agent.model.calls)) == (None, [], 1)


def test_a_tools_guardrail_judges_the_edit(clerk, gate, reviewer, log):
    @tool_input_guardrail
    def polite(data):
        verdict = ToolGuardrailFunctionOutput
        return verdict.reject_content("Rude") if "rude" in data.context.tool_arguments else verdict.allow()

    runner = GatedRunner(clerk([note("a")], tool_input_guardrails=[polite]), gate=gate)
    reviewer.will("edit", input={"note": "rude"})
    outcome = run(runner.resume(run(runner.run("Go")).saved))
    assert (log, reviewer.statuses(outcome.run)) == ([], ["failed"])


class Receipt(BaseModel):
    note: str


def test_an_edit_is_told_beside_a_typed_result(clerk, gate, reviewer):
    def append(note: str) -> Receipt:
        return Receipt(note=f"kept {note}")

    runner = GatedRunner(clerk([note("a")], tool=append, output_type=Receipt), gate=gate)
    reviewer.will("edit", input={"note": "b"})
    run(runner.resume(run(runner.run("Go")).saved))
    assert "kept b" in heard(runner.agent.model)
    assert "A person edited this call" in heard(runner.agent.model)


@pytest.mark.parametrize("arguments", ['{"note": ', "[]", '{"note": NaN}'])
def test_malformed_arguments_go_back_to_the_model(clerk, gate, reviewer, log, arguments):
    agent = clerk([function_call("append", arguments, call_id="call_1")])
    outcome = run(GatedRunner(agent, gate=gate).run("Go"))
    assert (outcome.result.final_output, log, reviewer.seen) == ("Done", [], [])
    assert "JSON" in heard(agent.model)


def test_the_example(bench, reviewer, monkeypatch, capsys):
    def start():
        example = runpy.run_path(Path(__file__).parents[1] / "examples/openai_agents_refund.py")
        example["agent"].model = scripted([function_call("refund", {"order": "A1", "cents": 5}, call_id="c")])
        run(example["main"]())
        return capsys.readouterr().out

    monkeypatch.chdir(bench.folder)
    monkeypatch.setattr(sys, "argv", ["example", "Refund A1"])
    reviewer.choose(reviewer.get_call(start().strip("/\n").rpartition("/")[2]), "approve")
    assert start() == "Refunding 5 cents of A1\nDone\n"
