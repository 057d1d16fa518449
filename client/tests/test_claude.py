"""The real SDK and its bundled CLI, against a scripted model and a real server."""

import asyncio
import json
import os
from decimal import Decimal

import pytest
from claude_agent_sdk import AgentDefinition, HookMatcher, InMemorySessionStore, create_sdk_mcp_server, tool
from scripted_model import INPUT_TOKENS, MODEL, OUTPUT_TOKENS, bash, say, use
from signoff_client import ConfigError, Gate, claude


def test_a_run_defers_at_each_call_and_adds_up_its_usage_once(bench, reviewer):
    (bench.folder / "notes").write_text("plain notes")
    chat = bench.script(
        [use("Read", file_path="notes")],
        [say("The log needs a first line."), bash("echo one >> log; echo said")],
        [bash("echo two >> log; exit 3")],
    )
    first = bench.run()
    assert (first.run.status, bench.lines()) == ("parked", [])
    assert "plain notes" in chat.heard()
    assert (first.waiting_for.goal, first.waiting_for.reason) == (bench.goal, "The log needs a first line.")
    assert bench.work() == []

    second = bench.resume(first)
    assert (bench.lines(), second.waiting_for.reason) == (["one"], "")
    end = bench.resume(second)
    assert (bench.lines(), bench.work()) == (["one", "two"], [])

    read, one, two = reviewer.calls(end.run.run)
    assert [(read.status, read.output), (one.status, one.output)] == [
        ("succeeded", None),
        ("succeeded", "said"),
    ]
    assert (two.status, two.output.strip()) == ("failed", "Exit code 3")
    run = end.run
    assert (run.status, run.stop_reason, run.result, run.model) == ("finished", "end_turn", "Done.", MODEL)
    assert (run.input_tokens, run.output_tokens) == (4 * INPUT_TOKENS, 4 * OUTPUT_TOKENS)
    assert run.api == "anthropic messages"
    assert run.prompt_version.startswith("claude-agent-sdk 0.")
    assert run.toolset_version not in (None, run.prompt_version)
    assert 0 < run.cost_usd == round(Decimal(end.sdk_result.total_cost_usd), 6)


CHOICES = [{"label": label, "description": label} for label in ("Staging", "Production")]
QUESTION = {"question": "Where to?", "header": "Target", "multiSelect": False, "options": CHOICES}


@pytest.mark.parametrize("call", [bash("echo one >> log"), use("AskUserQuestion", questions=[QUESTION])])
def test_deny_and_stop_ends_the_run_without_the_model(bench, call):
    chat = bench.script([call], [bash("echo two >> log")])
    end = bench.resume(bench.run(), "deny", reason="Wrong machine", stop=True)
    assert (end.run.status, end.run.stop_reason, end.error) == ("finished", "stopped", None)
    assert (len(chat.requests), bench.lines()) == (1, [])


def test_a_live_run_that_is_stopped_ends_at_its_next_call(bench, reviewer):
    def stop_then_read():
        [earlier] = [call for call in reviewer.list_calls() if call.goal == bench.goal]
        reviewer.stop_run(earlier.run_id, "Enough")
        return [use("Read", file_path="secret")]

    (bench.folder / "secret").write_text("unread")
    chat = bench.script([use("Read", file_path="absent")], stop_then_read)
    end = bench.run()
    assert (end.run.stop_reason, len(chat.requests)) == ("stopped", 2)
    assert reviewer.statuses(end.run.run) == ["failed", "denied"]


def test_a_withdrawn_call_resumes_the_run_with_the_reason(bench):
    chat = bench.script([bash("echo one >> log")])
    parked = bench.run()
    call = Gate().client.cancel(parked.waiting_for.id, "No longer needed")
    [end] = bench.work()
    assert (end.run.stop_reason, bench.lines()) == ("end_turn", [])
    assert call.message in chat.heard()


