"""Who is told, and that they are told whatever breaks on the way."""

import subprocess
import sys
import threading
from contextlib import contextmanager

from harness.api import ok
from harness.server import wait_until
from harness.slack import CHANNEL

from approvals.models import Outbox
from notifications.models import Delivery


def told(site, call):
    return sorted(to for mail in site.mailbox.about(call["url"]) for to in mail.to)


@contextmanager
def down(service):
    service.stop()
    try:
        yield
    finally:
        service.start()


@contextmanager
def frozen(site, name):
    process = site.child(name)
    with site.connect() as database:  # not in the middle of planning, which would stop other schedulers too
        database.execute("SELECT pg_advisory_lock(hashtextextended('notifications:planning', 0))")
        process.suspend()
    try:
        yield
    finally:
        process.resume()


def wait_for_error(site, call, channel):
    return wait_until(lambda: [error for _, error in site.deliveries(call, channel) if error], "a failure")[0]


def test_each_reviewer_and_the_channel_are_told_once_and_the_log_says_so(site):
    call, message = site.announced(command="make deploy", goal="Ship the fix")
    assert told(site, call) == list(site.reviewers)
    mail = site.mailbox.about(call["url"])[0]
    assert mail.subject == f"Approval needed: {call['summary']}"
    for body in (mail.text, mail.html, message.text):
        assert all(part in body for part in (call["summary"], "Risk: ", "builder", "Ship the fix"))
    assert f'href="{call["url"]}"' in mail.html
    assert message.buttons["Review"]["url"] == call["url"]
    assert site.events(call) == [*(("email", email) for email in site.reviewers), ("slack", CHANNEL)]


def test_a_call_that_policy_allows_is_not_announced(site):
    call = site.agent.submit(tool="Read", input={"file_path": "/srv/app/README.md"})
    assert call["status"] == "approved"
    site.settle()
    assert not told(site, call) and not site.slack.about(call["url"])


def test_nothing_crosses_workspaces(site):
    call = site.other_agent.submit()
    site.settle()
    assert told(site, call) == [site.outsider]
    assert not site.slack.about(call["url"])


def test_opening_the_link_decides_nothing(site):
    call, _ = site.announced()
    link = site.mailbox.about(call["url"])[0].text.splitlines()[1]
    assert "/accounts/login/" in site.reviewer.http.get(link).headers["location"]
    assert site.agent.read(call)["status"] == "pending"


def test_an_unknown_outcome_is_announced_and_retired_when_it_is_settled(site):
    call, _ = site.announced()
    site.reviewer.approve(call)
    ok(site.agent.claim(call))
    site.sql("UPDATE approvals_call SET deadline = now() WHERE id = %s", call["id"])
    assert site.agent.read(call)["status"] == "unknown"
    site.settle()
    mails = site.mailbox.about(call["url"], to=site.reviewers[0])
    assert [mail.subject.split(":")[0] for mail in mails] == ["Approval needed", "Outcome unknown"]
    first, second = site.slack.about(call["url"])
    assert not first.buttons and list(second.buttons) == ["Review"]
    assert "never reported back" in second.text

    ok(site.agent.post(f"calls/{call['id']}/outcome", status="succeeded"))
    site.settle()
    assert not second.buttons and "Succeeded" in second.text


def test_a_call_decided_before_it_is_planned_is_not_announced(site):
    with frozen(site, "scheduler"):
        call = site.agent.submit()
        site.reviewer.approve(call)
    site.settle()
    assert not site.deliveries(call, "email") and not site.deliveries(call, "slack")


def test_a_mail_outage_loses_nothing_and_announces_only_what_still_matters(site):
    with down(site.mailbox):
        waiting, decided = site.agent.submit(), site.agent.submit()
        site.slack.wait_for(decided["url"])
        site.reviewer.approve(decided)
        assert "Can't send through 127.0.0.1" in wait_for_error(site, waiting, "email")
        site.sql("UPDATE accounts_user SET is_active = false WHERE email = %s", site.reviewers[0])
    try:
        site.settle()
    finally:
        site.sql("UPDATE accounts_user SET is_active = true")
    assert told(site, waiting) == [site.reviewers[1]]
    assert told(site, decided) == []


def test_a_slack_outage_loses_neither_posts_nor_redraws(site):
    earlier, message = site.announced()
    with down(site.slack):
        call = site.agent.submit()
        site.mailbox.wait_for(call["url"])
        site.reviewer.approve(earlier)
        assert "Can't reach Slack" in wait_for_error(site, call, "slack")
    site.settle()
    assert len(site.slack.about(call["url"])) == 1
    assert not message.buttons


def test_a_mail_server_that_hangs_does_not_hold_up_slack(site):
    site.mailbox.stalled, before = True, site.mailbox.stalls
    calls = [site.agent.submit() for _ in range(8)]  # more than the worker has threads
    wait_until(lambda: site.mailbox.stalls > before)
    calls.append(site.agent.submit())
    for call in calls:
        site.slack.wait_for(call["url"])
    assert site.mailbox.stalls == before + 1
    site.mailbox.stalled = False
    site.settle()
    assert all(told(site, call) == list(site.reviewers) for call in calls)


