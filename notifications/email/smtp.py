"""Handing one message to the mail server."""

import smtplib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from notifications.channel import Outage, Rejected, Undelivered
from notifications.email.config import MailServer
from notifications.hosts import verifying

TIMEOUT_SECONDS = 15
CLOSING, SIGN_IN_FIRST = 421, 530
# "Relaying denied" and its like blame the recipient for what is wrong with the set-up.
POLICY_REFUSAL = "5.7."


def new_message(server: MailServer, subject: str) -> EmailMessage:
    message = EmailMessage()
    message["Subject"] = f"[Signoff] {subject}"
    message["Date"], message["Auto-Submitted"] = formatdate(), "auto-generated"
    message["Message-ID"] = make_msgid(domain=server.sender.domain)
    return message


def transmit(server: MailServer, message: EmailMessage, address: str) -> None:
    mailbox, _, domain = address.rpartition("@")
    try:
        to = f"{mailbox.encode('ascii').decode()}@{domain.encode('idna').decode()}"
    except UnicodeError:
        raise Rejected("This address can't be written in ASCII, which SMTP needs") from None
    message["From"], message["To"] = server.sender, to
    try:
        with _session(server) as smtp:
            smtp.send_message(message, server.sender.addr_spec, [to])
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal(*error.recipients[to]) from None
    except smtplib.SMTPDataError as error:
        raise _refusal(error.smtp_code, error.smtp_error) from None
    except smtplib.SMTPResponseException as error:  # to the greeting, the password or the sender
        raise Outage(str(_refusal(error.smtp_code, error.smtp_error))) from None
    except OSError as error:  # smtplib's and ssl's other errors are among these
        raise Outage(f"Can't send through {server.host} port {server.port}: {error}") from None


def check(server: MailServer) -> None:
    """Goes as far as signing in, and sends nothing."""
    try:
        with _session(server):
            pass
    except OSError as error:
        raise Outage(f"Can't use {server.host} port {server.port}: {error}") from None


@contextmanager
def _session(server: MailServer) -> Iterator[smtplib.SMTP]:
    with closing(_connect(server)) as smtp:
        smtp.ehlo_or_helo_if_needed()
        if server.tls == "starttls":
            smtp.starttls(context=verifying())  # raises if it is not offered
        elif server.tls == "if_offered" and smtp.has_extn("starttls"):
            smtp.starttls()  # unverified, as between mail servers: the alternative is no encryption
        if server.password:
            smtp.login(server.username, server.password)
        yield smtp
        with suppress(OSError):  # the message has been taken, however the goodbye goes
            smtp.quit()


def _connect(server: MailServer) -> smtplib.SMTP:
    host, port, own_name = server.host, server.port, server.sender.domain
    if server.tls == "implicit":
        return smtplib.SMTP_SSL(host, port, own_name, timeout=TIMEOUT_SECONDS, context=verifying())
    return smtplib.SMTP(host, port, own_name, timeout=TIMEOUT_SECONDS)


def _refusal(code: int, reply: bytes | str) -> Undelivered:
    words = reply if isinstance(reply, str) else reply.decode(errors="replace")
    cause = f"The mail server said {code} {words}"
    if code in (CLOSING, SIGN_IN_FIRST):
        return Outage(cause)
    return Rejected(cause) if code >= 500 and not words.startswith(POLICY_REFUSAL) else Undelivered(cause)
