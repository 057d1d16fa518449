"""Routing, several approvals, time, and a policy that changes under a call. The log is checked after each."""

import html
import re

import pytest
from django.test import Client
from django.urls import reverse
from harness.api import ok, refused
from harness.races import at_once
from harness.rules import age, asking
from harness.server import wait_until
from harness.team import events, sql
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from accounts import actions as accounts
from accounts.models import Team, User
from approvals import integrity
from approvals.actions.rejudging import remind_and_escalate
from approvals.models import Call
from common.executors import run
from policy.actions import apply_policy

HOUR = 3600
OTHER = {"command": "make release"}


@pytest.fixture(autouse=True)
def log_agrees(team):
    yield
    report = integrity.check(team.id)
    assert report.calls and not report.count, report.findings


@pytest.fixture
def rules(team):
    return lambda *each: apply_policy(team.operator, asking(*each))


@pytest.fixture
def people(team):
    return [team.person("reviewer") for _ in range(3)]


class Pages:
    def __init__(self, person):
        self.client = Client(HTTP_HOST="127.0.0.1")
        self.client.force_login(User.objects.get(email=person.name))

    def text(self, path):
        response = self.client.get(path, follow=True)
        assert response.status_code == 200
        return words(response)

    def decide(self, call, action="approve", **form):
        return self.client.post(path_of(call), {"action": action, "digest": call["digest"]} | form)

    def listed(self, view):
        page = self.client.get(f"/?view={view}", headers={"X-Part": "list"})
        return set(re.findall(r'<li id="row-([^"]+)"', page.text))


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def path_of(call):
    return f"/calls/{call['id']}"


def kinds(call):
    return [each.kind.removeprefix("call.") for each in events(call)]


def approvers(call):
    return [each["by"] for each in call["approvals"]]


def nudged(call, seconds):
    age(sql, call, seconds)
    run(remind_and_escalate())
    return kinds(call)


def test_one_person_is_not_two_through_two_channels(rules, agent, people):
    rules({"approvals": 2})
    first, second, _ = people
    call = agent.submit()
    assert first.approve(call)["status"] == "pending"
    again = Pages(first).decide(call)
    assert again.status_code == 409 and "waits for 1 more approval from any reviewer" in words(again)
    refused(first.decide(call, "approve"), 409, "waits_for_others")
    refused(agent.claim(call), 409, "not_approved")
    assert approvers(second.approve(call)) == [first.name, second.name]
    assert ok(agent.claim(call))["claimed"]
    assert kinds(call) == ["submitted", "voted", "approved", "claimed"]


def test_one_person_is_not_two_in_a_race(rules, agent, people):
    rules({"approvals": 2})
    call = agent.submit()
    statuses = at_once(50, lambda _: people[0].decide(call, "approve").status_code)
    assert sorted(statuses) == [200] + [409] * 49
    assert kinds(call) == ["submitted", "voted"]
    statuses = at_once(50, lambda n: people[n % 3].decide(call, "approve").status_code)
    assert statuses.count(200) == 1 and kinds(call) == ["submitted", "voted", "approved"]
    assert len(set(approvers(agent.read(call)))) == 2


def test_an_edit_discards_approvals_and_counts_once(rules, agent, people):
    rules({"approvals": 2})
    first, second, _ = people
    call = first.approve(agent.submit())
    refused(first.decide(call, "edit", input=call["input"]), 409, "waits_for_others")
    own = ok(first.decide(call, "edit", input=OTHER))
    assert (own["status"], approvers(own)) == ("pending", [first.name])
    back = ok(second.decide(own, "edit", input=call["input"], reason="As it was"))
    assert (back["status"], approvers(back)) == ("pending", [second.name])
    refused(first.decide(own, "approve"), 409, "stale_digest")
    pages = Pages(first)
    for path in (path_of(call), f"{path_of(call)}/record", f"/runs/{call['run_id']}"):
        assert "through the API, which then waited for others" in pages.text(path)
    assert "As it was" in first.approve(back)["message"]
    assert f"{first.name} approved the call" in pages.text(f"/runs/{call['run_id']}")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    moves=st.lists(
        st.tuples(st.integers(0, 2), st.sampled_from(["approve"] * 4 + ["edit", "edit", "deny"])), max_size=7
    )
)
def test_every_sequence_needs_all_three_since_the_last_edit(rules, agent, people, moves):
    rules({"approvals": 3})
    call, expected, given_by = agent.submit(), "pending", set()
    for n, (who, action) in enumerate(moves):
        more = {"edit": {"input": {"command": f"make part-{n}"}}, "deny": {"reason": "No"}}.get(action, {})
        is_legal = expected == "pending" and not (action == "approve" and who in given_by)
        assert people[who].decide(call, action, **more).status_code == (200 if is_legal else 409)
        if is_legal:
            given_by = {who} if action == "edit" else given_by | {who}
            expected = "denied" if action == "deny" else "approved" if len(given_by) == 3 else "pending"
        call = agent.read(call)
        assert call["status"] == expected