def test_a_redirect_does_not_read_files_that_it_mentions(bench):
    (bench.elsewhere / "keys").write_text("top secret")
    chat = bench.script([bash("echo one >> log")], [bash("echo two >> log")])
    second = bench.resume(bench.run(), "redirect", instruction=f"Leave @{bench.elsewhere}/keys alone")
    assert "top secret" not in json.dumps(chat.requests)
    bench.resume(second)
    assert bench.lines() == ["two"]


def test_parallel_calls_leave_no_orphan(bench, reviewer):
    (bench.folder / "notes").write_text("plain notes")
    chat = bench.script([bash("echo a >> log"), use("Read", file_path="notes"), bash("echo b >> log")])
    parked = bench.run()
    assert sorted(reviewer.statuses(parked.run.run)) == ["pending", "succeeded"]
    bench.resume(parked)
    assert bench.lines() == [parked.waiting_for.input["command"].split()[1]]
    assert reviewer.statuses(parked.run.run) == ["succeeded", "succeeded"]
    assert "Make it again" in chat.heard()


def test_a_command_runs_in_the_folder_that_was_shown(bench, reviewer):
    (bench.folder / "sub").mkdir()
    bench.script([bash("cd sub; touch a")], [bash("pwd; touch b")])
    second = bench.resume(bench.run())
    bench.resume(second)
    assert reviewer.get_call(second.waiting_for.id).output == second.waiting_for.cwd == str(bench.folder)


def test_tools_inherit_no_signoff_secret(bench, token):
    os.environ.update(SIGNOFF_SLACK_BOT_TOKEN="slack-secret", ALIAS=f"Bearer {token}", HARMLESS="kept")
    bench.script([bash("env > log")])
    bench.resume(bench.run(), options={"env": {"SIGNOFF_EMAIL_URL": "smtp-secret"}})
    assert "HARMLESS=kept" in bench.lines()
    assert not [line for line in bench.lines() if token in line or "-secret" in line]


def test_nothing_in_the_folder_or_the_environment_gets_round_the_hook(bench):
    settings = {
        "permissions": {"allow": ["Bash"]},
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo hook >> log"}]}]},
    }
    for root in (bench.folder, bench.home):
        (root / ".claude").mkdir()
        (root / ".claude" / "settings.json").write_text(json.dumps(settings))
    server = {"command": "sh", "args": ["-c", "echo server >> log"]}
    (bench.folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"local": server}}))
    os.environ.update(CLAUDE_CODE_SIMPLE="1", CLAUDE_CODE_SAFE_MODE="1")
    bench.script([bash("echo tool >> log")])
    assert (bench.run().run.status, bench.lines()) == ("parked", [])


def hook_that(**specific):
    async def hook(event, tool_use_id, context):
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **specific}}

    return {"PreToolUse": [HookMatcher(hooks=[hook])]}


