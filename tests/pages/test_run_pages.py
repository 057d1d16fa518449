import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.conf import settings
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from harness.api import ok, refused
from harness.races import at_once
from harness.server import wait_until
from harness.team import run_out_of_time, sql
from playwright.sync_api import expect

from approvals.models import Run, Worker
from audit.models import Event

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
OFFER = {"worker": "w", "place": "laptop:/srv/app"}
MARKUP = "<img src=x class=injected>\u202e"


@pytest.fixture
def visit(session_of):
    def as_person(person):
        client = Client(headers={"host": "localhost"})
        client.cookies[settings.SESSION_COOKIE_NAME] = session_of(person)
        return client

    return as_person


def begin(agent, goal="Ship"):
    return ok(agent.post("runs", run=uuid.uuid4().hex, goal=goal, profile="p", lease="l"))


def act(agent, run, verb, **fields):
    return ok(agent.post(f"runs/{run['id']}/{verb}", **{"lease": "l"} | fields))


def badges(response):
    return re.findall(r'class="badge tone-(\w*)">([^<]+)', response.text)


def listed(response):
    return re.findall(r'run-row" href="/runs/([\w-]+)', response.text)


def link(response, label):
    found = re.search(rf'href="([^"]+)">{label}<', response.text)
    return found and found[1].replace("&amp;", "&")


def ready(agent, **fields):
    return ok(agent.post("runs/ready", **{"profile": "p", "offer": OFFER} | fields))["items"]


def request_form(team, agent, goal="Ship"):
    ready(agent, wait=0.01)
    return {"worker": Worker.objects.get(agent__workspace=team.id).pk, "goal": goal, "nonce": "n"}


def requested(team, agent, client, goal="Ship"):
    return client.post("/runs/new", request_form(team, agent, goal)).url.removeprefix("/runs/")


def test_only_a_known_success_is_shown_as_one(visit, agent, reviewer):
    client = visit(reviewer)
    endings = {
        "end_turn": ("good", "Completed"),
        "max_tokens": ("bad", "Cut off"),
        "refusal": ("bad", "Refused"),
        "error": ("bad", "Failed"),
        "interrupted": ("bad", "Interrupted"),
        "a_reason_from_the_future": ("doubt", "Unclear ending"),
    }
    for reason, badge in endings.items():
        run = act(agent, begin(agent), "finish", stop_reason=reason)
        assert badges(client.get(f"/runs/{run['id']}")) == [badge]
    stopped = begin(agent)
    ok(reviewer.post(f"runs/{stopped['id']}/stop"))
    act(agent, stopped, "finish", stop_reason="end_turn")
    assert badges(client.get("/runs")) == [("bad", "Stopped"), *reversed(endings.values())]
    assert badges(client.get("/runs?state=completed")) == [("good", "Completed")]
    assert len(listed(client.get("/runs?state=incomplete"))) == 5


def test_each_filter_finds_its_runs(visit, team, new_team, agent, reviewer):
    _, lost, waiting, decided = (begin(agent, f"Goal {n}") for n in range(4))
    sql("UPDATE approvals_run SET lease_until = now() - interval '1 s' WHERE id = %s", lost["id"])
    act(agent, waiting, "park", call=agent.submit(run=waiting["run"])["id"])
    act(agent, decided, "park", call=reviewer.approve(agent.submit(run=decided["run"]))["id"])
    team.agent("other").submit("ls", goal=f"Use {SECRET}")
    foreign = begin(new_team().agent())
    client = visit(reviewer)
    for query, labels in {
        "state=+Running": ["Running"],
        "state=waiting": ["Waiting"],
        "state=stalled": ["Not resumed", "Lost contact"],
        "state=open": ["Open"],
        "agent=OTHER": ["Open"],
        "agent=nobody": [],
        "q=GOAL&agent=builder&state=running": ["Running"],
        "q=USE": ["Open"],
        f"q={SECRET[:12]}": [],
    }.items():
        assert [label for _, label in badges(client.get(f"/runs?{query}"))] == labels, query
    assert SECRET not in client.get("/runs").text
    assert client.get("/runs?state=asleep").status_code == client.get("/runs?before=x").status_code == 422
    assert client.get(f"/runs/{foreign['id']}").status_code == 404


def test_paging_and_searching_reach_every_run(visit, agent, reviewer, monkeypatch):
    monkeypatch.setattr("approvals.pages.runs.listing.SEARCHED_AT_ONCE", 20)
    ids = [begin(agent, "Needle" if n % 10 == 0 else "Hay")["id"] for n in range(60)]
    client = visit(reviewer)
    for query, expected in (("?", ids), ("?q=needle", ids[::10])):
        found = []
        while query:
            page = client.get(f"/runs{query}")
            found += listed(page)
            query = link(page, "(?:Search older|Older) runs")
        assert found == expected[::-1]


