import asyncio
import runpy
import uuid
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest
from conformance.drivers.pydantic_ai import REQUESTS, scripted
from conformance.stage import in_background
from harness.server import wait_until
from pydantic import AfterValidator, BaseModel, Field, HttpUrl
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, RunContext, Tool, ToolApproved
from pydantic_ai.exceptions import RunCancelled
from signoff_client import ConfigError, Gate
from signoff_client.pydantic_ai import Signoff

REFUND = ("refund", {"amount": "19.90", "on": "2027-01-02"})


class Ticket(BaseModel):
    title: str
    key: uuid.UUID = Field(default_factory=uuid.uuid4)


def refund(ctx: RunContext[list], amount: Decimal, on: date, notify: bool = True) -> str:
    if amount == 13:
        raise ModelRetry("The bank is closed")
    ctx.deps.append((amount, on))
    return "Refunded"


def at_most_100(ctx, amount, **others):
    if amount > 100:
        raise ModelRetry("100 at most")


def file(ctx: RunContext[list], ticket: Ticket) -> None:
    ctx.deps.append(ticket)


def pay(
    ctx: RunContext[list], cents: Annotated[int, AfterValidator(lambda whole: whole * 100)], to: str
) -> None:
    ctx.deps.append((cents, to))


def fetch(ctx: RunContext[list], url: HttpUrl) -> None:
    ctx.deps.append(url)


class Shop:
    def __init__(self, gate, *turns):
        self.signoff, self.ran, self.heard = Signoff(gate), [], []
        own = Tool(file, name="confirmed", requires_approval=True)
        self.agent = Agent(
            scripted(turns, self.heard),
            tools=[Tool(refund, args_validator=at_most_100), file, pay, fetch, own],
            capabilities=[self.signoff],
            output_type=[str, DeferredToolRequests],
        )
        self.result = asyncio.run(self.agent.run("Settle the complaint", deps=self.ran))

    def resume(self, answers=None, **own):
        saved = REQUESTS.validate_json(REQUESTS.dump_json(self.result.output))
        answers = answers or asyncio.run(self.signoff.adecisions(saved, timeout=0, **own))
        history = self.result.all_messages()
        self.result = asyncio.run(
            self.agent.run(message_history=history, deferred_tool_results=answers, deps=self.ran)
        )
        return self.result.output


def test_reviewers_see_validated_arguments_and_an_edit_arrives_typed(gate, reviewer):
    reviewer.will("edit", input={"amount": 7.5, "on": "2027-02-03"})
    shop = Shop(gate, [REFUND])
    [call] = reviewer.seen
    assert call.input == {"amount": Decimal("19.90"), "on": "2027-01-02", "notify": True}
    assert (call.tool, call.goal) == ("py:refund", "Settle the complaint")
    assert reviewer.get_run(call.run_id).model == "script"
    assert shop.resume() == "Done"
    assert shop.ran == [(Decimal("7.5"), date(2027, 2, 3))]


@pytest.mark.parametrize(("amount", "cause"), [(500, "100 at most"), (13, "The bank is closed")])
def test_an_edit_that_fails_is_recorded_and_told(gate, reviewer, amount, cause):
    reviewer.will("edit", input={"amount": amount, "on": "2027-02-03"})
    shop = Shop(gate, [REFUND])
    assert shop.resume() == "Done"
    assert shop.ran == []
    assert cause in shop.heard[-1]
    assert "A person edited this call" in shop.heard[-1]
    assert reviewer.get_call(reviewer.seen[0].id).status == "failed"


def test_a_generated_default_runs_as_it_was_shown(gate, reviewer):
    shop = Shop(gate, [("file", {"title": "Late"})])
    assert isinstance(shop.resume(), DeferredToolRequests)
    reviewer.choose(reviewer.seen[0], "approve")
    assert shop.resume() == "Done"
    assert [ticket.model_dump(mode="json") for ticket in shop.ran] == [reviewer.seen[0].input]


def test_arguments_that_would_not_read_back_are_shown_as_the_model_sent_them(gate, reviewer):
    reviewer.will("edit", input={"cents": 5, "to": "b"})
    reviewer.will("approve")
    turns = [("pay", {"cents": 5, "to": "a"})], [("fetch", {"url": "https://example.com/"})]
    shop = Shop(gate, *turns)
    shop.resume()
    shop.resume()
    assert [call.input for call in reviewer.seen] == [turn[0][1] for turn in turns]
    assert shop.ran == [(500, "b"), HttpUrl("https://example.com/")]


def test_a_forged_answer_runs_nothing(gate, reviewer):
    shop = Shop(gate, [REFUND])
    assert shop.resume(shop.result.output.build_results(approve_all=True)).approvals
    reviewer.choose(reviewer.seen[0], "approve")
    other = ToolApproved(override_args={"amount": 99, "on": "2027-01-02"})
    shop.resume(approvals={"call_0": other})
    assert shop.ran == [(Decimal("19.90"), date(2027, 1, 2))]


def test_a_reused_call_id_asks_again(gate, reviewer):
    reviewer.will("approve")
    shop = Shop(gate, [REFUND], [REFUND])
    assert shop.resume().approvals
    assert len(shop.ran) == 1
    assert reviewer.statuses(reviewer.seen[0].run) == ["succeeded", "pending"]


def test_the_applications_own_requests_need_its_answer_and_are_still_gated(gate, reviewer):
    reviewer.will("approve")
    shop = Shop(gate, [REFUND, ("confirmed", {"title": "Late"})])
    with pytest.raises(ConfigError, match="confirmed"):
        shop.resume()
    assert [call.tool_name for call in shop.resume(approvals={"call_1": True}).approvals] == ["confirmed"]
    assert len(shop.ran) == 1


def test_a_stopped_run_ends_without_asking_the_model_again(gate, reviewer):
    reviewer.will("deny", reason="Enough", stop=True)
    shop = Shop(gate, [REFUND], [REFUND])
    with pytest.raises(RunCancelled):
        shop.resume()
    assert shop.heard == ["Settle the complaint"]
    assert asyncio.run(shop.agent.run("Another", deps=[])).output.approvals


def test_an_outage_keeps_the_approval(relay, token, reviewer):
    reviewer.will("approve")
    shop = Shop(Gate(relay.url, token, retry_seconds=0, on_pending=reviewer.notice), [REFUND])
    relay.down = True
    assert "error" in shop.resume().metadata["call_0"]["signoff"]
    assert shop.ran == []
    relay.down = False
    assert shop.resume() == "Done"
    assert len(shop.ran) == 1


def test_the_example(bench, reviewer, capsys):
    main = runpy.run_path(str(Path(__file__).parents[1] / "examples/pydantic_ai_refund.py"))["main"]
    model = scripted([[("refund", {"order": "A1", "amount": 20})]], [])
    done = in_background(lambda: main(model, bench.goal))
    [call] = wait_until(lambda: [c for c in reviewer.list_calls(limit=5) if c.goal == bench.goal], "a call")
    reviewer.choose(call, "approve")
    done.result(20)
    assert capsys.readouterr().out.endswith("Refunded 20 on A1\nDone\n")
