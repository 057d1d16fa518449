"""The whole loop: `signoff-agent`, the real SDK, real SMTP, a killed server and Chromium."""

import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from bench import Bench
from harness import browser
from harness.questions import TWO
from harness.server import Server, wait_until
from harness.slack import TEAM, USER, Slack
from harness.smtp import Mailbox
from people import REVIEWER, Reviewer
from review_page import ReviewPage
from scripted_model import bash, say, use

PROPOSED = "echo proposed >> log"
WAITING_FUNCTION = """
from signoff_client import gated, in_run
with in_run(run="function"):
    print(gated(lambda text: text.upper(), name="shout")("survived"))
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory, model):
    """A run for each test defers and exits, and its email arrives. Then the server is killed and started."""
    with Mailbox() as mailbox, Slack() as slack:
        server = Server(tmp_path_factory.mktemp("server"), mailbox.env | slack.env)
        with server, browser.launch() as chromium:
            server.add_user(REVIEWER, "reviewer")
            server.cli("user", "link-slack", REVIEWER, TEAM, USER)
            reviewer = Reviewer(server.url, server.user_token(REVIEWER))
            token = server.agent_token("builder")
            runs = {
                name: Bench(tmp_path_factory.mktemp(name), server.url, token, model, reviewer)
                for name in ("edit", "approve", "deny", "redirect", "ask in browser", "ask in slack")
            }
            for name, bench in runs.items():
                step = use(TWO["tool"], **TWO["input"]) if name.startswith("ask") else bash(PROPOSED)
                bench.script([say("I will add a line to the log."), step])
                bench.call = bench.start_command()
                mail = mailbox.wait_for(bench.call.url, to=REVIEWER)
                bench.link = re.search(r"http\S+/calls/[\w-]+", mail.text)[0]
                assert (bench.lines(), len(bench.conversation.requests)) == ([], 1)
            # These two are waiting on the server when it dies.
            worker = runs["approve"].spawn("work")
            program = [sys.executable, "-c", WAITING_FUNCTION]
            function = subprocess.Popen(program, env=runs["approve"].env, stdout=subprocess.PIPE, text=True)
            try:
                reviewer.awaited("function")
                server.kill()
                server.start()
                page = ReviewPage(chromium.new_page(), server.url, REVIEWER)
                yield SimpleNamespace(
                    server=server,
                    slack=slack,
                    reviewer=reviewer,
                    page=page,
                    runs=runs,
                    worker=worker,
                    function=function,
                )
            finally:
                function.kill()
                function.wait()
                for bench in runs.values():
                    bench.close()


def resume(bench):
    assert f"Run {bench.call.run} finished (end_turn)" in bench.command("work", "--once")
    assert bench.command("work", "--once") == ""


def test_an_edit_in_the_browser_runs_once_and_the_model_is_told(world):
    bench = world.runs["edit"]
    shown = world.page.text(bench.link)
    assert all(text in shown for text in (bench.goal, PROPOSED, "I will add a line", str(bench.folder)))
    world.page.edit(bench.link, "command", "echo edited >> log; echo Wrote $((1 + 1)) words")
    resume(bench)
    assert bench.lines() == ["edited"]
    assert len(bench.conversation.requests) == 2
    assert "A person edited this call" in bench.conversation.heard()
    assert "echo edited >> log" in bench.conversation.heard()
    assert world.reviewer.statuses(bench.call.run) == ["succeeded"]
    assert "Wrote 2 words" in world.page.text(bench.link)


def test_a_slack_button_wakes_a_worker_that_waited_through_the_restart(world):
    bench = world.runs["approve"]
    assert world.slack.click(world.server.url, world.slack.wait_for(bench.call.url)).status == 200
    wait_until(lambda: world.reviewer.get_run(bench.call.run_id).status == "finished", "the run to end")
    assert world.worker.stdout.readline() == f"Run {bench.call.run} finished (end_turn).\n"
    assert bench.command("work", "--once") == ""
    assert bench.lines() == ["proposed"]
    assert not bench.conversation.tool_results()[0].get("is_error")
    call = world.reviewer.get_call(bench.call.id)
    assert (call.status, call.decision["channel"]) == ("succeeded", "slack")


def test_a_denial_reaches_the_model_with_its_alternative(world):
    bench = world.runs["deny"]
    world.page.deny(bench.link, "That log is shared", "Write to your own file")
    resume(bench)
    [result] = bench.conversation.tool_results()
    assert all(
        text in result["content"] for text in ("denied", "That log is shared", "Write to your own file")
    )
    assert (bench.lines(), world.reviewer.statuses(bench.call.run)) == ([], ["denied"])


def test_a_redirect_is_the_next_thing_that_the_model_hears(world):
    bench = world.runs["redirect"]
    world.page.redirect(bench.link, "Leave the log and summarize the README")
    resume(bench)
    _, after = bench.conversation.requests
    last = [message for message in after["messages"] if message["role"] == "user"][-1]["content"][-1]
    assert (last["type"], last["text"].splitlines()[-1]) == ("text", "Leave the log and summarize the README")
    assert (bench.lines(), world.reviewer.statuses(bench.call.run)) == ([], ["redirected"])


@pytest.mark.parametrize("channel", ["browser", "slack"])
def test_a_question_defers_and_the_model_gets_its_answers(world, channel):
    bench = world.runs[f"ask in {channel}"]
    if channel == "browser":
        world.page.answer(bench.link, "Paris, France", "Lint, then types", "Unit")
    else:
        modal = world.slack.click(world.server.url, world.slack.wait_for(bench.call.url), "Answer").modal
        modal.submit(**{"choice-0": "Paris, France", "choice-1": ["Lint, then types", "Unit"]})
    resume(bench)
    [result] = bench.conversation.tool_results()
    assert not result.get("is_error")
    assert '"Which region?"="Paris, France"' in result["content"]
    assert '"Which checks?"="“Lint, then types”, Unit"' in result["content"]
    assert world.reviewer.statuses(bench.call.run) == ["answered"]


def test_a_gated_function_waits_through_the_restart(world):
    world.reviewer.choose(world.reviewer.awaited("function"), "approve")
    assert world.function.communicate(timeout=60)[0] == "SURVIVED\n"
