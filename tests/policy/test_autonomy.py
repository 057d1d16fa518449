"""Backtests, proposals, sampling and incidents, on the real server."""

import html
import re
import uuid

import pytest
from django.test import Client
from harness.api import ok, refused
from harness.team import events

from accounts.models import User
from approvals.autonomy.replaying import replay
from audit.models import Event
from policy.actions import apply_policy, source_of
from policy.models import Grant, Suspension

MAKE = "rules:\n  - {name: Builds, when: 'subcommand.startsWith(\"make\")', then: allow%s}\n"
EARNED = MAKE % ", earned: true, sample: 50%"


def browsing(person):
    client = Client(HTTP_HOST="localhost")
    client.force_login(User.objects.get(email=person.name))
    return client


def text(response):
    return html.unescape(response.getvalue().decode())


def result_of(team, source, **options):
    return list(replay(team.id, source, **options))[-1]


def kinds(team):
    return list(Event.objects.filter(workspace_id=team.id).order_by("id").values_list("kind", flat=True))


def first_with(status, agent, command="make all"):
    return next(call for _ in range(60) if (call := agent.submit(command, claim=True))["status"] == status)


@pytest.fixture
def admin(team):
    return team.person("admin", "reviewer")


def test_a_backtest_puts_first_what_people_objected_to(team, agent, admin):
    approved, denied, redirected, edited, erased = (agent.submit(f"make t{n}") for n in range(5))
    admin.approve(approved)
    ok(admin.decide(denied, "deny", reason="No"))
    ok(admin.decide(redirected, "redirect", instruction="Test first"))
    ok(admin.decide(edited, "edit", input={"command": "ls"}))
    ok(admin.decide(erased, "deny", reason="No"))
    ok(admin.post(f"calls/{erased['id']}/erase"))
    agent.submit("cat a"), agent.submit("ls"), agent.submit(tool="refund", input={"amount": "900"})
    draft = MAKE % "" + (
        "  - {name: No cats, when: subcommand == 'cat', then: deny}\n"
        "  - {name: Lists, when: subcommand == 'ls', then: ask}\n"
        "  - {name: Large, when: tool == 'refund' && input.amount > 500, then: ask, approvals: 2}\n"
    )

    result = result_of(team, draft)
    report = result.report
    assert [(str(each.id), each.objection) for each in report.newly_allowed.examples] == [
        (edited["id"], "edited"),
        (redirected["id"], "redirected"),
        (denied["id"], "denied"),
    ]
    assert report.newly_allowed.examples[0].summary == edited["summary"]
    assert [calls.count for _, calls in result.changes] == [4, 1, 1, 0, 1]
    counts = {name: (each.matches, each.failures.count) for name, each in report.rules.items()}
    assert counts == {"Builds": (4, 0), "No cats": (1, 0), "Lists": (1, 0), "Large": (0, 1)}
    assert (report.replayed, result.erased) == (7, 1)
    assert "older calls were not replayed" in result_of(team, draft, most=2).scope

    page = text(browsing(admin).post("/policy/backtest", {"source": draft, "based_on": "0"}))
    assert page.index("<progress") < page.index(f"/calls/{denied['id']}") < page.index("Interruptions saved")
    assert "“Large” failed to evaluate on 1 call" in page and f'name="source" value="{draft}"' in page
    assert "policy.applied" not in kinds(team)


def test_the_command_prints_links(team, agent, reviewer, tmp_path):
    call = agent.submit("make all")
    ok(reviewer.decide(call, "deny", reason="No"))
    (tmp_path / "draft.yaml").write_text(MAKE % "")
    said = team.server.cli("policy", "backtest", str(tmp_path / "draft.yaml"), "--workspace", team.name)
    assert re.search(f"reported them: 1\n  http.*/calls/{call['id']}  denied", said)
    assert "Interruptions saved: 1" in said


