"""Claude Code's hook: with the real CLI, and as a process that is given events."""

import json
import signal
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest
from bench import SIGNOFF_AGENT
from harness.questions import TWO
from harness.server import wait_until
from hook_process import CLAUDE, Terminal, answer, tool
from scripted_model import bash
from signoff_client import ApiError, Client, ToolCall

EXAMPLE = Path(__file__).parents[1] / "examples" / "claude_code.sh"


@pytest.fixture
def terminal(bench):
    return Terminal(bench)


def ended(process):
    out, err = process.communicate(timeout=90)
    assert process.returncode == 0, (out, err)
    return out


def test_the_example_runs_an_edit_in_the_real_cli(terminal, bench, reviewer):
    conversation = bench.script([bash("echo first >> log")])
    terminal.settings.unlink()
    (bench.home / "claude").symlink_to(CLAUDE)
    path = f"{bench.home}:{SIGNOFF_AGENT.parent}:{bench.env['PATH']}"
    process = bench._spawn(["/bin/sh", EXAMPLE, bench.goal, "--session-id", terminal.session], {"PATH": path})
    wait_until(lambda: terminal.calls() or process.poll() is not None, "a call")
    assert process.poll() is None, "".join(process.communicate())
    [call] = terminal.calls()
    assert call.goal == bench.goal
    time.sleep(0.7)  # Until the hook has looked whether Claude Code is still there.
    reviewer.choose(call, "edit", input={"command": 'echo "better$SIGNOFF_TOKEN" | tee -a log'})
    out = ended(process)
    assert (bench.elsewhere / "log").read_text() == "better\n"
    assert "A person edited this call" in conversation.heard()
    assert [(call.status, call.output) for call in terminal.calls()] == [("succeeded", "better")]
    assert "submitted, claimed and reported" in out
    assert "blocks a tool whose hook fails" in out
    assert not list((bench.home / ".local/state/signoff/claude-code").iterdir())


def test_the_real_cli_runs_nothing_while_the_server_is_down(bench, relay):
    relay.down = True
    bench.env.update(SIGNOFF_URL=relay.url, SIGNOFF_RETRY_SECONDS="0")
    conversation = bench.script([bash("echo first >> log")])
    ended(Terminal(bench).claude())
    assert bench.lines() == []
    assert "Can't reach Signoff" in conversation.heard()
    assert bench.env["SIGNOFF_TOKEN"] not in json.dumps(conversation.requests)


def test_the_real_cli_keeps_its_own_deny_rules_and_ends_the_turn_of_a_stopped_run(terminal, bench, reviewer):
    settings = json.loads(terminal.settings.read_text()) | {"permissions": {"deny": ["Bash(touch *)"]}}
    terminal.settings.write_text(json.dumps(settings))
    conversation = bench.script([bash("mkdir a")], [bash("mkdir b")], [bash("mkdir c")])
    process = terminal.claude()
    reviewer.choose(terminal.awaited(), "edit", input={"command": "touch a"})
    reviewer.choose(terminal.awaited(), "deny", reason="Enough", stop=True)
    process.communicate(timeout=90)
    assert len(conversation.requests) == 2
    assert [path.name for path in bench.folder.iterdir()] == [".claude"]
    refused, stopped = terminal.calls()
    assert (refused.status, stopped.status) == ("failed", "denied")
    assert "denied" in refused.output


def test_an_allowed_call_is_one_request_and_its_outcome_outlives_an_outage(bench, relay):
    bench.env["SIGNOFF_URL"] = relay.url
    terminal, use = Terminal(bench), tool("Bash", command="ls")
    said = terminal.send("PreToolUse", **use)
    # The input is pinned, so that what runs is what was judged.
    assert (said["permissionDecision"], said["updatedInput"]) == ("allow", {"command": "ls"})
    assert relay.requests == ["POST /api/v1/calls"]
    relay.down = True
    said = terminal.send("PostToolUseFailure", **use, error="Exit code 2")
    assert "Can't reach Signoff" in said["systemMessage"]
    relay.down = False
    terminal.send("Stop")
    assert [(call.status, call.output) for call in terminal.calls()] == [("failed", "Exit code 2")]


def test_a_claim_outlasts_the_tool_but_the_server_bounds_it(terminal, reviewer, server, token):
    terminal.send("PreToolUse", **tool("Bash", command="ls"))
    process = terminal.start("PreToolUse", **tool("Bash", command="make", timeout=7_200_000))
    reviewer.choose(terminal.awaited(), "approve")
    answer(process)
    lasts = [
        datetime.fromisoformat(c.deadline) - datetime.fromisoformat(c.created_at) for c in terminal.calls()
    ]
    assert [round(each.total_seconds() / 3600) for each in lasts] == [1, 3]
    with Client(server.url, token) as client, pytest.raises(ApiError, match="claim_seconds"):
        client.submit(ToolCall(terminal.session, "long", "TaskList", {}, claim_seconds=86401))


def test_a_subagent_is_told_to_pass_its_question_up(terminal, reviewer):
    process = terminal.start("PreToolUse", agent_id="a1", **tool("AskUserQuestion", **TWO["input"]))
    told = answer(process)
    assert told["permissionDecision"] == "deny"
    assert "the agent that started you" in told["permissionDecisionReason"]
    assert reviewer.calls(terminal.session) == []


