"""Citing, grading and sampling before a person looks, alone and in the tool loop."""

import json
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import anthropic
import pytest
from harness import browser
from harness.server import wait_until
from people import Reviewer
from review_page import ReviewPage
from scripted_model import OUTPUT_TOKENS, Reply, cite, say, use
from signoff_client import ConfigError
from signoff_client.evidence import Grader, Rubric, best_of, search_results
from signoff_client.evidence.grading import OPENING
from signoff_client.messages import CheckpointError, MemoryCheckpoint, Tool, ToolLoop

CLIENT = Path(__file__).parents[1]
PERSON = "checker@example.com"
RUBRIC = Rubric(" - The order exists.\r\n\r\n2. The amount is right.")
FACT = "Broken goods are refunded."
POLICY = """
rules:
  - {name: Searches pass, when: 'tool == "py:search"', then: allow}
  - name: Cite first
    when: tool == "py:credit" && evidence.supported == 0
    then: deny
    reason: Cite the policy.
"""


@pytest.fixture(scope="module")
def workspace(server, tmp_path_factory):
    name, file = uuid.uuid4().hex, tmp_path_factory.mktemp("policy") / "policy.yaml"
    file.write_text(POLICY)
    server.cli("workspace", "add", name)
    server.cli("policy", "apply", str(file), "--workspace", name)
    server.add_user(PERSON, "reviewer", workspace=name)
    return server.agent_token("support", name), server.user_token(PERSON, name)


@pytest.fixture
def token(workspace):
    return workspace[0]


@pytest.fixture
def reviewer(server, workspace):
    with Reviewer(server.url, workspace[1]) as reviewer:
        yield reviewer


@pytest.fixture(scope="module")
def claude(model):
    with anthropic.Anthropic(base_url=model.url, api_key="dummy", max_retries=0) as client:
        yield client


@pytest.fixture
def sent(gate, monkeypatch):
    """By call id, the evidence that went to the server."""
    seen, call = {}, gate.call

    def noting(*arguments, **options):
        assert seen.setdefault(options["call_id"], options["evidence"]) == options["evidence"]
        return call(*arguments, **options)

    monkeypatch.setattr(gate, "call", noting)
    return seen


def search(query: str):
    return search_results([{"source": "kb://1", "title": "Policy", "content": FACT}] * (query in FACT))


def refund(amount: float, currency: str = "EUR"):
    return "Refunded."


@pytest.fixture
def loop(claude, gate):
    def make(rubric=None, best_of=1, **options):
        tools = [search, Tool(refund, rubric=rubric, best_of=best_of), Tool(refund, name="credit")]
        return ToolLoop(claude, tools, model="asked", gate=gate, **options)

    return make


def verdicts(*met):
    listed = [{"number": n, "met": each, "explanation": f"Why {n}."} for n, each in enumerate(met, 1)]
    return [say(json.dumps({"verdicts": listed, "result": "satisfied"}))]


GOOD, BAD = verdicts(True, True), verdicts(True, False)
TWICE = [{"number": n, "met": met} for n, met in ((1, True), (2, True), (2, False))]


def results_of(checks):
    return [each["result"] for each in checks["rounds"]]


@pytest.mark.parametrize(
    ("answers", "drafts", "result", "rounds"),
    [
        ([BAD, GOOD], 9, "satisfied", 2),
        ([BAD] * 9, 9, "max_iterations_reached", 3),
        ([BAD], 1, "interrupted", 1),
        ([], 0, "interrupted", 0),
        ([verdicts(False), GOOD], 9, "satisfied", 2),
        ([verdicts(True)], 9, "failed", 1),
        ([verdicts(True, "true")], 9, "failed", 1),
        ([[say(json.dumps({"verdicts": TWICE}))]], 9, "failed", 1),
        ([[say("All satisfied!")]], 9, "failed", 1),
        ([Reply(*GOOD, stop_reason="max_tokens")], 9, "failed", 1),
        ([500], 9, "failed", 1),
    ],
)
def test_the_result_follows_from_the_verdicts(model, claude, answers, drafts, result, rounds):
    model.script(OPENING, *answers)
    heard = []

    def propose(feedback):
        heard.append(feedback)
        return len(heard) if len(heard) <= drafts else None

    proposal, checks = Grader(claude, model="asked").revise(RUBRIC, "Refund it", propose)
    assert (checks["result"], len(checks["rounds"]), proposal) == (result, rounds, rounds or None)
    assert heard[0] is None and all("Why" in each for each in heard[1:])