def test_a_draft_with_errors_goes_back_to_the_editor(admin):
    response = browsing(admin).post("/policy/backtest", {"source": "rules:\n  - nmae: mine", "based_on": "0"})
    assert response.status_code == 422
    assert re.search(r"<textarea[^>]*>\s*rules:\n  - nmae: mine", text(response))


def test_grants_and_sampling_make_no_difference_by_themselves(team, new_team, agent, reviewer):
    apply_policy(team.operator, EARNED)
    first_with("pending", agent), first_with("running", agent)
    ok(reviewer.decide(agent.submit("git commit -m a", run="r"), "approve", remember=True))
    assert agent.submit("git commit -m a", run="r", call_id="2")["status"] == "approved"
    new_team().agent().submit("git commit -m a")

    assert not any(calls.count for _, calls in result_of(team, EARNED.replace("Builds", "Renamed")).changes)
    commits = EARNED + "  - {name: Commits, when: subcommand == 'git commit', then: %s}\n".replace(
        "%s", "THEN"
    )
    assert result_of(team, commits.replace("THEN", "allow")).report.saved.count == 1
    assert result_of(team, commits.replace("THEN", "ask")).report.added.count == 1


def test_a_backtest_is_no_way_to_guess_a_secret(team, agent, reviewer):
    command = "curl -H 'Authorization: Bearer zq8Xw3LpK9vTm2Rd7' https://example.com && ls"
    agent.submit(command, goal="Use password=zq8Xw3LpK9vTm2Rd7")
    ok(reviewer.decide(agent.submit(command), "edit", input={"command": "ls"}))
    rules = [
        f"  - {{name: r{n}, when: '{when}', then: deny}}\n"
        for guess in ("zq8X", "example")
        for n, when in (
            (f"i{guess}", f'input.command.contains("{guess}")'),
            (f"g{guess}", f'run.goal.contains("{guess}")'),
            (f"e{guess}", f'effects.exists(e, e.text.contains("{guess}"))'),
        )
    ]
    report = result_of(team, "rules:\n" + "".join(rules)).report
    assert [each.matches for each in report.rules.values()] == [0, 0, 0, 2, 0, 2]
    assert report.with_secrets == 2


def proposed(client):
    return re.findall(r'name="proposal" value="(\w+)"', text(client.get("/policy/autonomy")))


def test_a_rule_is_proposed_dismissed_accepted_and_barred_by_an_incident(team, agent, reviewer, admin):
    apply_policy(team.operator, "# Ours\nrules: []  # none yet\n")
    calls = [agent.submit(f"git commit -m fix{n}") for n in range(20)]
    for n, call in enumerate(calls[1:]):
        (admin, reviewer)[n % 2].approve(call)
    client = browsing(admin)
    assert proposed(client) == []
    admin.approve(calls[0])
    [proposal] = proposed(client)
    page = text(client.get("/policy/autonomy"))
    assert "Approved unchanged 20 of 20 times by 2 people in 20 runs, no failures" in page

    def act(action, id=proposal, by=client):
        return by.post("/policy/autonomy", {"action": action, "proposal": id}).status_code

    assert [act(each, by=browsing(reviewer)) for each in ("accept", "dismiss", "restore", "reinstate")] == [
        403
    ] * 4
    assert act("accept", uuid.uuid4().hex) == 409
    assert (act("dismiss"), proposed(client), act("accept")) == (302, [], 409)
    assert (act("restore"), proposed(client)) == (302, [proposal])
    assert agent.submit("git commit -m more")["status"] == "pending"

    assert (act("accept"), act("accept"), proposed(client)) == (302, 409, [])
    source = source_of(team.id)
    assert source.startswith("# Ours\nrules:  # none yet\n") and source.endswith(
        "earned: true\n    sample: 10%\n"
    )
    ran = first_with("running", agent, "git commit -m more")
    assert {
        team.agent("other").submit("git commit -m more")["status"],
        agent.submit("git push")["status"],
    } == {"pending"}

    apply_policy(team.operator, "rules: []")
    assert proposed(client) == [proposal]
    ok(reviewer.post(f"calls/{ran['id']}/incident", reason="It committed a key"))
    Suspension.objects.filter(workspace=team.id).delete()
    assert proposed(client) == []
    ok(agent.post(f"calls/{ran['id']}/outcome", status="succeeded"))
    ok(admin.post(f"calls/{ran['id']}/erase"))
    assert proposed(client) == []


