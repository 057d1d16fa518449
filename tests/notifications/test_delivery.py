"""Who is told, and that they are told whatever breaks on the way."""

import subprocess
import sys
import threading
from contextlib import contextmanager

from harness.api import ok
from harness.server import wait_until

from approvals.models import Outbox
from notifications.models import Delivery


def test_each_reviewer_is_told_once_and_the_review_page_says_so(office, new_office):
    new_office()  # whose reviewers must hear nothing
    call = office.agent.submit()
    office.settle()
    assert office.told(call) == office.reviewers
    page = office.first.look(call["url"]).text
    assert all(f"told {email} by email" in page for email in office.reviewers)


def test_a_call_that_policy_allows_is_not_announced(office):
    call = office.agent.submit(tool="Read", input={"file_path": "/srv/app/README.md"})
    office.settle()
    assert call["status"] == "approved" and not office.told(call)


def test_a_call_decided_before_it_is_planned_is_not_announced(site, office):
    with site.frozen("scheduler"):
        call = office.first.approve(office.agent.submit())
    office.settle()
    assert not office.deliveries(call)


def test_opening_the_link_decides_nothing(site, office):
    call = office.agent.submit()
    link = site.mailbox.wait_for(call["url"]).text.splitlines()[1]
    assert "/accounts/login/" in office.first.http.get(link).headers["location"]
    assert call["summary"] in office.first.look(link).text
    assert office.agent.read(call)["status"] == "pending"


def test_emails_about_one_call_make_one_thread(office):
    call = office.agent.submit()
    office.settle()
    office.second.send(call["url"], action="hand_over", to=f"person {office.first.id}")
    office.settle()
    office.lose_track_of(office.first.approve(call))
    office.settle()
    mails = office.mails(office.first)
    assert [mail.subject.removesuffix(call["summary"]) for mail in mails] == [
        "[Approval needed] ",
        "Re: [Handed over] ",
        "Re: [Outcome unknown] ",
    ]
    ids = [mail.message["Message-ID"] for mail in mails]
    assert len(set(ids)) == 3
    assert [mail.message["In-Reply-To"] for mail in mails] == [None, *ids[:2]]
    assert mails[2].message["References"].split() == ids[:2]
    assert len(office.mails(office.second)) == 2


def test_low_risks_are_left_out_but_not_hand_overs_or_unknown_outcomes(office):
    office.first.choose(lowest_risk="destructive")
    mild, grave = office.agent.submit("touch notes"), office.agent.submit("rm -r /srv/data")
    office.settle()
    assert (office.told(mild), office.told(grave)) == ([office.second.name], office.reviewers)
    office.second.send(mild["url"], action="hand_over", to=f"person {office.first.id}")
    office.settle()
    office.lose_track_of(office.first.approve(mild))
    office.settle()
    assert office.told(mild).count(office.first.name) == 2


def test_a_hand_over_to_a_team_reaches_its_members(site, office):
    team = site.insert("accounts_team", workspace_id=office.id, name="Operations")
    site.insert("accounts_team_members", team_id=team, user_id=office.second.id)
    call = office.agent.submit()
    office.first.send(call["url"], action="hand_over", to=f"team {team}")
    office.settle()
    assert office.told(call) == [*office.reviewers, office.second.name]


def test_only_the_last_of_several_hand_overs_is_announced(site, office):
    def hand_to(person):
        assert office.first.send(call["url"], action="hand_over", to=f"person {person.id}").is_success

    call = office.agent.submit()
    office.settle()
    with site.down(site.mailbox):
        hand_to(office.first)
        office.wait_for_error(call)
        with site.frozen("scheduler"):
            hand_to(office.first)
            hand_to(office.second)
        site.planned()
    office.settle()
    assert office.told(call) == [*office.reviewers, office.second.name]


def test_a_mail_outage_loses_nothing_and_announces_only_what_still_matters(site, office):
    with site.down(site.mailbox):
        waiting, decided = office.submit_many(2)
        assert "Can't send through 127.0.0.1" in office.wait_for_error(waiting)
        office.second.approve(decided)
        site.sql("UPDATE accounts_user SET is_active = false WHERE id = %s", office.first.id)
    office.settle()
    assert (office.told(waiting), office.told(decided)) == ([office.second.name], [])


def test_with_slack_and_mail_down_all_that_still_wait_are_announced_afterwards(site, new_office):
    office = new_office(site.sql("SELECT id FROM accounts_workspace WHERE name = 'default'")[0][0])
    with site.down(site.mailbox), site.down(site.slack):
        calls = office.submit_many(80)
        for call in calls[50:]:
            office.first.approve(call)
        assert office.wait_for_error(calls[0]) and office.wait_for_error(calls[0], "slack")
    office.settle()
    waiting = sorted(call["id"] for call in calls[:50])
    assert office.logged() == [(call, email) for call in waiting for email in office.reviewers]
    assert [call for call, _ in office.logged(channel="slack")] == waiting
    (mail,), (message,) = office.mails(office.first), site.slack.messages
    assert "50 calls need" in mail.subject and "50 calls need" in message.text

    calls = office.submit_many(500)
    office.settle()
    assert {call["id"] for call in calls} <= {call for call, _ in office.logged(channel="slack")}
    assert len(site.slack.messages) <= 5