def test_routing_takes_each_rules_people_and_any_denial(team, rules, agent, people):
    member, named, outsider = people
    accounts.change_team(team.operator, "Finance", [member.name])
    rules({"teams": ["finance"]}, {"name": "Second", "people": [named.name]})
    call, doomed = agent.submit(), agent.submit()
    assert "team finance" in refused(outsider.decide(call, "approve"), 403)["detail"]
    refused(outsider.decide(call, "edit", input=OTHER), 403)
    assert [each.approve(call)["status"] for each in (member, named)] == ["pending", "approved"]
    member.approve(doomed)
    assert ok(outsider.decide(doomed, "deny", reason="No"))["status"] == "denied"
    refused(named.decide(doomed, "approve"), 409, "already_decided")

    accounts.change_team(team.operator, "Finance", remove=[member.name])
    refused(agent.claim(call), 409, "not_approved")
    assert kinds(call)[-1] == "reopened"


def test_the_requester_is_the_starter_or_else_acts_for_or_else_the_owner(team, rules, agent, people):
    owner, customer, starter = people
    rules({"not_requester": True})
    unknown = agent.submit()
    assert "doesn't know who that is" in Pages(owner).text(path_of(unknown))
    accounts.change_agent(team.operator, agent.name, owner=owner.name)
    owned, told = agent.submit(), agent.submit(acts_for=customer.name.upper())
    run_id = agent.submit("ls", run="asked", acts_for=customer.name)["run_id"]
    sql("UPDATE approvals_run SET requested_by = %s WHERE id = %s", starter.name, run_id)
    started = agent.submit(run="asked", call_id="2")
    for call, kept_out, other in (
        (owned, owner, starter),
        (told, customer, owner),
        (started, starter, customer),
    ):
        assert "acts for you" in refused(kept_out.decide(call, "approve"), 403)["detail"]
        refused(kept_out.decide(call, "edit", input=OTHER), 403)
        assert other.approve(call)["status"] == "approved"
    assert "names nobody of this workspace" in Pages(owner).text(
        path_of(agent.submit(acts_for="x@example.com"))
    )


def test_browser_only_even_for_an_edit_that_leads_under_the_rule(rules, agent, reviewer):
    rules({"when": 'input.command == "make release"', "browser_only": True})
    call = ok(reviewer.decide(agent.submit(), "edit", input=OTHER))
    assert call["status"] == "pending"
    assert "only in the browser" in refused(reviewer.decide(call, "approve"), 403)["detail"]
    pages = Pages(reviewer)
    assert pages.listed("all") == {call["id"]}
    assert pages.decide(call).status_code == 302 and agent.read(call)["status"] == "approved"


def test_reminders_escalation_and_expiry(team, rules, agent, people):
    first, lead, _ = people
    accounts.change_team(team.operator, "Leads", [lead.name])
    timing = {"remind_after": "1h", "escalate_after": "3h", "escalate_to": "leads", "expires_after": "5h"}
    rules({"people": [first.name]} | timing)
    call, left = agent.submit(), agent.submit()
    assert "Escalates to team leads at" in Pages(lead).text(path_of(call))
    assert nudged(call, HOUR - 60) == ["submitted"]
    assert nudged(call, 120) == nudged(call, 60) == ["submitted", "reminded"]
    assert nudged(call, HOUR)[1:] == ["reminded"] * 2
    refused(lead.decide(call, "approve"), 403)
    assert nudged(call, HOUR)[3:] == nudged(call, 60)[3:] == ["escalated"]
    assert Pages(lead).listed("teams") == {call["id"]}
    assert lead.approve(call)["status"] == "approved"
    age(sql, left, 5 * HOUR)
    assert (agent.read(left)["status"], agent.read(left)["cause"]) == ("expired", "undecided")


def test_an_expiry_goes_with_its_rule_and_never_outlasts_the_agents(rules, agent):
    def hours_left(call):
        row = Call.objects.get(pk=call["id"])
        return round((row.deadline - row.created_at).total_seconds() / HOUR)

    usual = hours_left(agent.submit())
    rules({"expires_after": "1000h"})
    call, hurried = agent.submit(), agent.submit(expires_in=HOUR)
    assert (hours_left(call), hours_left(hurried)) == (1000, 1)
    rules({"reason": "No hurry."})
    wait_until(lambda: "rejudged" in kinds(hurried), "the new policy")
    assert (hours_left(call), hours_left(hurried)) == (usual, 1)