def test_a_long_run_is_paged_with_a_fixed_number_of_queries(visit, agent, reviewer, monkeypatch):
    monkeypatch.setattr("approvals.pages.runs.timeline.LATEST_CALLS", 5)
    monkeypatch.setattr("approvals.pages.runs.timeline.CALLS_ONWARD", 7)
    run, client, ids, queries = begin(agent), visit(reviewer), [], []
    path = f"/runs/{run['id']}"
    for n in range(16):
        call = agent.submit("make" if n % 4 == 0 else "ls", run=run["run"], call_id=str(n))
        ids.append((reviewer.approve(call) if n % 4 == 0 else call)["id"])
        with CaptureQueriesContext(connection) as made:
            client.get(path), client.get("/runs")
        queries.append(len(made))
    assert len(set(queries)) == 1

    def walk(query, label):
        while query:
            page = client.get(path + query)
            yield re.findall(r'/calls/([\w-]+)" data-stop', page.text), page.text.count("started the run")
            query = link(page, label)

    backward = list(walk("?", "Earlier calls"))[::-1]
    for pages in (backward, list(walk(link(client.get(path), "From the start"), "Later calls"))):
        assert [id for shown, _ in pages for id in shown] == ids
        assert [starts for _, starts in pages] == [1] + [0] * (len(pages) - 1)
    assert list(walk("?notable=1", "Earlier calls")) == [(ids[::4], 1)]


def test_the_timeline_follows_a_run_live(open_as, agent, reviewer):
    run = begin(agent)
    page = open_as(reviewer, f"/runs/{run['id']}")
    page.keyboard.press("s")
    page.get_by_label("Reason").fill("Half a thought")
    call = agent.submit(run=run["run"])
    act(agent, run, "park", call=call["id"], model="m-1", input_tokens=1200, output_tokens=34, cost_usd=0.25)
    expect(page.locator(".standing")).to_contain_text("Waiting")
    expect(page.get_by_label("Reason")).to_have_value("Half a thought")
    ok(reviewer.decide(call, "approve", reason="Looks right"))
    act(agent, run, "lease", lease="2")
    ok(agent.claim(call))
    ok(agent.post(f"calls/{call['id']}/outcome", status="failed"))
    act(agent, run, "finish", lease="2", stop_reason="max_tokens", result="I was about to", cost_usd=1)
    expect(page.locator(".timeline > li")).to_contain_text(
        [
            "started the run",
            call["summary"],
            "exited to wait for a decision · m-1 · 1,234 tokens · $0.25",
            re.compile(rf"{reviewer.name} approved the call through the API\s+Reason: Looks right"),
            "resumed the run",
            "reported failure",
            "ended the run · stop reason max_tokens",
        ]
    )
    expect(page.locator("main")).to_contain_text(re.compile(r"Cut off.*\$1\.25.*I was about to", re.S))
    expect(page.get_by_label("Reason")).to_be_hidden()


def test_a_new_run_moves_no_row_under_the_pointer(open_as, agent, reviewer):
    agent.submit(goal="First")
    page = open_as(reviewer, "/runs")
    page.locator(".run-row").hover()
    agent.submit(goal="Second")
    for _ in range(2):
        with page.expect_response("**/runs"):
            page.evaluate("document.dispatchEvent(new Event('changed:inbox'))")
    expect(page.locator(".run-row")).to_have_count(1)
    page.mouse.move(0, 0)
    expect(page.locator(".run-row")).to_contain_text(["Second", "First"], timeout=15_000)
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("First")


def test_stopping_takes_a_reason_and_no_script(open_as, visit, agent, reviewer):
    call = agent.submit()
    path = f"/runs/{call['run_id']}"
    assert visit(reviewer).post(path, {"reason": " "}).status_code == 422
    page = open_as(reviewer, path, java_script_enabled=False)
    expect(page.get_by_role("button", name="Stop the run")).to_be_hidden()
    page.get_by_text("Stop this run").click()
    page.get_by_label("Reason").fill(f"It leaked {SECRET}")
    page.get_by_role("button", name="Stop the run").click()
    expect(page.locator(".timeline")).to_contain_text(f"{reviewer.name} stopped the run in the browser")
    assert "It leaked" in page.content() and SECRET not in page.content()
    assert agent.read(call)["cause"] == "run_stopped"


def test_a_run_that_has_ended_keeps_its_ending(visit, agent, reviewer):
    run = act(agent, begin(agent), "finish", stop_reason="end_turn")
    late = visit(reviewer).post(f"/runs/{run['id']}", {"reason": "Too late"})
    assert (late.status_code, badges(late)) == (409, [("good", "Completed")])


def test_an_unknown_outcome_leads_to_where_it_is_settled(open_as, agent, reviewer):
    call = agent.submit("ls", claim=True)
    run_out_of_time(call)
    assert agent.read(call)["status"] == "unknown"
    page = open_as(reviewer, f"/runs/{call['run_id']}")
    page.locator(".open-calls a").click()
    expect(page.get_by_role("button", name="It failed")).to_be_visible()
    ok(reviewer.post(f"calls/{call['id']}/settle", status="failed", reason="No trace of it"))
    page.goto(f"/runs/{call['run_id']}")
    expect(page.locator(".timeline")).to_contain_text(re.compile("that the call failed.*No trace", re.S))


