"""Finding calls and reading their records, through the API."""

import random
import uuid
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from harness.api import ok, refused
from harness.server import wait_until
from harness.team import run_out_of_time, sql
from hypothesis import given
from hypothesis import strategies as st

from accounts.access import hashed, holder_of
from approvals.actions import submitting
from approvals.actions.deciding import decide
from approvals.history import finding, times
from approvals.history.filters import Filters, matching
from approvals.models import Call
from approvals.requests import Submission, decision_from
from common.executors import run
from common.ids import first_id_at

PARIS = ZoneInfo("Europe/Paris")


def actor_of(caller):
    return run(holder_of(hashed(caller.token)))


def found(caller, **filters):
    ids = [call["id"] for call in ok(caller.get("calls", **filters))["items"]]
    exported = matching(actor_of(caller), Filters.parse(filters)).order_by("-id")
    assert ids == [str(call.id) for call in exported]
    return ids


def test_words_are_found_in_summaries_goals_and_everyones_reasons(agent, reviewer):
    first = agent.submit("rm -r cache", run="r", goal="Tidy the Café's Größe", reason="磁盘已满 it's stale")
    second = agent.submit("touch b", run="r", call_id="2")
    ok(reviewer.decide(second, "deny", reason="Frozen until Monday", alternative="Ask operations"))
    third = reviewer.approve(agent.submit("touch c"))
    ok(reviewer.post(f"calls/{third['id']}/revoke", reason="Approved by mistake"))
    one, two, three = first["id"], second["id"], third["id"]
    expected = {
        "DELETING cache": [one],
        " cafe ": [two, one],
        "GRÖSSE": [two, one],
        "磁盘": [one],
        "frozen, monday!": [two],
        "operation": [two],
        "mistake": [three],
        "until": [two],
        "frozen cache": [],
        "x' OR 1=1 -- %s & !:*": [],
    }
    assert {words: found(reviewer, q=words) for words in expected} == expected


def test_a_target_finds_every_call_that_touched_it(agent, reviewer):
    many = agent.submit("touch " + " ".join(f"logs/day-{n}.txt" for n in range(700)))["id"]
    folder = agent.submit("rm -r /data/Exports")["id"]
    beside = agent.submit("touch /data/exports-old/100%_a")["id"]
    table = agent.submit("psql -c 'DROP TABLE public.orders'")["id"]
    mail = agent.submit(tool="send_email", input={"to": "Pat@shop.example"})["id"]
    web = agent.submit("curl -d a https://api.shop.example/v1/items")["id"]
    edited = ok(reviewer.decide(agent.submit("rm old.txt"), "edit", input={"command": "touch new.txt"}))["id"]
    expected = {
        "/srv/app/logs/day-699.txt": [many],
        "logs/day-35": [many],
        "/srv/app/logs": [many],
        "/data/exp": [beside, folder],
        "\\data\\EXPORTS\\": [folder],
        "/data/exports/2026/a.csv": [folder],
        "/data/exports-old/100%_": [beside],
        "/data/exports-old/%": [],
        "orders": [table],
        "public.orders": [table],
        " pat@shop.example ": [mail],
        "shop.example": [mail],
        "http://api.shop.example/v1": [web],
        "old.txt": [edited],
        "/srv/app/new.txt": [edited],
    }
    assert {target: found(reviewer, target=target) for target in expected} == expected


def test_the_ways_of_not_running_stay_apart(agent, reviewer):
    calls = {name: agent.submit(run=name) for name in ("expired", "cancelled", "person", "rule")}
    run_out_of_time(calls["expired"])
    agent.read(calls["expired"])
    ok(agent.post(f"calls/{calls['cancelled']['id']}/cancel"))
    ok(reviewer.decide(calls["person"], "deny", reason="No", stop=True))
    calls["stop"] = agent.submit(run="person", call_id="2")
    # The default policy denies nothing.
    deny = "UPDATE approvals_call SET status = 'denied', cause = 'policy', deadline = NULL WHERE id = %s"
    sql(deny, calls["rule"]["id"])
    for name, call in calls.items():
        status = name if name in ("expired", "cancelled") else f"denied_by_{name}"
        assert found(reviewer, status=status) == [call["id"]]
    assert len(found(reviewer, status="Denied")) == 3
    assert len(found(reviewer, status="expired, denied_by_rule")) == 2
    assert found(reviewer, reviewer=reviewer.name.upper(), channel="api") == [calls["person"]["id"]]
    assert found(reviewer, channel="slack") == []