def test_one_bad_address_affects_nobody_else(site):
    gone, greylisted = site.reviewers
    site.mailbox.refusals |= {gone: "550 5.1.1 No such user", greylisted: "450 Try later"}
    call = site.agent.submit()
    wait_until(lambda: sum(bool(error) for _, error in site.deliveries(call, "email")) == 2)
    site.mailbox.refusals.clear()
    site.settle()
    assert told(site, call) == [greylisted]
    failure = ("failed", "The mail server said 550 5.1.1 No such user")
    assert site.deliveries(call, "email") == [failure, ("sent", "")]
    assert site.events(call, "notification.failed") == [("email", gone)]


def test_slack_is_left_alone_for_as_long_as_it_asks(site):
    before = len(site.slack.requests)
    site.slack.fail_next("ratelimited", status=429, retry_after=2)
    calls = [site.agent.submit() for _ in range(3)]
    site.settle()
    refused, following = (at for at, _, _ in site.slack.requests[before : before + 2])
    assert following - refused >= 2
    assert [len(site.slack.about(call["url"])) for call in calls] == [1, 1, 1]


def test_a_wrong_set_up_is_named_and_loses_nothing(site):
    site.slack.fail_next("not_in_channel")
    _, message = site.announced()
    assert "Approve" in message.buttons
    assert "not_in_channel. Check SIGNOFF_SLACK_CHANNEL, and invite the app" in site.server.log


def test_blocks_that_slack_refuses_give_way_to_a_link(site):
    site.slack.fail_next("msg_blocks_too_long")
    _, message = site.announced()
    assert list(message.buttons) == ["Review"]


def test_a_deleted_message_is_not_redrawn_for_ever(site):
    call, message = site.announced()
    site.slack.messages.remove(message)
    site.reviewer.approve(call)
    site.settle()
    assert site.deliveries(call, "slack") == [("sent", "Slack said message_not_found")]


def test_a_call_decided_while_its_message_is_on_the_way_loses_its_buttons(site):
    site.slack.stalled = True
    call = site.agent.submit()
    message = site.slack.wait_for(call["url"])
    site.reviewer.approve(call)
    wait_until(lambda: not site.sql("SELECT 1 FROM approvals_outbox"))
    site.slack.stalled = False
    wait_until(lambda: not message.buttons, "the redraw")
    assert ("slack", CHANNEL) in site.events(call)


def test_a_worker_killed_mid_send_loses_nothing(site):
    site.mailbox.stalled, before = True, site.mailbox.stalls
    call = site.agent.submit()
    wait_until(lambda: site.mailbox.stalls > before)
    site.child("worker").kill()
    site.mailbox.stalled = False
    site.settle()
    assert told(site, call) == list(site.reviewers)


def test_an_emptied_broker_loses_nothing(site):
    with frozen(site, "worker"):
        call = site.agent.submit()
        wait_until(lambda: site.sql("SELECT count(*) FROM pgmq.q_celery")[0][0] >= 2)
        site.sql("DELETE FROM pgmq.q_celery")
    site.settle()
    assert told(site, call) == list(site.reviewers) and site.slack.about(call["url"])


@contextmanager
def another_scheduler(site, **env):
    command = [sys.executable, "-m", "signoff.children", "scheduler"]
    env |= site.server.environment()
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_two_schedulers_send_nothing_twice(site):
    listeners = "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN signoff'"
    before = site.sql(listeners)
    with another_scheduler(site) as second:
        wait_until(lambda: site.sql(listeners) > before)
        calls = [site.agent.submit() for _ in range(40)]
        site.settle()
        assert second.poll() is None
    assert all(told(site, call) == list(site.reviewers) for call in calls)
    assert all(len(site.slack.about(call["url"])) == 1 for call in calls)


def test_a_dead_broker_stops_neither_the_scheduler_nor_deadlines(site, closed_port):
    broker = f"amqp://127.0.0.1:{closed_port}"
    with frozen(site, "scheduler"), another_scheduler(site, SIGNOFF_BROKER_URL=broker) as scheduler:
        patience = threading.Timer(60, scheduler.kill)
        patience.start()
        call = site.agent.submit()
        complained = any("Can't reach the broker" in line for line in scheduler.stderr)
        patience.cancel()
        assert complained
        overdue = site.agent.submit(expires_in=0.1)
        status = "SELECT status FROM approvals_call WHERE id = %s"
        wait_until(lambda: site.sql(status, overdue["id"]) == [("expired",)])
    site.settle()
    assert told(site, call) == list(site.reviewers)


def test_with_no_channel_the_outbox_is_just_emptied(agent):
    call = agent.submit()
    wait_until(lambda: not Outbox.objects.filter(call=call["id"]).exists())
    assert not Delivery.objects.exists()


def test_no_message_holds_a_secret(site):
    secret = "hunter2-s3cret"
    command = f"curl -H 'Authorization: Bearer {secret}' https://example.com"
    call, message = site.announced(command=command, goal=f"Log in with password={secret}")
    ok(site.reviewer.decide(call, "deny", reason=f"Rotate token={secret} first"))
    site.settle()
    mails = [mail.text for mail in site.mailbox.about(call["url"])]
    assert "Bearer [secret]" in message.text
    assert mails
    for text in (str(site.slack.about(call["url"])), *mails):
        assert "password=[secret-" in text
        assert secret not in text
