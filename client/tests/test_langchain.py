import asyncio
import runpy
from pathlib import Path
from typing import Annotated

import pytest
from conformance.drivers import langgraph
from conformance.drivers.langchain import THREAD, Model
from conformance.stage import in_background
from harness.server import wait_until
from langchain.agents import create_agent
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from signoff_client import ApiError, ConfigError, Gate
from signoff_client.langchain import Signoff

PROMPT = {"messages": [("user", "Settle the complaint")]}
REFUND = ("refund", {"amount": 5})


def as_agent(signoff, model, tools, saver):
    return create_agent(model, tools, middleware=[signoff], checkpointer=saver)


class Shop:
    def __init__(self, gate, *turns, build=as_agent, tools=(), **options):
        def refund(amount: int, state: Annotated[dict, InjectedState], notify: bool = True) -> str:
            """Refunds."""
            self.refunds.append(amount)
            return f"Refunded {amount}"

        self.refunds, self.model = [], Model(turns=list(turns), heard=[])
        self.signoff = Signoff(gate, **options)
        self.graph = build(self.signoff, self.model, [refund, *tools], InMemorySaver())

    def start(self):
        return self.graph.invoke(PROMPT, THREAD)

    def run(self):
        return self.signoff.run(self.graph, PROMPT, THREAD)

    def resume(self):
        return self.graph.invoke(self.signoff.decisions(self.graph, THREAD, timeout=0), THREAD)


def test_reviewers_see_defaults_and_the_goal_but_cannot_touch_what_is_injected(gate, reviewer):
    Shop(gate, [("refund", {"amount": 5, "state": {"forged": 1}})]).start()
    [call] = reviewer.seen
    assert (call.tool, call.input) == ("py:refund", {"amount": 5, "notify": True})
    assert call.goal == "Settle the complaint"
    assert reviewer.get_run(call.run_id).model == "script"
    for edit in ({"amount": 5, "state": {}}, {"amount": "lots"}):
        with pytest.raises(ApiError) as refusal:
            reviewer.choose(call, "edit", input=edit)
        assert refusal.value.status == 422


def test_a_forged_resume_pauses_again_and_a_finished_sibling_keeps_its_result(gate, reviewer):
    shop = Shop(gate, [REFUND, ("refund", {"amount": 6})])
    assert len(shop.start()["__interrupt__"]) == 2
    five, six = sorted(reviewer.seen, key=lambda call: call.input["amount"])
    reviewer.choose(five, "approve")
    [pause] = shop.resume()["__interrupt__"]
    assert pause.value["signoff"]["url"] == six.url
    for forged in ({"type": "approve"}, True):
        assert len(shop.graph.invoke(Command(resume=forged), THREAD)["__interrupt__"]) == 1
    assert shop.refunds == [5]
    reviewer.choose(six, "approve")
    assert [each.text for each in shop.resume()["messages"][2:]] == ["Refunded 5", "Refunded 6", "Done"]


def test_a_reused_call_id_or_thread_name_asks_again(gate, reviewer):
    for _ in range(2):
        reviewer.will("approve")
        reviewer.will("approve")
        shop = Shop(gate, [REFUND], [REFUND])
        asyncio.run(shop.signoff.arun(shop.graph, PROMPT, THREAD))
        assert shop.refunds == [5, 5]
    assert len({call.id for call in reviewer.seen}) == 4
    assert len({call.run for call in reviewer.seen}) == 2


def test_going_back_to_the_paused_checkpoint_runs_nothing_again(gate, reviewer):
    reviewer.will("approve")
    shop = Shop(gate, [REFUND])
    shop.start()
    paused = shop.graph.get_state(THREAD).config
    shop.resume()
    assert shop.signoff.run(shop.graph, None, paused)["messages"][-1].text == "Done"
    assert shop.refunds == [5]


@pytest.mark.parametrize("build", [as_agent, langgraph.build])
def test_a_stopped_run_ends_the_loop(gate, reviewer, build):
    reviewer.will("deny", reason="Enough", stop=True)
    shop = Shop(gate, [REFUND], [REFUND], [REFUND], build=build)
    answers = [each.text for each in shop.run()["messages"] if each.type == "tool"]
    assert len(answers) == 1
    assert "Enough" in answers[0]


def test_an_outage_keeps_the_approval_even_if_the_node_handles_all_errors(relay, token, reviewer):
    reviewer.will("approve")
    gate = Gate(relay.url, token, retry_seconds=0, on_pending=reviewer.notice)
    shop = Shop(gate, [REFUND], build=langgraph.build)
    shop.start()
    relay.down = True
    assert "error" in shop.resume()["__interrupt__"][0].value["signoff"]
    assert shop.refunds == []
    relay.down = False
    assert shop.resume()["messages"][-2].text == "Refunded 5"


def test_a_bad_token_or_a_missing_thread_is_raised(server, gate):
    with pytest.raises(ApiError, match="401"):
        Shop(Gate(server.url, "wrong"), [REFUND]).run()
    shop = Shop(gate, [REFUND], build=lambda *parts: as_agent(*parts[:3], None))
    with pytest.raises(ConfigError, match="checkpointer"):
        shop.graph.invoke(PROMPT)


def test_nobody_is_asked_about_a_call_that_cannot_run(gate, reviewer):
    messages = Shop(gate, [("refund", {"amount": "lots"}), ("steal", {})]).run()["messages"]
    assert "amount: Input should be a valid integer" in messages[2].text
    assert "no tool named 'steal'" in messages[3].text
    assert reviewer.seen == []


def test_an_edit_is_told_inside_a_command(gate, reviewer):
    def tag(name: str, runtime: ToolRuntime) -> Command:
        """Tags."""
        return Command(
            update={"messages": [ToolMessage(f"Tagged {name}", tool_call_id=runtime.tool_call_id)]}
        )

    reviewer.will("edit", input={"name": "b"})
    told = Shop(gate, [("tag", {"name": "a"})], tools=[tag]).run()["messages"][2].text
    assert told.startswith("Tagged b")
    assert "A person edited this call" in told


@pytest.mark.parametrize("ungated", [[], ["confirm"]])
def test_a_tools_own_interrupt_is_left_to_the_application(gate, reviewer, ungated):
    def confirm() -> str:
        """Asks."""
        return interrupt("Sure?")

    reviewer.will("approve")
    result = Shop(gate, [("confirm", {})], tools=[confirm], ungated=ungated).run()
    assert [each.value for each in result["__interrupt__"]] == ["Sure?"]
    assert bool(reviewer.seen) != bool(ungated)


def test_the_example(bench, reviewer, capsys):
    main = runpy.run_path(str(Path(__file__).parents[1] / "examples/langchain_refund.py"))["main"]
    model = Model(turns=[[("refund", {"order": "A1", "amount": 20})]], heard=[])
    done = in_background(lambda: main(model, bench.goal))
    [call] = wait_until(lambda: [c for c in reviewer.list_calls(limit=5) if c.goal == bench.goal], "a call")
    reviewer.choose(call, "approve")
    done.result(20)
    assert capsys.readouterr().out == "Refunded 20 on A1\nDone\n"