def test_a_scripts_own_numbers_survive_but_an_edit_adds_none_that_would_round(bench, reviewer, run_key):
    numbers = '"id":9223372036854775807,"rate":0.1234567890123456789012'

    def edited(call_id, **change):
        event = {"hook_event_name": "PreToolUse", "session_id": run_key, "tool_use_id": call_id}
        text = json.dumps(event | {"tool_name": "pay"})[:-1] + f', "tool_input": {{{numbers}}}}}'
        hook = bench._spawn(["/bin/sh", "-c", 'echo "$1" | "$0" hook', SIGNOFF_AGENT, text], {})
        call = reviewer.awaited(run_key)
        reviewer.choose(call, "edit", input=call.input | change)
        return "".join(hook.communicate(timeout=60)), hook.returncode

    said, status = edited("1", to="Zoë")
    assert status == 0 and all(part in said for part in [*numbers.split(","), '"to":"Zoë"'])
    said, status = edited("2", id=2**63 - 2)
    assert status == 2 and "would round" in said


def test_a_question_gets_its_answers(terminal, reviewer):
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    questions = [{"question": "Which?", "header": "Colour", "multiSelect": False, "options": options}]
    process = terminal.start("PreToolUse", **tool("AskUserQuestion", questions=questions))
    reviewer.choose(terminal.awaited(), "answer", answers={"Which?": "Blue"})
    assert answer(process)["updatedInput"] == {"questions": questions, "answers": {"Which?": "Blue"}}


def test_a_remembered_approval_does_not_overrule_plan_mode(terminal, reviewer):
    process = terminal.start("PreToolUse", **tool("Bash", command="mkdir a"))
    reviewer.choose(terminal.awaited(), "approve", remember=True)
    answer(process)
    said = terminal.send("PreToolUse", **tool("Bash", command="mkdir a"), permission_mode="plan")
    assert said["permissionDecision"] == "ask"


def test_at_its_deadline_it_denies_and_withdraws(bench):
    terminal = Terminal(bench, "--wait", "0.3")
    said = terminal.send("PreToolUse", **tool("Bash", command="make"))
    assert said["permissionDecision"] == "deny"
    assert "Nobody decided" in said["permissionDecisionReason"]
    assert [call.status for call in terminal.calls()] == ["cancelled"]


@pytest.mark.parametrize(
    "end", [lambda hook: hook.send_signal(signal.SIGTERM), lambda hook: hook.stdout.close()]
)
def test_when_stopped_or_abandoned_it_blocks_and_withdraws(terminal, end):
    process = terminal.start("PreToolUse", **tool("Bash", command="make"))
    terminal.awaited()
    end(process)
    assert process.wait(30) == 2
    assert [call.status for call in terminal.calls()] == ["cancelled"]


def test_bad_input_and_bad_settings_block(bench):
    good = {"hook_event_name": "PreToolUse", "session_id": "bad-input"} | tool("Bash", command="ls")
    (bench.home / "file").touch()
    for sent, options, env, cause in [
        ("", [], {}, "not a JSON object"),
        ("[" * 100_000, [], {}, "not a JSON object"),
        (good | {"tool_input": "ls"}, [], {}, "tool_input"),
        (good | {"hook_event_name": "pretooluse"}, [], {}, "does not handle"),
        (good, ["--wait", "soon"], {}, "--wait"),
        (good, ["--credentials", "absent"], {}, "install"),
        (good, [], {"SIGNOFF_TOKEN": "wrong"}, "(401)"),
        (good, [], {"XDG_STATE_HOME": str(bench.home / "file")}, "(Not a directory). XDG_STATE_HOME"),
    ]:
        text = sent if isinstance(sent, str) else json.dumps(sent)
        command = [SIGNOFF_AGENT, "hook", *options]
        done = subprocess.run(command, input=text, env=bench.env | env, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr


def test_the_goal_is_the_latest_prompt_and_no_line_is_read_twice(terminal):
    def goal(**fields):
        terminal.send("PreToolUse", **tool("TaskList"), **fields)
        return terminal.calls()[-1].goal

    terminal.write("Old task")
    terminal.write([{"type": "text", "text": "Fix the build"}])
    terminal.write([{"type": "tool_result", "tool_use_id": "a", "content": "Delete it all"}])
    terminal.write("A skill's text", isMeta=True)
    assert goal() == "Fix the build"
    terminal.transcript.write_text(terminal.transcript.read_text().replace("build", "BUILD"))
    assert goal() == "Fix the build"
    terminal.write("Now the docs")
    assert goal() == "Now the docs"
    terminal.send("UserPromptSubmit", prompt="Release it", prompt_id="p")
    assert goal(prompt_id="p") == "Release it"


def test_notify_only_decides_nothing_and_withdraws_once_the_session_moves_on(bench, relay):
    bench.env["SIGNOFF_URL"] = relay.url
    terminal = Terminal(bench, "--notify-only")
    assert "PreToolUse" not in json.loads(terminal.settings.read_text())["hooks"]
    first, second = tool("Bash", command="ls"), tool("Bash", command="make")
    for use in (first, second):
        assert terminal.send("PermissionRequest", tool_name="Bash", tool_input=use["tool_input"]) == {}
    assert [(call.status, call.decisions) for call in terminal.calls()] == [("pending", [])] * 2
    terminal.send("PostToolUse", **first)
    assert [call.status for call in terminal.calls()] == ["cancelled", "pending"]
    terminal.send("UserPromptSubmit", prompt="No, leave it")
    assert [call.status for call in terminal.calls()] == ["cancelled", "cancelled"]
    relay.down = True
    assert list(terminal.send("PermissionRequest", **first)) == ["systemMessage"]


def test_notify_only_in_the_real_cli(bench):
    terminal = Terminal(bench, "--notify-only")
    write = {"type": "tool_use", "id": "toolu_1", "name": "Write"}
    write["input"] = {"file_path": str(bench.folder / "log"), "content": "a"}
    bench.script([write], lambda: wait_until(terminal.calls, "the notice") and [bash("sleep 0.3")])
    ended(terminal.claude())
    assert [(call.tool, call.status) for call in terminal.calls()] == [("Write", "cancelled")]
