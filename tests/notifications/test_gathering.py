"""Bursts, floods and digests."""

import re

from harness.server import wait_until

from notifications.gathering import BURST


def calls_in(mail):
    found = re.match(r"([\d,]+) calls? needs? ", mail.subject)
    return int(found[1].replace(",", "")) if found else 1


def test_500_calls_become_a_few_emails_that_leave_none_out(office):
    calls = office.submit_many(500)
    office.settle()
    mails = office.mails(office.first)
    assert len(mails) <= BURST + 4 and sum(map(calls_in, mails)) == 500
    assert office.logged() == sorted((call["id"], email) for call in calls for email in office.reviewers)
    assert f"told {office.first.name} by email" in office.first.look(calls[-1]["url"]).text


def test_a_roundup_puts_the_gravest_first_and_leaves_out_the_decided(site, office):
    with site.frozen("worker"):
        calls = office.submit_many(40)
        grave = office.agent.submit("rm -r /srv/data")
        site.planned()
        office.first.approve(calls[0])
    office.settle()
    (mail,) = office.mails(office.first)
    assert mail.subject == f"40 calls need a person in team-{office.tag}"
    assert "1 destructive, 39 runs code" in mail.text and "And 15 more" in mail.text
    assert re.findall(r"http\S+/calls/\S+", mail.text)[0] == grave["url"] and not office.told(calls[0])
    assert grave["id"] in office.first.look(mail.text.splitlines()[1]).text


def test_a_flood_is_reported_ever_less_often_and_buries_no_unknown_outcome(site, office):
    with site.frozen("worker"):
        calls = office.submit_many(BURST + 1)
        site.planned()
    office.idle()
    for sent, pause in enumerate((10, 30, 90, 300, 600, 600), start=1):
        calls += office.submit_many(BURST + 1)
        office.idle()
        assert len(office.mails(office.first)) == sent
        wait = "due_at - (SELECT max(sent_at) FROM notifications_delivery d WHERE d.recipient = '{}')"
        assert office.count(f"{wait.format(office.first.id)} = interval '{pause} s'") == BURST + 1
        office.pass_time(pause)
        office.idle()
    assert sum(map(calls_in, office.mails(office.first))) == len(calls)

    office.submit_many(BURST + 1)
    office.lose_track_of(office.first.approve(calls[0]))
    office.idle()
    assert office.mails(office.first)[-1].subject.startswith("[Outcome unknown]")


def test_a_burst_that_builds_up_slowly_gets_no_roundup_of_one(office):
    for _ in range(BURST + 3):
        office.agent.submit()
        office.idle()
    office.pass_time(5)
    office.settle()
    assert list(map(calls_in, office.mails(office.first))) == [1] * BURST + [3]


def test_after_a_burst_calls_are_announced_singly_again(office):
    office.submit_many(30)
    office.settle()
    office.pass_time(61)
    office.agent.submit()
    office.idle()
    assert office.mails(office.first)[-1].subject.startswith("[Approval needed]")


def test_a_refused_roundup_is_one_try_and_one_line_for_the_admin(site, office):
    site.mailbox.refusals[office.first.name] = "550 No such user"
    with site.frozen("worker"):
        calls = office.submit_many(30)
        site.planned()
    office.settle()
    assert site.mailbox.refused.count(office.first.name) == 1
    assert office.logged("notification.failed") == sorted((call["id"], office.first.name) for call in calls)
    page = office.admin.look("/settings/deliveries").text
    (line,) = re.findall(r'name="retry" value="(\d+)"', page)
    assert "and 29 more" in page
    site.mailbox.refusals.clear()
    office.admin.send("/settings/deliveries", retry=line)
    office.settle()
    assert list(map(calls_in, office.mails(office.first))) == [30]


def test_new_calls_wait_for_the_next_try_of_a_roundup(site, office):
    site.mailbox.refusals[office.first.name] = "450 Try later"
    with site.frozen("worker"):
        office.submit_many(20)
        site.planned()
        site.sql("UPDATE notifications_delivery SET failures = 6 WHERE workspace_id = %s", office.id)
    for _ in range(3):
        office.agent.submit()
        office.idle()
    assert site.mailbox.refused.count(office.first.name) == 1
    site.mailbox.refusals.clear()
    office.pass_time(64)
    office.settle()
    assert list(map(calls_in, office.mails(office.first))) == [23]


def test_a_repeated_roundup_keeps_its_id_only_if_it_has_the_same_calls(site, office):
    def send_again():
        forgotten = "state = 'waiting', due_at = now(), sent_at = NULL"
        site.sql(f"UPDATE notifications_delivery SET {forgotten} WHERE workspace_id = %s", office.id)
        office.settle()

    with site.frozen("worker"):
        office.submit_many(20)
        site.planned()
    office.settle()
    send_again()
    office.agent.submit()
    site.planned()
    send_again()
    first, same, larger = (mail.message["Message-ID"] for mail in office.mails(office.first))
    assert first == same != larger


def held_for_a_digest(office, *commands):
    office.first.choose("digest")
    # Clear of the full hour, at which a digest would really go.
    wait_until(lambda: office.site.sql("SELECT extract(epoch FROM now()) % 3600 < 3585")[0][0])
    calls = [office.agent.submit(command) for command in commands]
    office.idle()
    assert not office.mails(office.first) and len(office.mails(office.second)) == len(calls)
    return calls


def test_a_digest_comes_on_the_hour_with_what_still_waits(office):
    decided, *waiting = held_for_a_digest(office, "make a", "make b", "make c")
    office.first.approve(decided)
    office.first.choose("digest")
    office.idle()
    assert not office.mails(office.first)
    office.pass_time(3600)
    office.settle()
    (mail,) = office.mails(office.first)
    assert "Hourly digest" in mail.text and calls_in(mail) == 2
    assert all(call["url"] in mail.text for call in waiting)


def test_leaving_digests_brings_what_was_saved_and_is_still_wanted(office):
    _, grave = held_for_a_digest(office, "touch notes", "rm -r /srv/data")
    office.first.choose("immediate", lowest_risk="destructive")
    office.idle()
    (mail,) = office.mails(office.first)
    assert grave["url"] in mail.text and not office.count("due_at IS NOT NULL")


def test_turning_email_off_drops_what_was_saved(office):
    held_for_a_digest(office, "make a", "make b")
    office.first.choose("off")
    office.agent.submit()
    office.idle()
    assert not office.mails(office.first) and not office.count("due_at IS NOT NULL")