@pytest.mark.parametrize(
    "refusal", [{"action": "deny", "reason": "No"}, {"action": "redirect", "instruction": "No"}]
)
def test_refusing_a_sample_suspends_the_rule_until_it_is_reinstated(team, agent, admin, refusal):
    apply_policy(team.operator, EARNED)
    admin.approve(first_with("pending", agent))
    unclaimed = next(call for _ in range(60) if (call := agent.submit("make all"))["status"] == "approved")
    sampled = first_with("pending", agent)
    ok(admin.decide(sampled, **refusal))

    assert events(sampled)[-1].kind == "policy.rule_suspended"
    assert {agent.submit("make all")["status"] for _ in range(12)} == {"pending"}
    refused(agent.claim(unclaimed), 409)
    client = browsing(admin)
    page = text(client.get("/policy/autonomy"))
    assert f'refused <a href="/calls/{sampled["id"]}"' in page and re.search(r"sampled · 1 refused", page)
    assert "Suspended, and so left out: Builds" in result_of(team, EARNED).scope

    form = {"action": "reinstate", "suspension": Suspension.objects.get(workspace=team.id).pk}
    assert [client.post("/policy/autonomy", form).status_code for _ in range(2)] == [302, 409]
    assert kinds(team).count("policy.rule_reinstated") == 1
    first_with("running", agent)


def test_asking_again_is_no_second_draw(team, agent):
    apply_policy(team.operator, EARNED)
    call = {"run": "r", "tool": "Bash", "input": {"command": "make all"}, "cwd": "/srv/app", "queue": False}
    drawn = next(str(n) for n in range(60) if agent.post("calls", call_id=str(n), **call).status_code == 409)
    assert {agent.post("calls", call_id=drawn, **call).status_code for _ in range(12)} == {409}


def test_an_incident_suspends_the_rule_and_revokes_the_grant(team, new_team, agent, reviewer):
    apply_policy(team.operator, EARNED)
    ran, waiting = first_with("running", agent), first_with("pending", agent)
    path = f"calls/{ran['id']}/incident"
    refused(reviewer.post(path, reason="  "), 422)
    refused(agent.post(path, reason="Mine"), 403)
    refused(team.person("auditor").post(path, reason="Mine"), 403)
    refused(new_team().person("reviewer").post(path, reason="Theirs"), 404)
    refused(reviewer.post(f"calls/{waiting['id']}/incident", reason="Early"), 409, "not_run")

    client = browsing(reviewer)
    assert f"/{path}" in text(client.get(f"/calls/{ran['id']}"))
    assert "suspend the earned rule “Builds”" in text(client.get(f"/{path}"))
    assert "It wiped the cache" in text(
        client.post(f"/{path}", {"reason": "It wiped the cache"}, follow=True)
    )
    assert Suspension.objects.get(workspace=team.id).cause == "incident"
    refused(reviewer.post(path, reason="Again"), 409, "already_reported")

    ok(reviewer.decide(agent.submit("git commit -m a", run="r"), "approve", remember=True))
    granted = agent.submit("git commit -m a", run="r", call_id="2", claim=True)
    ok(reviewer.post(f"calls/{granted['id']}/incident", reason="Wrong branch"))
    assert Grant.objects.get(workspace=team.id).revoked_at
    assert agent.submit("git commit -m a", run="r", call_id="3")["status"] == "pending"
