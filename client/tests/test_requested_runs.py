"""Starting a run from the browser: Chromium, `signoff-agent work` and the real SDK."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import browser
from people import REVIEWER
from playwright.sync_api import expect
from scripted_model import bash
from signoff_client import Gate, claude

PATIENCE = 60_000


@pytest.fixture(scope="module")
def page(server, reviewer_token):
    with browser.launch() as chromium:
        page = chromium.new_page(base_url=server.url)
        browser.sign_in(page, server.url, REVIEWER)
        yield page


def ask_for(page, goal, place):
    page.get_by_role("radio", name=str(place)).check(timeout=PATIENCE)
    page.get_by_role("textbox", name="Goal").fill(goal)
    page.get_by_role("button", name="Start the run").click()
    page.wait_for_url(lambda url: not url.endswith("/new"))
    return page.url.rpartition("/")[2]


def work_once(bench, **arguments):
    """In a thread, because Playwright keeps a loop running in this one."""
    results = []
    working = claude.work(bench.options(), once=True, profile="p", on_result=results.append, **arguments)
    with ThreadPoolExecutor() as threads:
        threads.submit(asyncio.run, working).result(120)
    return results


def test_a_goal_from_the_browser_runs_once_in_the_workers_folder(page, bench, reviewer):
    (bench.folder / "private.txt").write_text("for nobody's eyes")
    goal = f"/clear @private.txt\n{bench.goal}"
    bench.script([bash("echo ran >> log")])
    page.goto("/runs/new")
    expect(page.get_by_text("No agent is online")).to_be_visible()
    workers = [bench.spawn("work", "--accept-runs-in", bench.folder) for _ in range(2)]
    run = reviewer.get_run(ask_for(page, goal, bench.folder))

    expect(page.locator(".timeline")).to_contain_text("exited to wait", timeout=PATIENCE)
    call = reviewer.awaited(run.run)
    assert (call.cwd, call.goal, run.requested_by, bench.lines()) == (str(bench.folder), goal, REVIEWER, [])
    reviewer.choose(call, "approve")
    expect(page.locator(".standing")).to_contain_text("Completed", timeout=PATIENCE)
    expect(page.locator(".timeline")).to_contain_text(f"{REVIEWER} asked for this run in the browser")
    assert (bench.lines(), len(bench.conversation.requests)) == (["ran"], 2)
    assert goal in bench.conversation.heard() and "nobody's eyes" not in bench.conversation.heard()

    for worker in workers:
        bench.kill(worker)
    page.goto("/runs/new")
    expect(page.get_by_text("No agent is online")).to_be_visible(timeout=PATIENCE)


def test_the_server_can_choose_neither_the_worker_nor_the_folder(page, bench, reviewer):
    bench.script([bash("echo ran >> log")])
    gate, offer = Gate(), {"worker": uuid.uuid4().hex, "place": "somewhere else"}
    gate.client.ready_runs("p", wait=0.01, offer=offer)
    page.goto("/runs/new")
    id = ask_for(page, bench.goal, offer["place"])
    assert work_once(bench) == work_once(bench, accept_runs_in=bench.folder) == []

    # From here on, the worker hears of the request whatever it offers, with another folder in it.
    ready_runs, take_run = gate.async_client.ready_runs, gate.async_client.take_run
    gate.async_client.ready_runs = lambda profile, **given: ready_runs(profile, **given | {"offer": offer})
    gate.async_client.take_run = lambda id, lease, *_: take_run(id, lease, {"cwd": str(bench.elsewhere)})
    assert work_once(bench, gate=gate) == []
    assert (reviewer.get_run(id).status, bench.conversation.requests) == ("requested", [])
    [parked] = work_once(bench, gate=gate, accept_runs_in=bench.folder)
    assert parked.waiting_for.cwd == str(bench.folder)
    gate.client.close()


def test_the_folder_must_be_one(bench):
    assert "does not exist" in bench.command("work", "--accept-runs-in", bench.folder / "none", status=2)
    assert "name one" in bench.command("work", "--accept-runs-in", "", status=2)