def test_no_search_reaches_a_secret_another_agent_or_another_workspace(team, new_team, agent, reviewer):
    secret = "ghp_" + "a1B2c3D4e5" * 4
    call = agent.submit(f"touch zebra {secret}", goal=f"Use {secret}", reason=f"With {secret}")
    ok(reviewer.decide(call, "deny", reason=f"Never {secret}"))
    assert found(agent, q="zebra") == found(reviewer, target="zebra") == [call["id"]]
    kept = sql(
        """SELECT words::text FROM approvals_terms WHERE call_id = %s
        UNION ALL SELECT key FROM approvals_target WHERE call_id = %s""",
        *[call["id"]] * 2,
    )
    assert "zebra" in str(kept)
    assert "a1b2" not in str(kept).lower()
    assert secret not in reviewer.get(f"calls/{call['id']}/record").text + reviewer.get("events").text
    stranger = new_team().person("auditor")
    for outsider in (team.agent("other"), stranger):
        assert found(outsider, q="zebra") == found(outsider, target="zebra") == []
    refused(stranger.get(f"calls/{call['id']}/record"), 404)
    assert ok(stranger.get("events", kind="calls"))["items"] == []
    refused(agent.get(f"calls/{call['id']}/record"), 403)
    refused(agent.get("events"), 403)


def test_an_erased_call_is_found_only_by_its_metadata(team, agent, reviewer):
    call = ok(reviewer.decide(agent.submit("rm zebra"), "deny", reason="Giraffe"))
    assert found(reviewer, q="zebra giraffe") == [call["id"]]
    ok(team.person("admin").post(f"calls/{call['id']}/erase"))
    assert found(reviewer, q="zebra") == found(reviewer, q="giraffe") == found(reviewer, target="/srv") == []
    assert found(reviewer, agent="BUILDER", tool="bash", channel="api") == [call["id"]]
    record = ok(reviewer.get(f"calls/{call['id']}/record"))
    assert record["versions"][0]["shown"] is None
    assert [event["content_gone"] for event in record["events"]] == [True, True, False]
    assert record["events"][-1]["text"].endswith("erased its content: on request")


def test_paging_neither_skips_nor_repeats_however_early_a_search_is_cut_short(team, reviewer, monkeypatch):
    dice, person = random.Random(3), actor_of(reviewer)
    agents = [actor_of(team.agent(name)) for name in ("one", "two")]
    start = datetime.now(UTC) - timedelta(days=400)
    with monkeypatch.context() as backdated:
        for n in range(120):
            moment = start + timedelta(days=dice.choice([0, 1, 200, dice.uniform(0, 399)]), seconds=n)
            backdated.setattr(
                submitting,
                "new_id",
                lambda at=moment: uuid.UUID(int=first_id_at(at).int + dice.getrandbits(60)),
            )
            command = (
                f"{dice.choice(['rm', 'touch', 'cat'])} {dice.choice('abc')}/{dice.choice(['red', 'blue'])}"
            )
            asked = Submission(
                run=str(n % 40), call_id=str(n), tool="Bash", input={"command": command}, cwd="/w"
            )
            call, *_ = run(submitting.submit(dice.choice(agents), asked))
            if call.asked and (action := dice.choice(["approve", "deny", "edit", ""])):
                extra = {"input": {"command": "cat c/green"}} if action == "edit" else {}
                run(
                    decide(
                        person,
                        call.id,
                        decision_from({"action": action, "digest": call.digest, "reason": "Fine"} | extra),
                    )
                )
            Call.objects.filter(pk=call.id).update(created_at=moment)
    options = {
        "q": ["red", "green", "blue fine", "absent"],
        "target": ["/w/a", "c/", "b/red/x"],
        "agent": ["one", "nobody"],
        "tool": ["bash"],
        "risk": ["read", "write,destructive"],
        "status": ["pending", "approved,denied_by_person"],
        "reviewer": [reviewer.name],
        "channel": ["api", "api,slack"],
        "since": ["300 days ago"],
        "until": ["100 days ago"],
        "run": ["7"],
    }
    monkeypatch.setattr(finding, "FIRST_WALK", 2)
    monkeypatch.setattr(finding, "MOST_AT_ONCE", 9)
    matched = cut_short = 0
    for _ in range(90):
        monkeypatch.setattr(finding, "LOOK_SECONDS", dice.choice([0, 0.003, 5, 5]))
        filters = Filters.parse(
            {name: dice.choice(options[name]) for name in dice.sample(list(options), dice.randint(1, 3))}
        )
        actor = dice.choice([person, person, agents[0]])
        pages = [run(finding.newest(actor, filters, 5))]
        while pages[-1].next:
            pages.append(run(finding.newest(actor, filters, 5, pages[-1].next)))
        expected = list(matching(actor, filters).order_by("-id").values_list("id", flat=True))
        assert [id for page in pages for id in page.ids] == expected, filters
        matched += bool(expected)
        cut_short += any(page.cut_short for page in pages)
    assert matched > 30
    assert cut_short > 5