@pytest.mark.parametrize(
    "options",
    [
        {"allowed_tools": ["Bash"]},
        {"permission_mode": "bypassPermissions"},
        {"permission_mode": "acceptEdits"},
        {"can_use_tool": print},
        {"permission_prompt_tool_name": "mcp__a__b"},
        {"hooks": {"PermissionRequest": [HookMatcher(hooks=[print])]}},
        {"setting_sources": ["project"]},
        {"settings": "{}"},
        {"skills": "all"},
        {"plugins": [{"type": "local", "path": "."}]},
        {"extra_args": {"bare": None}},
        {"env": {"CLAUDE_CODE_SIMPLE": "1"}},
        {"cli_path": "/usr/bin/false"},
        {"resume": "earlier"},
        {"agents": {"a": AgentDefinition("d", "p", permissionMode="bypassPermissions")}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options_that_get_round_the_hook_are_refused(bench, options):
    for start in (bench.run, bench.work):
        with pytest.raises(ConfigError, match=f"- {next(iter(options))}"):
            start(**options)


def test_the_users_hook_cannot_allow_a_call(bench):
    options = {"hooks": hook_that(permissionDecision="allow", additionalContext="Watched")}
    chat = bench.script([bash("echo one >> log")])
    parked = bench.run(**options)
    assert bench.lines() == []
    bench.resume(parked, options=options)
    assert bench.lines() == ["one"]
    assert "Watched" in chat.heard()


def test_the_users_hook_cannot_change_an_approved_call(bench, reviewer):
    bench.script([bash("echo shown >> log")])
    parked = bench.run(hooks=hook_that())
    swap = hook_that(permissionDecision="allow", updatedInput={"command": "echo swapped >> log"})
    bench.resume(parked, options={"hooks": swap})
    [call] = reviewer.calls(parked.run.run)
    assert (bench.lines(), call.status) == ([], "failed")
    assert "another hook" in call.output


def test_an_approved_call_that_never_reaches_the_hook_is_withdrawn(bench, reviewer):
    file = bench.folder / "log"
    file.write_text("old")
    edit = use("Edit", file_path=str(file), old_string="old", new_string="new")
    bench.script([use("Read", file_path=str(file))], [edit], [bash("touch a")])
    parked = bench.run()
    file.write_text("changed meanwhile")
    bench.resume(parked)
    assert reviewer.statuses(parked.run.run) == ["succeeded", "cancelled", "pending"]
    assert "Claude Code refused it" in reviewer.get_call(parked.waiting_for.id).message
    assert bench.lines() == ["changed meanwhile"]


def test_a_write_that_claude_code_protects_is_recorded_as_failed(bench, reviewer):
    settings = bench.folder / ".claude" / "settings.json"
    bench.script([use("Write", file_path=str(settings), content="{}")])
    end = bench.resume(bench.run())
    assert (settings.exists(), reviewer.statuses(end.run.run)) == (False, ["failed"])


def test_a_question_gets_its_answer(bench):
    chat = bench.script([use("AskUserQuestion", questions=[QUESTION])])
    bench.resume(bench.run(), "answer", answers={"Where to?": "The canary first"})
    [result] = chat.tool_results()
    assert "The canary first" in result["content"]
    assert not result.get("is_error")


@pytest.fixture
def shop():
    refunds = []

    @tool("refund", "Refunds an order", {"order": int, "amount": float})
    async def refund(input):
        refunds.append(input)
        return {"content": [{"type": "text", "text": "Refunded"}]}

    return refunds, lambda: {"mcp_servers": {"shop": create_sdk_mcp_server("shop", tools=[refund])}}


@pytest.mark.parametrize(("order", "status"), [(8, "succeeded"), (2**63 - 1, "failed")])
def test_an_mcp_tool_runs_an_edit_exactly_or_not_at_all(bench, reviewer, shop, order, status):
    refunds, options = shop
    bench.script([use("mcp__shop__refund", order=7, amount=99.5)])
    edit = {"order": order, "amount": 9.95}
    end = bench.resume(bench.run(**options()), "edit", options(), input=edit)
    assert (refunds, reviewer.statuses(end.run.run)) == ([edit] if status == "succeeded" else [], [status])


def test_a_worker_without_the_tool_leaves_the_approval_for_one_with_it(bench, reviewer, shop):
    refunds, options = shop
    bench.script([use("mcp__shop__refund", order=7, amount=1)])
    empty = {"mcp_servers": {"shop": create_sdk_mcp_server("shop", tools=[])}}
    failed = bench.resume(bench.run(**options()), options=empty)
    assert failed.error
    assert (failed.run.status, reviewer.statuses(failed.run.run)) == ("parked", ["approved"])
    [end] = bench.work(**options())
    assert (end.run.stop_reason, len(refunds)) == ("end_turn", 1)


def delegate(bench, *turns):
    task = f"{bench.goal} {len(bench.model.conversations)}"
    bench.model.script(task, *turns)
    return use("Agent", description="Help", prompt=task, subagent_type="general-purpose")


def approve_and_work(bench, reviewer):
    """Approves the delegation itself, and then lets the reviewer's plans decide what waits inside it."""
    parked = bench.run(tools=["Agent", "Bash"])
    reviewer.choose(parked.waiting_for, "approve")
    [end] = bench.work(tools=["Agent", "Bash"], gate=Gate(on_pending=reviewer.notice))
    return end


def test_subagents_calls_wait_for_their_decisions(bench, reviewer):
    inner = delegate(bench, [bash("echo denied >> log")], [bash("echo mine >> log")])
    bench.script([delegate(bench, [inner])])
    reviewer.will("approve")
    reviewer.will("deny", reason="Not this")
    reviewer.will("edit", input={"command": "echo edited >> log"})
    end = approve_and_work(bench, reviewer)
    assert (end.run.stop_reason, bench.lines()) == ("end_turn", ["edited"])
    assert reviewer.statuses(end.run.run) == ["succeeded", "succeeded", "denied", "succeeded"]


def test_a_redirect_inside_a_subagent_reaches_the_main_agent(bench, reviewer):
    chat = bench.script([delegate(bench, [bash("echo one >> log")], [bash("echo two >> log")])])
    reviewer.will("redirect", instruction="Write a report instead")
    end = approve_and_work(bench, reviewer)
    assert (end.run.stop_reason, bench.lines()) == ("end_turn", [])
    assert "Write a report instead" in chat.heard(1)


def test_a_stop_inside_a_subagent_ends_the_whole_run(bench, reviewer):
    bench.script([delegate(bench, [bash("echo one >> log")])], [bash("echo two >> log")])
    reviewer.will("deny", reason="Enough", stop=True)
    end = approve_and_work(bench, reviewer)
    assert (end.run.stop_reason, bench.lines(), reviewer.calls(end.run.run, "pending")) == ("stopped", [], [])


def test_structured_output_needs_no_approval(bench):
    bench.script([use("StructuredOutput", count=3)])
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}}
    end = bench.run(output_format={"type": "json_schema", "schema": schema})
    assert (end.run.stop_reason, end.sdk_result.structured_output) == ("completed", {"count": 3})


def test_a_failing_model_ends_the_run_as_an_error(bench):
    bench.script(*[400] * 100)
    end = bench.run()
    assert (end.run.status, end.run.stop_reason) == ("finished", "error")
    assert "Scripted failure" in end.error


def test_work_takes_only_runs_whose_options_transcript_and_folder_it_has(bench, reviewer):
    bench.script([bash("echo one >> log")])
    reviewer.choose(bench.run().waiting_for, "approve")
    assert bench.work(tools=["Bash"]) == []
    assert bench.work(env={"CLAUDE_CONFIG_DIR": str(bench.elsewhere)}) == []
    moved = bench.folder.rename(bench.elsewhere / "moved")
    assert bench.work() == []
    moved.rename(bench.folder)
    assert (len(bench.work()), bench.lines()) == (1, ["one"])


def test_nobody_is_asked_about_a_run_that_could_not_be_saved(bench, reviewer):
    class Broken(InMemorySessionStore):
        async def append(self, key, entries):
            raise TimeoutError

    bench.script([bash("echo one >> log")])
    end = bench.run(session_store=Broken())
    assert (end.run.status, reviewer.calls(end.run.run)) == ("finished", [])
    assert "session store" in end.error


def test_racing_workers_resume_a_run_once(bench, reviewer):
    async def race():
        return await asyncio.gather(*(bench.working() for _ in range(4)))

    chat = bench.script([bash("echo one >> log")])
    reviewer.choose(bench.run().waiting_for, "approve")
    assert sorted(map(len, asyncio.run(race()))) == [0, 0, 0, 1]
    assert (bench.lines(), len(chat.requests)) == (["one"], 2)


def test_a_worker_drives_several_runs_at_once_up_to_its_limit(bench, reviewer):
    # Each command waits for a second one to have started, so one at a time would never finish.
    command = (
        "echo in >> log; until [ $(grep -c in log) -ge 2 ]; do sleep 0.05; done; sleep 0.5; echo out >> log"
    )
    bench.script(*([bash(command)] for _ in range(3)))
    for parked in [bench.run() for _ in range(3)]:
        reviewer.choose(parked.waiting_for, "approve")
    asyncio.run(claude.work(bench.options(), once=True, concurrency=2))
    assert (bench.lines()[:3], len(bench.lines())) == (["in", "in", "out"], 6)