def test_limits_are_refused_by_name():
    assert RUBRIC.criteria == ["The order exists.", "The amount is right."]
    for cause, make in [
        ("1 to 20", lambda: Rubric(["a"], max_iterations=21)),
        ("1 to 20", lambda: Rubric(["a"], max_iterations=0)),
        ("1 to 30 criteria", lambda: Rubric(" \n")),
        ("1 to 10", lambda: Tool(refund, best_of=11)),
        ("takes a Rubric", lambda: Tool(refund, rubric=["a"])),
    ]:
        with pytest.raises(ConfigError, match=cause):
            make()


def test_a_call_that_policy_sent_back_returns_with_newer_evidence(bench, loop, sent):
    again = [cite("It is refunded.", 0, 0, FACT), use("credit", amount=5)]
    talk = bench.script([use("credit", amount=5)], [use("search", query="Broken")], again)
    [call] = loop().run(bench.goal, MemoryCheckpoint(), wait=False).waiting_for
    assert "Cite the policy." in talk.heard(1)
    assert (call.call_id, sent["1.1"], sent["2.1"]) == ("3.1", None, None)
    assert [each["text"] for each in sent["3.1"]["claims"]] == ["It is refunded."]


def test_the_loop_refuses_sources_with_structured_output(bench, loop):
    talk = bench.script([use("search", query="Broken")])
    with pytest.raises(ConfigError, match="structured output"):
        loop(output_config={"format": {"type": "json_schema", "schema": {}}}).run(bench.goal)
    assert len(talk.requests) == 1


def test_nobody_is_asked_until_revision_ends_and_its_rounds_survive_a_crash(bench, loop, reviewer, sent):
    grader = bench.model.script(OPENING, BAD, GOOD)
    draft = [say("My private reasoning."), use("refund", amount=9), use("credit", amount=1)]
    talk = bench.script([use("search", query="Broken")], draft, 500, [use("refund", amount=5)])
    saved = MemoryCheckpoint()
    with pytest.raises(anthropic.InternalServerError):
        loop(RUBRIC).run(bench.goal, saved)
    assert "The amount is right. Why 2." in talk.heard() and "another call" in talk.heard()
    waiting = loop(RUBRIC).resume(saved, wait=False)
    assert [each.tool for each in reviewer.calls(waiting.run)] == ["py:search", "py:refund"]
    assert results_of(sent["3.1"]["checks"]) == ["needs_revision", "satisfied"]
    reviewer.choose(waiting.waiting_for[0], "approve")
    result = loop(RUBRIC).resume(saved)
    assert (result.succeeded, len(grader.requests), result.usage.output_tokens) == (
        True,
        2,
        6 * OUTPUT_TOKENS,
    )
    assert all(each in grader.heard(0) for each in (bench.goal, FACT, '"amount": 9'))
    assert "private reasoning" not in json.dumps(grader.requests)


@pytest.mark.parametrize(
    ("drafts", "options", "result", "asks"),
    [
        (3, {}, "max_iterations_reached", 1),
        (2, {"max_turns": 2}, "interrupted", 1),
        (1, {}, "interrupted", 0),
    ],
)
def test_a_revision_that_ends_badly_says_so(bench, loop, sent, drafts, options, result, asks):
    bench.model.script(OPENING, BAD, BAD, BAD)
    bench.script(*[[use("refund", amount=9)]] * drafts)
    ended = loop(RUBRIC, **options).run(bench.goal, MemoryCheckpoint(), wait=False)
    assert (ended.checks["result"], len(ended.checks["rounds"])) == (result, drafts)
    assert (len(ended.waiting_for), list(sent.values())) == (asks, [{"checks": ended.checks}] * asks)