@pytest.mark.parametrize(
    ("typed", "start", "hours"),
    [
        *[(day, "2026-01-30 23:00", 24) for day in ("2026-01-31", "31/1/2026", "01/31/2026", "31.01.2026")],
        *[(day, "2026-01-30 23:00", 24) for day in (" Sat, 31st JAN 2026", "January 31, 2026", "2026/1/31")],
        ("4/4/2026", "2026-04-03 22:00", 24),
        ("29 March 2026", "2026-03-28 23:00", 23),
        ("Sept 2026", "2026-08-31 22:00", 720),
        ("2026", "2025-12-31 23:00", 8760),
        ("31 Jan 2026 at 2pm", "2026-01-31 13:00", 1 / 60),
        ("2026-01-31 12:30 AM", "2026-01-30 23:30", 1 / 60),
        ("2026-01-31 14:00 UTC+2", "2026-01-31 12:00", 1 / 60),
        ("2026-01-31T14:00:00Z", "2026-01-31 14:00", 1 / 3600),
        ("2026-10-25 02:30 +0100", "2026-10-25 01:30", 1 / 60),
    ],
)
def test_dates_as_people_type_them(typed, start, hours):
    expected = datetime.fromisoformat(f"{start}Z")
    assert times.span_of(typed, PARIS) == (expected, expected + timedelta(hours=hours))


@given(st.lists(st.sampled_from([*"0129:/-+. tz", "jan", "2026", "9999", "31", "pm", "d", "today", "٣"])))
def test_any_text_is_a_span_or_a_message(parts):
    try:
        start, end = times.span_of("".join(parts), PARIS)
    except ValueError as error:
        assert str(error).startswith(("Write a date", "That could be", "There is no", "The clocks"))
    else:
        assert start <= end


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"since": "03/04/2026"}, "since: That could be 4 March 2026 or 3 April 2026"),
        ({"until": "2026-10-25 02:30", "zone": "europe/paris"}, "Add +0200 or +0100"),
        ({"since": "2026-01-31 14:00 EST"}, "since: Write a date"),
        ({"since": "2026-01-31T14:00:00 02:00"}, "since: Write a date"),
        ({"since": "today", "until": "2020"}, "until: This is before the start"),
        ({"zone": "../etc"}, "zone: Name a time zone"),
        ({"status": "gone"}, "status: Choose from pending"),
        ({"q": "a\0"}, "q: It must not contain a NUL"),
        ({"q": "?!"}, "q: Search for a word"),
        ({"target": "a" * 501}, "at most 500"),
    ],
)
def test_a_bad_filter_is_named(reviewer, filters, message):
    assert message in refused(reviewer.get("calls", **filters), 422)["detail"]


def test_a_record_keeps_each_version_as_it_was_shown(agent, reviewer):
    first = agent.submit("rm -r ../data", model="sample-model")
    edited = ok(reviewer.decide(first, "edit", input={"command": "touch note"}, reason="Too much"))
    ok(agent.claim(edited))
    ok(agent.post(f"calls/{first['id']}/outcome", status="succeeded", output="Touched"))

    def sealed():
        record = ok(reviewer.get(f"calls/{first['id']}/record"))
        return record if record["events"][-1]["seal_position"] is not None else None

    record = wait_until(sealed)
    for version, call in zip(record["versions"], (first, edited), strict=True):
        assert (version["input"], version["digest"]) == (call["input"], call["digest"])
        assert all(version["shown"][name] == call[name] for name in ("summary", "warnings", "effects"))
        assert version["policy"] == {"version": 0, "rules": [], "verdict": "ask", "why": call["why"]}
    assert [event["text"] for event in record["events"]] == [
        "builder submitted it",
        f"{reviewer.name} edited and approved it through the API",
        "builder started it",
        "builder reported success",
    ]
    assert record["run"]["model"] == "sample-model"


def test_events_are_worded_filtered_and_paged(team, agent, reviewer):
    auditor = team.person("auditor")
    reviewer.approve(agent.submit())

    def texts(caller, **filters):
        return [event["text"] for event in ok(caller.get("events", **filters))["items"]]

    assert f"Signoff added {reviewer.name} as reviewer" in texts(auditor, kind="roles")
    assert texts(auditor, kind="token.created")[-1].endswith("for builder")
    assert texts(auditor, person=reviewer.name) == [f"{reviewer.name} approved a call through the API"]
    assert texts(auditor, until="yesterday") == []
    assert texts(reviewer) == texts(auditor, kind="calls", since="1h ago")
    refused(auditor.get("events", kind="tokns"), 422)
    pages = [ok(auditor.get("events", limit=2))]
    while pages[-1]["next"]:
        pages.append(ok(auditor.get("events", limit=2, cursor=pages[-1]["next"])))
    logged = sql("SELECT id FROM audit_event WHERE workspace_id = %s ORDER BY id DESC", team.id)
    assert [(event["id"],) for page in pages for event in page["items"]] == logged


@pytest.mark.parametrize(
    ("command", "filters"),
    [
        ("mv /srv/docs /tmp/d", {"target": "/srv/docs/a.txt"}),
        ("rm -rf old", {"target": "old/x"}),
        ("chmod -R 777 /srv/keys", {"target": "/srv/keys/id"}),
        ("touch config/settings.py", {"target": "./config/settings.py"}),
        ("mail -s Hello pat@example.com", {"target": "@example.com"}),
        ("git push --force", {"q": "git push --force", "since": "last month"}),
    ],
)
def test_a_call_is_found_as_people_would_look_for_it(agent, reviewer, command, filters):
    agent.submit("touch other")
    call = agent.submit(command)
    assert found(reviewer, **filters) == [call["id"]]
