"""The Managed Agents adapter, with the real `anthropic` package and a stand-in for its API."""

import subprocess
import sys
from pathlib import Path

import pytest
from conformance.stage import in_background
from harness.server import wait_until
from managed_api import ManagedApi, use
from signoff_client import ConfigError, Gate, disk
from signoff_client.evidence import checks_from_outcome
from signoff_client.managed import always_ask, follow

EXAMPLE = Path(__file__).parents[1] / "examples" / "managed_agents.py"
DEPLOY = use("bash", {"command": "make deploy"})


@pytest.fixture
def session():
    made = []

    def start(*uses, goal="Ship it", announces_idle=True, **options):
        made.append(api := ManagedApi(*uses, **options))
        api.announces_idle = announces_idle
        if goal:
            api.say(goal)
        return api

    yield start
    for api in made:
        api.close()


@pytest.fixture
def following(server, token):
    return lambda api, **options: follow(api.client, api.id, gate=Gate(server.url, token), **options)


def results(api):
    return [each["result"] for each in api.confirmations]


def test_the_example(session, bench, reviewer):
    api = session(DEPLOY, goal=None, announces_idle=False, run=lambda _: "Deployed")
    env = bench.env | {"ANTHROPIC_BASE_URL": api.url}
    with subprocess.Popen(
        [sys.executable, EXAMPLE, "env_1", "Ship it"], env=env, stdout=subprocess.PIPE
    ) as run:
        try:
            call = reviewer.awaited(api.id)
            assert (call.tool, call.goal, call.decisions) == (
                "Bash",
                "Ship it",
                ["approve", "deny", "redirect"],
            )
            assert api.confirmations == []
            reviewer.choose(call, "approve")
            assert (run.communicate(timeout=60)[0], run.returncode) == (b"All done.\n", 0)
        finally:
            run.kill()
    assert reviewer.get_call(call.id).output == "Deployed"
    assert reviewer.get_run(call.run_id).model == "scripted"


def test_tools_keep_their_meaning_and_this_disk_is_left_alone(session, following, reviewer, monkeypatch):
    for name in ("read", "link", "count"):
        monkeypatch.setattr(disk, name, lambda *_: pytest.fail("It looked at this machine"))
    edit = {"file_path": "/a", "old_string": "x", "new_string": "y"}
    cases = [
        (use("bash", {"command": "sh a.sh; rm -r b", "timeout_ms": 9}), "Bash", "pending"),
        (use("write", {"file_path": "/a", "content": "x"}), "Write", "pending"),
        (use("edit", edit), "Edit", "pending"),
        (use("read", {"file_path": "/a", "view_range": [3, 4]}), "Read", "approved"),
        (use("grep", {"pattern": "x", "path": "/w/a.py"}), "Grep", "approved"),
        (use("bash", {"command": "ls", "restart": True}), "managed:bash", "pending"),
        (use("read", {"file_path": "/a", "then": "delete"}), "managed:read", "pending"),
        (use("bash", {"command": "cd ~/.kube"}), "Bash", "pending"),
        (use("Read", {"file_path": "/a"}), "managed:Read", "pending"),
        (use("read", {"file_path": "/a"}, "agent.custom_tool_use"), "custom:read", "pending"),
    ]
    api = session(*(each for each, *_ in cases))
    assert len(following(api, wait=False).waiting_for) == 8
    calls = reviewer.calls(api.id)
    assert [(call.tool, call.status) for call in calls] == [case[1:] for case in cases]
    assert not any(call.preconditions or call.reported or call.cwd for call in calls)
    assert calls[0].input["timeout"] == 9
    assert calls[3].input == {"file_path": "/a", "offset": 3, "limit": 2}
    assert calls[4].input["output_mode"] == "content"
    for call in reviewer.calls(api.id, "pending"):
        reviewer.choose(call, "approve")
    assert following(api, wait=False).stop_reason == "end_turn"
    assert reviewer.statuses(api.id) == ["succeeded"] * len(cases)


def test_two_followers_confirm_once_and_a_broken_stream_loses_nothing(session, following, reviewer):
    api = session(DEPLOY)
    followers = [in_background(lambda: following(api)) for _ in range(2)]
    wait_until(lambda: api.streams == 2, "both streams")
    with api.changed:
        api.drop_streams()
        missed = api.emit(**use("bash", {"command": "make docs"}))
        api.uses[missed["id"]] = missed
    wait_until(lambda: reviewer.statuses(api.id) == ["pending"] * 2, "the missed call")
    for call in reviewer.calls(api.id):
        reviewer.choose(call, "approve")
    assert [each.result(60).stop_reason for each in followers] == ["end_turn"] * 2
    assert results(api) == ["allow"] * 2
    assert reviewer.statuses(api.id) == ["succeeded"] * 2


def test_after_a_crash_between_claim_and_confirmation_the_model_is_told(session, following, bench, reviewer):
    api = session(use("bash", {"command": "ls"}), goal=None)
    api.mishaps.append(lambda: run.kill())
    env = bench.env | {"ANTHROPIC_BASE_URL": api.url}
    run = subprocess.Popen([sys.executable, EXAMPLE, "env_1", "Look"], env=env)
    assert run.wait(60) == -9
    assert following(api, wait=False).stop_reason == "end_turn"
    assert (results(api), api.ran) == (["deny"], [])
    assert "you may ask again" in api.heard()
    [call] = reviewer.calls(api.id)
    assert call.status == "failed" and call.output.startswith("Not run")


