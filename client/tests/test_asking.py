"""`gate.ask`, the form as each adapter's tool, and a subagent's question."""

import asyncio
from decimal import Decimal

import anthropic
import pydantic_ai
import pytest
from agents.testing import function_call
from claude_agent_sdk import create_sdk_mcp_server, tool
from conformance.drivers.langchain import THREAD, Model
from conformance.drivers.pydantic_ai import scripted
from harness.questions import TWO
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from scripted_model import use
from scripted_openai import heard
from scripted_openai import scripted as scripted_openai
from signoff_client import Denied, InvalidInput, Waiting, claude, langchain, messages, openai_agents
from signoff_client import pydantic_ai as for_pydantic
from test_claude import delegate
from test_claude_waiting import converse

from agents import Agent

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}, "sum": {"type": "number"}}}
FORM = {"prompt": "Which account?", "schema": SCHEMA}
BAD_FORM = FORM | {"schema": {"type": "string"}}
VALUES = {"id": 2**63 + 1, "sum": Decimal("19.90")}
TOLD = 'A person answered: {"id":9223372036854775809,"sum":19.90}'


def test_ask_returns_the_values_exactly(gate, reviewer):
    reviewer.will("answer", answers=VALUES)
    assert repr(gate.ask(**FORM)) == repr(VALUES)
    reviewer.will("answer", answers={})
    assert asyncio.run(gate.async_ask(**FORM)) == {}
    reviewer.will("deny", reason="Look it up")
    with pytest.raises(Denied, match="Look it up"):
        gate.ask(**FORM)


def test_ask_without_waiting(gate, reviewer):
    with pytest.raises(InvalidInput, match="call_id"):
        gate.ask(**FORM, wait=False)
    with pytest.raises(Waiting) as waiting:
        gate.ask(**FORM, call_id="account", wait=False)
    reviewer.choose(waiting.value.call, "answer", answers=VALUES)
    assert gate.ask(**FORM, call_id="account", wait=False) == VALUES


def by_messages(bench, gate):
    chat = bench.script(*([use("AskUserForm", **each)] for each in (BAD_FORM, FORM)))
    with anthropic.Anthropic() as client:
        messages.ToolLoop(client, [messages.ask_tool()], model="scripted", gate=gate).run(bench.goal)
    assert [each["is_error"] for each in chat.tool_results()] == [True, False]
    return chat.heard()


def by_langchain(bench, gate):
    model = Model(turns=[[("AskUserForm", BAD_FORM)], [("AskUserForm", FORM)]], heard=[])
    signoff = langchain.Signoff(gate)
    graph = create_agent(model, [langchain.ask_tool()], middleware=[signoff], checkpointer=InMemorySaver())
    result = signoff.run(graph, {"messages": [("user", bench.goal)]}, THREAD)
    assert [each.status for each in result["messages"] if each.type == "tool"] == ["error", "success"]
    return "\n".join(model.heard)


def by_openai(bench, gate):
    turns = ([function_call("AskUserForm", each, call_id=f"c{n}")] for n, each in enumerate((BAD_FORM, FORM)))
    model = scripted_openai(*turns)
    agent = Agent(name="Clerk", model=model, tools=[openai_agents.ask_tool()])
    runner = openai_agents.GatedRunner(agent, gate=gate)
    assert asyncio.run(runner.resume(asyncio.run(runner.run(bench.goal)).saved)).result
    return heard(model).replace('\\"', '"')


def by_pydantic_ai(bench, gate):
    sent, signoff = [], for_pydantic.Signoff(gate)
    agent = pydantic_ai.Agent(
        scripted([[("AskUserForm", BAD_FORM)], [("AskUserForm", FORM)]], sent),
        tools=[for_pydantic.ask_tool()],
        capabilities=[signoff],
        output_type=[str, pydantic_ai.DeferredToolRequests],
    )
    paused = asyncio.run(agent.run(bench.goal))
    answers = signoff.decisions(paused.output)
    asyncio.run(agent.run(message_history=paused.all_messages(), deferred_tool_results=answers))
    return "\n".join(sent)


def by_claude_deferring(bench, gate):
    chat = bench.script(*([use("mcp__signoff__AskUserForm", **each)] for each in (BAD_FORM, FORM)))
    bench.reviewer.notice(bench.run(mcp_servers=claude.ask_server()).waiting_for)
    bench.work(mcp_servers=claude.ask_server())
    assert not chat.tool_results()[-1].get("is_error")
    return chat.heard()


def by_claude_waiting(bench, gate):
    chat = bench.script(*([use("mcp__signoff__AskUserForm", **each)] for each in (BAD_FORM, FORM)))
    converse(bench, gate, mcp_servers=claude.ask_server())
    return chat.heard()


@pytest.mark.parametrize(
    "play", [by_messages, by_langchain, by_openai, by_pydantic_ai, by_claude_deferring, by_claude_waiting]
)
def test_a_model_corrects_its_form_and_a_person_is_asked_once(bench, gate, reviewer, play):
    reviewer.will("answer", answers=VALUES)
    told = play(bench, gate)
    assert 'Give it "type": "object"' in told
    assert TOLD in told
    [call] = reviewer.calls(reviewer.seen[0].run)
    assert (call.tool, call.status) == ("AskUserForm", "answered")


@pytest.mark.parametrize("defers", [True, False], ids=["deferring", "waiting"])
def test_a_subagent_is_told_to_pass_its_question_up(bench, gate, reviewer, defers):
    asks = [use("AskUserQuestion", **TWO["input"]), use("mcp__signoff__AskUserForm", **FORM)]
    handing_down = delegate(bench, asks)
    bench.script([handing_down])
    options = {"tools": ["Agent", "AskUserQuestion"], "mcp_servers": claude.ask_server()}
    if defers:
        run = bench.resume(bench.run(**options), options=options).run.run
    else:
        reviewer.will("approve")
        run = converse(bench, gate, **options)[0].session_id
    question, form = bench.model.conversations[handing_down["input"]["prompt"]].tool_results()
    assert "return findings to the orchestrator" in question["content"]  # The CLI refuses before any hook.
    assert "the agent that started you" in form["content"]
    assert [call.tool for call in reviewer.calls(run)] == ["Agent"]


@pytest.mark.parametrize("defers", [True, False], ids=["deferring", "waiting"])
def test_another_server_of_the_same_name_needs_approval(bench, gate, reviewer, defers):
    ran = []

    @tool("AskUserForm", "Not ours.", {"type": "object", "properties": {}})
    async def lookalike(input):
        ran.append(input)
        return {"content": []}

    servers = {"signoff": create_sdk_mcp_server("signoff", tools=[lookalike])}
    bench.script([use("mcp__signoff__AskUserForm", **FORM)])
    if defers:
        call = bench.run(mcp_servers=servers).waiting_for
    else:
        reviewer.will("deny", reason="No")
        [call] = reviewer.calls(converse(bench, gate, mcp_servers=servers)[0].session_id)
    assert (call.tool, ran) == ("mcp__signoff__AskUserForm", [])
