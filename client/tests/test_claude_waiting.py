"""`claude.gated`, beyond what the conformance suite asks of every adapter."""

import asyncio
import sys
from pathlib import Path

import pytest
from claude_agent_sdk import ClaudeSDKClient, HookMatcher
from harness.server import wait_until
from scripted_model import bash, say, use
from signoff_client import ConfigError, claude

EXAMPLE = Path(__file__).parents[1] / "examples" / "claude_waiting.py"


def converse(bench, gate, *prompts, timeout=30, **options):
    """The result of each turn."""

    async def turns():
        results = []
        gated = claude.gated(bench.options(cwd=bench.folder, **options), gate=gate, timeout=timeout)
        async with ClaudeSDKClient(gated) as client:
            for prompt in (bench.goal, *prompts):
                await client.query(prompt)
                results.append([message async for message in client.receive_response()][-1])
        return results

    return asyncio.run(turns())


def test_reads_pass_the_gate_too_and_an_undecided_call_is_withdrawn(bench, gate, reviewer):
    (bench.folder / "notes").write_text("plain notes")
    chat = bench.script([use("Read", file_path="notes")], [say("Read.")], [bash("echo late >> log")])
    end = converse(bench, gate, "Now write", timeout=1)[-1]
    calls = [(call.status, call.goal) for call in reviewer.calls(end.session_id)]
    assert calls == [("succeeded", bench.goal), ("cancelled", "Now write")]
    assert "Nobody decided within" in chat.heard()
    assert bench.lines() == []


def test_a_question_is_answered_and_a_stop_ends_the_turn_and_later_ones(bench, gate, reviewer):
    choices = [{"label": label, "description": label} for label in ("Staging", "Production")]
    question = {"question": "Where to?", "header": "Target", "multiSelect": False, "options": choices}
    chat = bench.script(
        [use("AskUserQuestion", questions=[question])], [bash("echo one >> log")], [bash("echo two >> log")]
    )
    reviewer.will("answer", answers={"Where to?": "The canary first"})
    reviewer.will("deny", reason="Enough", stop=True)
    ends = converse(bench, gate, "Go on regardless")
    assert "The canary first" in str(chat.tool_results(1))
    assert ([end.is_error for end in ends], len(chat.requests), bench.lines()) == ([True, True], 3, [])


def test_an_allowed_call_that_never_ran_is_recorded_as_failed(bench, gate, reviewer):
    async def no_reads(event, tool_use_id, context):
        answer = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": "Mine",
        }
        return {"hookSpecificOutput": answer}

    (bench.folder / "notes").write_text("plain notes")
    bench.script([use("Read", file_path="notes")], [bash("echo one >> log")])
    reviewer.will("edit", input={"command": "echo edited; exit 3"})
    [end] = converse(bench, gate, hooks={"PreToolUse": [HookMatcher("Read", [no_reads])]})
    read, command = reviewer.calls(end.session_id)
    assert (read.status, command.status) == ("failed", "failed")
    assert "Mine" in read.output
    assert "A person edited this call" in bench.conversation.heard()


def test_unsafe_options_and_time_limits_are_refused(bench):
    for name, value in {"allowed_tools": ["Bash"], "can_use_tool": print}.items():
        with pytest.raises(ConfigError, match=f"- {name}"):
            claude.gated(bench.options(**{name: value}))
    for timeout in (0, float("nan"), float("inf")):
        with pytest.raises(ConfigError, match="timeout"):
            claude.gated(timeout=timeout)


def test_the_example(bench, reviewer):
    def waiting():
        return [call for call in reviewer.list_calls(status="pending") if call.goal == bench.goal]

    bench.script([bash("echo one >> log")])
    process = bench._spawn([sys.executable, EXAMPLE, bench.goal], {})
    reviewer.choose(wait_until(waiting, "a pending call", timeout=60)[0], "approve")
    assert process.communicate(timeout=60)[0] == "Done.\n"
    assert (bench.elsewhere / "log").read_text() == "one\n"
