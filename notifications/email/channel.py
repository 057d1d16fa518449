"""An email to each reviewer, over SMTP."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from functools import cache

from django.conf import settings

from approvals.models import Call
from notifications.channel import Channel, Outage, Receipt, Recipient, Rejected, Undelivered
from notifications.email.config import MailServer
from notifications.email.message import compose
from notifications.models import Delivery, EmailMode
from notifications.people import reviewers_of

TIMEOUT_SECONDS = 15
CLOSING, SIGN_IN_FIRST = 421, 530
# "Relaying denied" and its like blame the recipient for what is wrong with the set-up.
POLICY_REFUSAL = "5.7."


class Email(Channel):
    name = "email"
    title = "Email"
    settings_page = "deliveries"

    @property
    def server(self) -> MailServer:
        server: MailServer = settings.MAIL_SERVER  # type: ignore[assignment]
        return server

    def recipients(self, workspace_id: int) -> dict[str, Recipient]:
        return {
            str(each.id): Recipient(
                each.email, each.wants, is_digest=each.preference.email == EmailMode.DIGEST
            )
            for each in (reviewers_of(workspace_id) if settings.MAIL_SERVER else [])
            if each.preference.email != EmailMode.OFF
        }

    def send(self, delivery: Delivery, call: Call, recipient: Recipient) -> Receipt:
        mailbox, _, domain = recipient.address.rpartition("@")
        to = f"{mailbox}@{domain.encode('idna').decode()}"
        message = compose(call, self.server.sender, to, delivery.pk)
        try:
            self._transmit(message, to)
        except smtplib.SMTPRecipientsRefused as error:
            raise _refusal(*error.recipients[to]) from None
        except smtplib.SMTPDataError as error:
            raise _refusal(error.smtp_code, error.smtp_error) from None
        except OSError as error:  # smtplib's and ssl's other errors are among these
            raise Outage(f"Can't send through {self.server.host} port {self.server.port}: {error}") from None
        return {"message_id": message["Message-ID"]}

    def _transmit(self, message: EmailMessage, to: str) -> None:
        server = self.server
        with closing(self._connect()) as smtp:
            smtp.ehlo_or_helo_if_needed()
            if server.tls == "starttls":
                smtp.starttls(context=_verifying())  # raises if it is not offered
            elif server.tls == "if_offered" and smtp.has_extn("starttls"):
                smtp.starttls()  # unverified, as between mail servers: the alternative is no encryption
            if server.password:
                smtp.login(server.username, server.password)
            smtp.send_message(message, server.sender.addr_spec, [to])
            with suppress(OSError):  # the message has been taken, however the goodbye goes
                smtp.quit()

    def _connect(self) -> smtplib.SMTP:
        host, port, own_name = self.server.host, self.server.port, self.server.sender.domain
        if self.server.tls == "implicit":
            return smtplib.SMTP_SSL(host, port, own_name, timeout=TIMEOUT_SECONDS, context=_verifying())
        return smtplib.SMTP(host, port, own_name, timeout=TIMEOUT_SECONDS)


@cache
def _verifying() -> ssl.SSLContext:
    return ssl.create_default_context()


def _refusal(code: int, reply: bytes | str) -> Undelivered:
    words = reply if isinstance(reply, str) else reply.decode(errors="replace")
    cause = f"The mail server said {code} {words}"
    if code in (CLOSING, SIGN_IN_FIRST):
        return Outage(cause)
    return Rejected(cause) if code >= 500 and not words.startswith(POLICY_REFUSAL) else Undelivered(cause)


CHANNEL = Email()