def test_a_new_policy_judges_waiting_calls_and_approves_none(rules, agent, reviewer):
    calls = [agent.submit(f"make {name}") for name in ("stricter", "denied", "allowed")]
    rules(
        {"when": 'input.command == "make stricter"', "approvals": 2},
        {"name": "No", "when": 'input.command == "make denied"', "then": "deny"},
        {"name": "Yes", "when": 'input.command == "make allowed"', "then": "allow"},
    )
    wait_until(lambda: all(len(kinds(call)) == 2 for call in calls), "the new policy")
    assert [agent.read(call)["status"] for call in calls] == ["pending", "denied", "pending"]
    assert [reviewer.approve(call)["status"] for call in calls[::2]] == ["pending", "approved"]
    assert "Version 1 , rule Check, said ask" in Pages(reviewer).text(f"{path_of(calls[0])}/record")


def test_a_claim_meets_the_new_policy(rules, agent, people):
    first, second, _ = people
    short = ok(first.decide(agent.submit(), "edit", input=OTHER, reason="Safer"))
    banned = first.approve(agent.submit("make banned"))
    rules({"approvals": 2}, {"name": "No", "when": 'input.command == "make banned"', "then": "deny"})
    for call, status in ((short, "pending"), (banned, "denied")):
        refused(agent.claim(call), 409, "not_approved")
        assert agent.read(call)["status"] == status
        assert first.name in Pages(second).text(f"/runs/{call['run_id']}")
    refused(first.decide(short, "approve"), 409, "waits_for_others")
    ok(second.decide(short, "approve", reason="Fine by me"))
    rules({"approvals": 3})
    refused(agent.claim(short), 409, "not_approved")
    people[2].approve(short)
    assert "The editor's reason: Safer" in ok(agent.claim(short))["message"]


def test_the_inbox_holds_only_what_one_can_help_with(team, rules, agent, people):
    member, named, outsider = people
    accounts.change_team(team.operator, "Finance", [member.name])
    plain = agent.submit(tool="refund", input={})
    rules({"teams": ["finance"], "people": [named.name], "approvals": 2})
    call, pages = agent.submit(), [Pages(each) for each in people]
    routed = {call["id"]}
    assert pages[0].listed("teams") == pages[1].listed("mine") == pages[2].listed("others") == routed
    assert pages[2].listed("all") == {plain["id"]} and not pages[0].listed("attention")
    member.approve(call)
    assert not pages[0].listed("teams") and pages[0].listed("others") == pages[1].listed("mine") == routed
    assert Pages(team.person("auditor")).listed("all") == routed | {plain["id"]}

    seen = pages[2].client.get(f"{path_of(call)}/edit", follow=True)
    assert "Policy sends this call to team finance" in words(seen) and "Policy version 1" in words(seen)
    assert f"Approved by {member.name}" in words(seen)
    assert 'data-key="a"' not in seen.text and 'data-key="e"' not in seen.text and 'data-key="d"' in seen.text
    late = pages[2].decide(call)
    assert late.status_code == 409 and "Yours was not recorded" in words(late)
    person = lambda each: f"person {User.objects.get(email=each.name).pk}"  # noqa: E731
    for to in (person(outsider), person(member), f"team {Team.objects.get(workspace=team.id).pk}"):
        assert "add an approval. This call waits for" in words(pages[2].decide(call, "hand_over", to=to))
    assert pages[2].decide(call, "hand_over", to=person(named)).status_code == 302


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"approvals": 2}, "needs 2 approvals from any reviewer, and only 1 person can approve"),
        ({"teams": ["finance"]}, "There is no team finance"),
        ({"people": ["gone@example.com"]}, "gone@example.com is not a reviewer here"),
        ({"not_requester": True}, "is left out, because the run acts for them"),
    ],
)
def test_too_few_reviewers_need_attention_until_there_are_enough(team, rules, agent, reviewer, rule, cause):
    rules(rule)
    call, pages = agent.submit(acts_for=reviewer.name), Pages(reviewer)
    assert cause in pages.text(path_of(call)) and cause in pages.text(f"{path_of(call)}/record")
    assert pages.listed("attention") == {call["id"]}
    newcomer = team.person("reviewer", email=rule.get("people", [None])[0])
    accounts.change_team(team.operator, "finance", [newcomer.name])
    assert "Not enough people" not in pages.text(path_of(call)) and not pages.listed("attention")


def test_approving_together_tells_recorded_from_approved(rules, agent, people):
    first, second, _ = people
    rules({"approvals": 2})
    fresh, half, own = (agent.submit() for _ in range(3))
    second.approve(half)
    first.approve(own)
    form = {f"digest-{call['id']}": call["digest"] for call in (fresh, half, own)}
    form |= {"do": "approve", "call": [fresh["id"], half["id"], own["id"]]}
    client = Pages(first).client
    assert "Waits for 2 approvals from any reviewer" in words(client.get(reverse("bulk"), form))
    done = words(client.post(reverse("bulk"), form))
    assert "Approved 1 call Your approval of 1 call is recorded" in done and "1 left out" in done
    assert [agent.read(call)["status"] for call in (fresh, half, own)] == ["pending", "approved", "pending"]
