import re
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from django.utils import timezone
from harness.server import PASSWORD
from harness.smtp import Mailbox
from harness.visitor import story

from accounts.models import User
from accounts.signin import passwords
from accounts.signin.models import ResetRequest
from notifications.email import resets
from notifications.email.config import mail_server

NEW = "a different long password"


@pytest.fixture
def mailbox(configure, site, monkeypatch):
    # The shared server's worker has no mail server, so the task runs here.
    monkeypatch.setattr(resets.send_reset_link, "delay", resets.send_reset_link)
    with Mailbox() as mailbox:
        configure(MAIL_SERVER=mail_server(mailbox.url, "", site))
        yield mailbox


def test_guesses_add_up_across_processes_and_lock_out_only_strangers(server, visit, team, reviewer):
    own, here, there = visit().sign_in(reviewer.name), visit(), visit(server.url)
    own.post("/accounts/logout/")
    for visitor in (here, there, here, there, here):
        assert "don't match" in visitor.sign_in(reviewer.name, "wrong").text
    assert "Too many" in there.sign_in(reviewer.name).text
    assert own.sign_in(reviewer.name).is_in
    colleague = visit().sign_in(team.person("reviewer").name)
    assert colleague.is_in
    colleague.post("/accounts/logout/")
    assert "Too many" in colleague.sign_in(reviewer.name).text


def test_changing_a_password_ends_the_other_sessions(visit, team, reviewer):
    one, other = visit().sign_in(reviewer.name), visit().sign_in(reviewer.name)
    assert "not your current" in one.post("/accounts/me", current="wrong", password=NEW).text
    assert "too short" in one.post("/accounts/me", current=PASSWORD, password="short").text
    assert "is changed" in one.post("/accounts/me", current=PASSWORD, password=NEW).text
    assert (one.is_in, other.is_in) == (True, False)
    assert other.sign_in(reviewer.name, NEW).is_in
    assert story(team).count("password_changed") == 1


def test_reset_by_email(visit, site, mailbox, team, reviewer):
    earlier, visitor = visit().sign_in(reviewer.name), visit()
    gone = team.person("reviewer").name
    User.objects.filter(email=gone).update(is_active=False)
    answers = set()
    for email in (f" {reviewer.name.upper()}", "nobody@example.com", gone, reviewer.name):
        answers.add(visitor.post("/accounts/reset", email=email).text.replace(email.strip(), ""))
        resets.hand_over_resets()
    assert len(answers) == 1
    assert [mail.to for mail in mailbox.mails] == [[reviewer.name]]

    link = re.search(r"http\S+", mailbox.mails[0].text)[0]
    assert link.startswith(f"{site}/accounts/reset/")
    assert [visitor.get(each).status_code for each in (link, link, link + "0")] == [200, 200, 410]
    assert "too common" in visitor.post(link, password="password").text
    assert "Sign in with it" in visitor.post(link, password=NEW).text
    assert (visitor.is_in, earlier.is_in, visitor.get(link).status_code) == (False, False, 410)
    assert visitor.sign_in(reviewer.name, NEW).is_in
    assert story(team) == ["signed_in", "reset_mailed", "password_reset", "signed_in"]


@pytest.mark.parametrize("proven", [True, False])
def test_a_reset_shuts_out_whoever_opened_an_unproven_account(visit, team, reviewer, proven):
    User.objects.filter(email=reviewer.name).update(address_is_proven=proven)
    user, owner = User.objects.get(email=reviewer.name), visit()
    Authenticator.objects.create(user=user, type="totp", data={})
    link = passwords.reset_link(user)
    assert "too common" in owner.post(link, password="password").text
    assert "reclaimed" not in story(team)
    assert "Sign in with it" in owner.post(link, password=NEW).text
    user.refresh_from_db()
    assert user.address_is_proven and user.check_password(NEW)
    assert Authenticator.objects.filter(user=user).exists() == proven
    assert reviewer.get("calls").status_code == (200 if proven else 401)


def test_a_reset_outlasts_an_outage_of_the_mail_server(visit, mailbox, reviewer):
    mailbox.stop()
    visit().post("/accounts/reset", email=reviewer.name)
    resets.hand_over_resets()
    mailbox.start()
    waiting = ResetRequest.objects.filter(email=reviewer.name, send_at__isnull=False)
    assert waiting.update(send_at=timezone.now() - timedelta(seconds=1)) == 1
    resets.hand_over_resets()
    assert mailbox.about("/accounts/reset/", to=reviewer.name)


def test_a_reset_link_expires(visit, configure, reviewer):
    configure(PASSWORD_RESET_TIMEOUT=-1)
    assert visit().get(passwords.reset_link(User.objects.get(email=reviewer.name))).status_code == 410


def test_without_a_mail_server_the_reset_page_says_so(visit, server):
    assert "can't send email" in visit(server.url).post("/accounts/reset", email="a@example.com").text


def test_pages_that_we_do_not_use_are_not_routed(visit):
    visitor = visit()
    for path in ("signup/", "email/", "3rdparty/", "2fa/", "password/reset/", "oidc/callback"):
        assert visitor.get(f"/accounts/{path}").status_code == 404