@pytest.mark.parametrize("mishap", ["lose the reply", lambda: None], ids=["reply", "request"])
def test_a_lost_confirmation_is_sent_again_only_if_it_never_arrived(session, following, reviewer, mishap):
    api = session(use("bash", {"command": "ls"}))
    api.mishaps.append(mishap)
    assert following(api).stop_reason == "end_turn"
    assert (results(api), reviewer.statuses(api.id)) == (["allow"], ["succeeded"])


def test_a_later_process_reports_what_a_subagent_did(session, following, reviewer, gate):
    def fail(_):
        raise OSError("No such target")

    api = session(DEPLOY | {"session_thread_id": "sthr_1"}, run=fail)
    [call] = following(api, wait=False).waiting_for
    reviewer.choose(call, "approve")
    gate.client.claim(call.id, digest=call.digest, attempt="earlier")
    api.receive({"type": "user.tool_confirmation", "tool_use_id": call.call_id, "result": "allow"})
    following(api)
    call = reviewer.get_call(call.id)
    assert (call.status, call.output, results(api)) == ("failed", "No such target", ["allow"])


@pytest.mark.parametrize("event", [{"type": "user.interrupt"}, {"type": "user.tool_confirmation"}])
def test_what_the_session_no_longer_waits_for_leaves_the_inbox(session, following, reviewer, event):
    api = session(DEPLOY)
    [call] = following(api, wait=False).waiting_for
    is_answer = event["type"] == "user.tool_confirmation"
    api.receive(event | ({"tool_use_id": call.call_id, "result": "allow"} if is_answer else {}))
    following(api)
    call = reviewer.get_call(call.id)
    assert call.status == "cancelled" and ("outside Signoff" in call.message) == is_answer


def test_a_stopped_run_interrupts_the_session(session, following, reviewer):
    api = session(DEPLOY, DEPLOY)
    first, _ = following(api, wait=False).waiting_for
    reviewer.choose(first, "deny", reason="Enough", stop=True)
    following(api)
    assert "user.interrupt" in [each["type"] for each in api.events]
    assert api.ran == []


def test_a_call_too_large_to_review_is_denied(session, following):
    api = session(use("write", {"file_path": "/a", "content": "x" * 5_000_000}))
    assert following(api).stop_reason == "end_turn"
    assert "at most 4 MiB" in api.heard() and api.ran == []


def test_tools_that_would_not_ask_are_refused_unless_named(session, following):
    api = session(use("read", {"file_path": "/a"}, evaluated_permission="allow"))
    free = {"name": "read", "enabled": True, "permission_policy": {"type": "auto"}}
    tools = [
        {"type": "agent_toolset_20260401", "configs": [free, free | {"name": "bash", "enabled": False}]},
        {"type": "custom", "name": "pay", "input_schema": {"type": "object"}},
    ]
    helper = {"type": "agent", "tools": [{"type": "mcp_toolset", "mcp_server_name": "crm"}]}
    api.agent |= {"tools": tools, "multiagent": {"type": "coordinator", "agents": [helper]}}
    with pytest.raises(ConfigError, match=r"Signoff: \*, custom:pay, mcp__crm__\*, read\. "):
        following(api)
    api.agent["tools"] = always_ask(tools)
    assert following(api, allow_ungated=["mcp__crm__*"]).unasked == ["Read"]


def test_a_call_carries_the_verdicts_that_came_before_it(session, server, token, monkeypatch):
    api, gate, sent = session(goal=None), Gate(server.url, token), {}
    admit = gate.admit

    def noting(request, **options):
        sent.setdefault(request.input["command"], []).append(
            request.evidence.get("checks") if request.evidence else None
        )
        return admit(request, **options)

    def grade(result, iteration):
        kinds = ("input", "output", "cache_read_input", "cache_creation_input")
        ids = {"outcome_id": "outc_1", "outcome_evaluation_start_id": "sevt_1", "iteration": iteration}
        usage = {f"{kind}_tokens": 1 for kind in kinds}
        api.emit("span.outcome_evaluation_end", result=result, explanation="No tests.", usage=usage, **ids)

    monkeypatch.setattr(gate, "admit", noting)
    grade("needs_revision", 0)
    api.script = [DEPLOY]
    api.say("Go on")
    follow(api.client, api.id, gate=gate, wait=False)
    grade("satisfied", 1)
    [call] = follow(api.client, api.id, gate=gate, wait=False).waiting_for
    rounds = [{"result": "needs_revision", "criteria": [], "explanation": "No tests."}]
    assert sent["make deploy"] == [{"result": "needs_revision", "rounds": rounds}] * 2
    assert checks_from_outcome(api.client.beta.sessions.events.list(api.id))["result"] == "satisfied"

    gate.client.cancel(call.id, "Something else comes first.")
    follow(api.client, api.id, gate=gate, wait=False)
    api.script = [use("bash", {"command": "make other"})]
    api.say("Now something else")
    follow(api.client, api.id, gate=gate, wait=False)
    assert sent["make other"] == [None]