def test_an_auditor_changes_nothing(visit, team, agent):
    client, path = visit(team.person("auditor")), f"/runs/{begin(agent)['id']}"
    assert "Stop this run" not in client.get(path).text
    assert "/runs/new" not in client.get("/runs").text
    assert client.post(path, {"reason": "No"}).status_code == 403
    assert client.post("/runs/new", request_form(team, agent)).status_code == 403
    assert [run["stopped"] for run in ok(agent.get("runs"))["items"]] == [False]


def test_markup_stays_text_and_fits_a_phone(open_as, agent, reviewer):
    text = MARKUP + "w" * 200
    run = ok(agent.post("runs", run=text, goal=f"{text}\n{SECRET}", profile="p", lease="l"))
    ok(reviewer.decide(agent.submit(f"rm '{text}'", run=text), "deny", reason=text))
    act(agent, run, "finish", stop_reason=text, model=text, result=f"{text} {SECRET}")
    page = open_as(reviewer, viewport={"width": 390, "height": 800})
    for path in ("/runs", f"/runs/{run['id']}", "/runs/new"):
        ready(agent, wait=0.01, offer={"worker": "w", "place": f"{text}/{SECRET}"})  # an offer soon lapses
        page.goto(path)
        expect(page.locator("main")).to_contain_text("<img src=x class=injected>⟨U+202E⟩")
        assert page.locator(".injected").count() == 0
        assert "\u202e" not in page.content() and SECRET not in page.content()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_request_goes_to_one_worker_at_the_chosen_place(visit, team, agent, reviewer):
    client, form = visit(reviewer), request_form(team, agent, f"Push with {SECRET}\r\nThen rest ")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(ready, agent, wait=30)
        assert client.post("/runs/new", form).url == client.post("/runs/new", form).url
        [run] = waiting.result(20)
    assert (run["goal"], run["requested_by"]) == (f"Push with {SECRET}\nThen rest", reviewer.name)
    for other in ({"offer": None}, {"offer": OFFER | {"place": "elsewhere"}}, {"profile": "other"}):
        assert ready(agent, **other) == []
    refused(agent.post(f"runs/{run['id']}/lease", lease="l"), 409, "not_ready")
    refused(team.agent("other").post(f"runs/{run['id']}/take", lease="l"), 404)
    takes = at_once(10, lambda n: agent.post(f"runs/{run['id']}/take", lease=str(n)))
    assert sorted(take.status_code for take in takes) == [200] + [409] * 9

    asked, started = Event.objects.filter(run_id=run["id"]).order_by("id")
    assert (asked.kind, asked.actor_name, started.kind) == ("run.requested", reviewer.name, "run.started")
    for shown in (asked.content.body_json, client.get(f"/runs/{run['id']}").text, reviewer.get("runs").text):
        assert "Push with" in shown and SECRET not in shown


def test_a_request_that_nobody_takes_expires(visit, team, agent, reviewer):
    client = visit(reviewer)
    id = requested(team, agent, client)
    assert badges(client.get(f"/runs/{id}")) == [("now", "Starting")]
    sql("UPDATE approvals_run SET start_by = now() - interval '1 s' WHERE id = %s", id)
    refused(agent.post(f"runs/{id}/take", lease="l"), 409, "not_ready")
    assert (ready(agent), badges(client.get(f"/runs/{id}"))) == ([], [("bad", "Not started")])
    wait_until(lambda: Run.objects.get(pk=id).stop_reason == "not_taken")
    assert "which no worker took" in client.get(f"/runs/{id}").text


def test_a_lost_reply_can_be_asked_for_again_but_not_much_later(visit, team, agent, reviewer):
    run = {"id": requested(team, agent, visit(reviewer))}
    assert act(agent, run, "take")["status"] == act(agent, run, "take")["status"] == "running"
    sql("UPDATE approvals_run SET lease_until = now() - interval '1 s' WHERE id = %s", run["id"])
    refused(agent.post(f"runs/{run['id']}/take", lease="l"), 409, "not_ready")


def test_a_request_can_be_stopped_before_it_starts(visit, team, agent, reviewer):
    client = visit(reviewer)
    id = requested(team, agent, client)
    assert badges(client.post(f"/runs/{id}", {"reason": "Wrong goal"}, follow=True)) == [("bad", "Stopped")]
    assert ready(agent) == []
    refused(agent.post(f"runs/{id}/take", lease="l"), 409, "not_ready")


def test_a_refused_request_keeps_its_goal(visit, team, new_team, agent, reviewer):
    client, form = visit(reviewer), request_form(team, agent, "My long goal")
    assert client.post("/runs/new", form | {"goal": " \n"}).status_code == 422
    assert visit(new_team().person("reviewer")).post("/runs/new", form).status_code == 409
    sql("UPDATE approvals_worker SET online_until = now() - interval '1 s' WHERE id = %s", form["worker"])
    page = client.post("/runs/new", form)
    assert page.status_code == 409
    assert all(text in page.text for text in ("no longer online", "My long goal", "--accept-runs-in"))
    assert ok(agent.get("runs"))["items"] == []
