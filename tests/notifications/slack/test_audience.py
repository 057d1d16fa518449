"""Who hears of a call that rules route, by email and in Slack."""

import pytest
from harness.api import ok, refused
from harness.rules import age, asking
from harness.server import wait_until

HOUR = 3600


def apply(office, *rules):
    office.site.sql(
        """INSERT INTO policy_version (workspace_id, number, source, author, created_at)
        SELECT %s, count(*) + 1, %s, '', now() FROM policy_version WHERE workspace_id = %s""",
        *(office.id, asking(*rules), office.id),
    )


def add_team(office, name, *members):
    team_id = office.site.insert("accounts_team", workspace_id=office.id, name=name)
    for each in members:
        office.site.insert("accounts_team_members", team_id=team_id, user_id=each.id)
    return team_id


def add_channel(room, *team_ids):
    name = f"#team-{team_ids[0]}"
    for team_id in team_ids:
        room.site.insert("slack_destination", workspace_id=room.office.id, team_id=team_id, channel=name)
    return room.slack.add_channel(name)


def happened(office, kind):
    wait_until(lambda: office.audit_kinds(kind), kind)
    office.settle()


def headlines(office, person):
    office.settle()
    return [mail.subject.split("[")[1].split("]")[0] for mail in office.mails(person)]


def test_email_follows_approvals_edits_reminders_and_escalation(office):
    first, second = office.first, office.second
    lead, outsider = office.person("lead", "reviewer"), office.person("outsider", "reviewer")
    add_team(office, "Finance", first, second)
    add_team(office, "Leads", lead)
    second.choose(lowest_risk="destructive")
    timing = {"remind_after": "2h", "escalate_after": "3h", "escalate_to": "leads"}
    apply(office, {"teams": ["finance"], "approvals": 2} | timing)
    call = office.agent.submit("mkdir build")
    office.settle()
    first.approve(call)
    age(office.site.sql, call, 2 * HOUR)
    happened(office, "call.reminded")
    age(office.site.sql, call, HOUR)
    happened(office, "call.escalated")
    assert f"Approvals so far: {first.name}" in office.mails(lead)[0].text
    ok(second.decide(call, "edit", input={"command": "mkdir dist"}))
    assert headlines(office, first) == ["Approval needed", "Edited, approval needed"]
    assert headlines(office, second) == ["Approval needed", "Still waiting"]
    assert headlines(office, lead) == ["Escalated", "Edited, approval needed"]
    assert not office.mails(outsider) and not office.mails(office.admin)


def test_new_routing_tells_only_newcomers_and_a_reopening_only_who_is_lacking(office):
    first, second = office.first, office.second
    apply(office, {"people": [first.name]})
    call = office.agent.submit()
    office.settle()
    assert office.told(call) == [first.name]
    apply(office, {"people": office.reviewers})
    happened(office, "call.rejudged")
    assert office.told(call) == office.reviewers
    first.approve(call)
    apply(office, {"approvals": 2})
    refused(office.agent.claim(call), 409, "not_approved")
    office.settle()
    assert office.told(call) == [first.name, second.name, second.name]


def test_an_approval_drops_only_the_approvers_unsent_message(office):
    apply(office, {"approvals": 2})
    with office.site.down(office.site.mailbox):
        call = office.agent.submit()
        office.wait_for_error(call)
        office.first.approve(call)
        office.site.planned()
    office.settle()
    assert office.told(call) == [office.second.name]


def test_admins_hear_when_nobody_can_approve(office):
    apply(office, {"teams": ["nowhere"]})
    call = office.agent.submit()
    assert headlines(office, office.admin) == ["Too few can approve"]
    assert "There is no team nowhere" in office.mails(office.admin)[0].text
    assert office.told(call) == [office.admin.name]


def test_slack_counts_a_person_once_and_redraws_the_teams_one_message(room):
    office, lead = room.office, room.office.person("lead", "reviewer")
    shared = add_channel(room, add_team(office, "A", room.first), add_team(office, "B", room.second))
    leads = add_channel(room, add_team(office, "Leads", lead))
    timing = {"remind_after": "2h", "escalate_after": "3h", "escalate_to": "leads"}
    apply(office, {"teams": ["a", "b"], "approvals": 2} | timing)
    call, message = room.announced()
    assert message.channel == shared
    assert "Your approval is recorded. This call still waits for 1 more" in room.refusal(message)
    refused(room.first.decide(call, "approve"), 409, "waits_for_others")
    room.settle()
    assert f"Approvals so far: {room.first.name}" in message.text and "Approve" in message.buttons
    age(room.site.sql, call, 2 * HOUR)
    happened(office, "call.reminded")
    age(room.site.sql, call, HOUR)
    happened(office, "call.escalated")
    copies = room.slack.about(call["url"])
    assert [each.channel for each in copies] == [shared, shared, leads]
    room.click(copies[1], user=room.second.member)
    room.settle()
    assert room.status(call) == "approved" and not any(each.buttons for each in copies)


@pytest.mark.parametrize("direct_messages", [True, False])
def test_a_named_person_is_sent_to_the_browser_and_the_channel_spared_if_it_can_be(room, direct_messages):
    room.prefer(room.first, direct_messages, "destructive")
    room.prefer(room.second, direct_messages=True)
    apply(room.office, {"people": [room.first.name], "browser_only": True})
    _, message = room.announced("mkdir build")
    assert message.channel == (f"D{room.first.member}" if direct_messages else room.channel_id)
    assert list(message.buttons) == ["Deny", "Redirect", "Review"] and "only in the browser" in message.text