def test_an_older_checkpoint_never_sends_back_a_call_that_has_run(bench, loop, reviewer):
    bench.model.script(OPENING, GOOD, BAD)
    bench.script(500, [use("refund", amount=5)], [say("Done.")], [use("refund", amount=5)])
    saved = MemoryCheckpoint()
    with pytest.raises(anthropic.InternalServerError):
        loop(RUBRIC).run(bench.goal, saved)
    older = MemoryCheckpoint(saved.state)
    reviewer.will("approve")
    assert loop(RUBRIC).resume(saved).succeeded
    with pytest.raises(CheckpointError, match="newer copy"):
        loop(RUBRIC).resume(older)


def test_the_loop_submits_the_commonest_sample_and_sends_all(bench, loop, sent):
    five = [[use("refund", amount=5)], [use("refund", currency="EUR", amount=5.0)]]
    talk = bench.script([use("search", query="none")], [use("refund", amount=9)], [say("No.")], *five)
    result = loop(best_of=4).run(bench.goal, MemoryCheckpoint(), wait=False)
    assert (result.waiting_for[0].input["amount"], result.usage.output_tokens) == (5, 5 * OUTPUT_TOKENS)
    samples = [(each["input"].get("amount", 0), each["tool"]) for each in sent["2.1"]["proposals"]]
    assert sorted(samples) == [(0, None), (5, "py:refund"), (5, "py:refund"), (9, "py:refund")]
    assert sent["2.1"]["searches"] == [{"query": "none", "found": 0}]
    assert all(each == talk.requests[1] for each in talk.requests[2:])


def test_samples_are_taken_together_and_a_failed_one_is_not_hidden(bench, claude):
    together = threading.Barrier(3, timeout=30)

    def sample():
        together.wait()
        return claude.messages.create(
            model="asked", max_tokens=9, messages=[{"role": "user", "content": bench.goal}]
        )

    bench.script([use("flag", on=1)], [use("flag", on=True)], [use("flag", on=True)], 500)
    best = best_of(3, sample)
    assert (best.proposal["input"]["on"] is True, len(best.proposals)) == (True, 3)
    assert best.response.content[0].input["on"] is True
    with pytest.raises(anthropic.InternalServerError):
        best_of(3, sample)


def test_the_support_agent_and_its_review_page(bench, reviewer, server):
    recording = json.loads((CLIENT.parent / "signoff/demo/support.json").read_text())
    messages = recording["messages"]
    goal, (searching, draft, revised) = messages[0]["content"], (each["content"] for each in messages[1::2])
    talk = bench.model.script(goal, searching, *[draft] * 3, revised, *recording["other_samples"])
    grader = bench.model.script(OPENING, *([say(json.dumps(each))] for each in recording["verdicts"]))
    command = [sys.executable, CLIENT / "examples/support_agent.py", goal]
    with subprocess.Popen(command, env=bench.env, stdout=subprocess.PIPE, text=True) as agent:
        try:
            with browser.launch() as chromium:
                page = ReviewPage(chromium.new_page(), server.url, PERSON)
                [call] = wait_until(
                    lambda: [each for each in reviewer.list_calls(status="pending") if each.goal == goal]
                )
                shown = page.unfolded_text(call.url)
            reviewer.choose(call, "approve")
            assert agent.communicate(timeout=60)[0] == "Refunding 34 EUR on order 1038 (damaged)\nDone.\n"
        finally:
            agent.kill()
    # The demo replays the recording, so it must be what the example really says.
    assert talk.requests[-1]["messages"][:-1] == messages
    assert all(criterion in grader.heard() for criterion in recording["rubric"])
    for text in (
        "1 of the agent's claims has a citation that does not match its source.",
        "No photo of the damage is needed for items under 50 EUR.",
        "Ask for a photo of the damage before refunding more than 25 EUR.",
        "Damaged items are refunded in full.",
        "An item that arrives damaged is refunded at its full price.",
        "kb://tickets/1038",
        "This customer has never asked for a refund before.",
        "Shipping is refunded as well.",
        "warranty",
        "1 of 3: 17",
        "Retracted Shipping",
        "Whether the carrier will pay for the damage.",
        "39.90 EUR includes shipping",
        "34.00 EUR is the teapot's price.",
        *recording["rubric"],
    ):
        assert text in shown
