"""Encryption and passwords, against a real SMTP server."""

from dataclasses import replace

import pytest
from harness.smtp import Mailbox

from notifications.channel import Outage, Rejected, Undelivered
from notifications.email.config import mail_server
from notifications.email.message import as_test
from notifications.email.smtp import transmit

LOGIN = ("me@example.com", "p@ss/word")
CREDENTIALS = "me%40example.com:p%40ss%2Fword@"


@pytest.fixture
def send():
    def send(mailbox, opening, to="first@example.com", **changes):
        server = mail_server(f"{opening}127.0.0.1:{mailbox.port}", "", "https://signoff.example.com")
        transmit(replace(server, **changes), as_test(1, "example.com"), to)
        return mailbox.mails[-1]

    return send


@pytest.mark.parametrize(("scheme", "option"), [("smtp+starttls", "tls_context"), ("smtps", "ssl_context")])
class TestWithTls:
    def test_it_signs_in_and_sends(self, send, tls, trusted, scheme, option):
        with Mailbox(LOGIN, **{option: tls}) as mailbox:
            mail = send(mailbox, f"{scheme}://{CREDENTIALS}")
        assert mail.encrypted and mailbox.logins == [LOGIN]
        assert mail.message["From"] == "Signoff <signoff@signoff.example.com>"

    def test_an_untrusted_server_never_gets_the_password(self, send, tls, scheme, option):
        with Mailbox(LOGIN, **{option: tls}) as mailbox, pytest.raises(Outage, match="CERTIFICATE_VERIFY"):
            send(mailbox, f"{scheme}://{CREDENTIALS}")
        assert not mailbox.logins


def test_a_server_without_starttls_never_gets_the_password(send):
    with Mailbox(LOGIN) as mailbox, pytest.raises(Outage, match="STARTTLS"):
        send(mailbox, f"smtp+starttls://{CREDENTIALS}")
    assert not mailbox.logins


def test_a_relay_without_a_password_is_encrypted_if_it_can_be(send, tls):
    with Mailbox(tls_context=tls) as able, Mailbox() as unable:
        assert send(able, "smtp://", tls="if_offered").encrypted
        assert not send(unable, "smtp://", tls="if_offered").encrypted


@pytest.mark.parametrize("credentials", ["", "me:wrong@"])
def test_a_missing_or_wrong_password_keeps_the_mail_for_later(send, credentials):
    with Mailbox(LOGIN) as mailbox, pytest.raises(Outage, match=r"53[05]"):
        send(mailbox, f"smtp://{credentials}")


@pytest.mark.parametrize(
    ("reply", "kind"),
    [("550 No such user", Rejected), ("554 5.7.1 Relay access denied", Undelivered), ("421 Busy", Outage)],
)
def test_refusals_are_told_apart(send, reply, kind):
    with Mailbox() as mailbox, pytest.raises(Undelivered) as raised:
        mailbox.refusals["first@example.com"] = reply
        send(mailbox, "smtp://")
    assert raised.type is kind


def test_an_international_domain_is_reached(send):
    with Mailbox() as mailbox:
        assert send(mailbox, "smtp://", to="first@bücher.example").to == ["first@xn--bcher-kva.example"]


def test_an_address_that_smtp_cannot_carry_stops_no_other_mail(send):
    with Mailbox() as mailbox, pytest.raises(Rejected, match="ASCII"):
        send(mailbox, "smtp://", to="zoë@example.com")