def test_one_bad_address_affects_nobody_else_and_an_admin_can_retry(site, office, new_office):
    gone, greylisted = office.reviewers
    site.mailbox.refusals |= {gone: "550 5.1.1 No <b>such</b> user", greylisted: "450 Try later"}
    call = office.agent.submit()
    wait_until(lambda: office.count("error <> ''") == 2)
    del site.mailbox.refusals[greylisted]
    office.settle()
    assert office.told(call) == [greylisted]
    assert f"could not tell {gone} by email" in office.first.look(call["url"]).text
    page = office.admin.look("/settings/deliveries").text
    assert all(part in page for part in ("550 5.1.1 No &lt;b&gt;such", "Given up", gone, call["summary"]))

    site.mailbox.refusals.clear()
    ((failed,),) = site.sql("SELECT id FROM notifications_delivery WHERE state = 'failed'")
    assert "Trying 0 again" in new_office().admin.send("/settings/deliveries", retry=failed).text
    assert office.first.send("/settings/deliveries", retry=failed).status_code == 403
    assert office.admin.send("/settings/deliveries", retry="x").status_code == 422
    assert "Trying 1 again" in office.admin.send("/settings/deliveries", retry=failed).text
    office.settle()
    assert office.told(call) == office.reviewers
    assert "No delivery has failed" in office.admin.look("/settings/deliveries").text


def test_a_retry_does_not_announce_what_was_decided_meanwhile(site, office):
    site.mailbox.refusals[office.first.name] = "550 No such user"
    call = office.agent.submit()
    office.settle()
    site.mailbox.refusals.clear()
    office.first.approve(call)
    assert "Trying 1 again" in office.admin.send("/settings/deliveries", retry="all").text
    office.settle()
    assert not office.mails(office.first)


def test_a_worker_killed_mid_send_loses_nothing(site, office):
    site.mailbox.stalled, before = True, site.mailbox.stalls
    call = office.agent.submit()
    wait_until(lambda: site.mailbox.stalls > before)
    site.child("worker").kill()
    site.mailbox.stalled = False
    office.settle()
    assert office.told(call) == office.reviewers


def test_an_emptied_broker_loses_nothing(site, office):
    with site.frozen("worker"):
        call = office.agent.submit()
        site.planned()
        wait_until(lambda: site.sql("DELETE FROM pgmq.q_celery RETURNING 1"))
    office.settle()
    assert office.told(call) == office.reviewers


@contextmanager
def another_scheduler(site, **env):
    command = [sys.executable, "-m", "signoff.children", "scheduler"]
    env |= site.server.environment()
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_two_schedulers_announce_nothing_twice(site, office):
    listeners = "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN signoff'"
    before = site.sql(listeners)
    with another_scheduler(site) as second:
        wait_until(lambda: site.sql(listeners) > before)
        calls = office.submit_many(40)
        office.settle()
        assert second.poll() is None
    assert office.logged() == sorted((call["id"], email) for call in calls for email in office.reviewers)


def test_a_dead_broker_stops_neither_the_scheduler_nor_deadlines(site, office, closed_port):
    broker = f"amqp://127.0.0.1:{closed_port}"
    with site.frozen("scheduler"), another_scheduler(site, SIGNOFF_BROKER_URL=broker) as scheduler:
        patience = threading.Timer(60, scheduler.kill)
        patience.start()
        call = office.agent.submit()
        complained = any("Can't reach the broker" in line for line in scheduler.stderr)
        patience.cancel()
        assert complained
        overdue = office.agent.submit(expires_in=0.1)
        status = "SELECT status FROM approvals_call WHERE id = %s"
        wait_until(lambda: site.sql(status, overdue["id"]) == [("expired",)])
    office.settle()
    assert office.told(call) == office.reviewers


def test_with_no_channel_the_outbox_is_just_emptied(agent):
    call = agent.submit()
    wait_until(lambda: not Outbox.objects.filter(call=call["id"]).exists())
    assert not Delivery.objects.filter(call=call["id"]).exists()


def test_no_email_holds_a_secret(office):
    secret = "hunter2-s3cret"
    command = f"curl -H 'Authorization: Bearer {secret}' https://example.com"
    call = office.agent.submit(command, goal=f"Log in with password={secret}")
    office.settle()
    (mail,) = office.mails(office.first)
    assert all("password=[secret-" in part and secret not in part for part in (mail.text, mail.html))
    assert secret in ok(office.agent.get(f"calls/{call['id']}"))["goal"]
