"""A real SMTP server on loopback. No Django here: the client's tests use it too.

with Mailbox() as mailbox, Server(folder, env=mailbox.env) as server:
    ...
    mail = mailbox.wait_for(call["url"], to="reviewer@example.com")
"""

import asyncio
import email
import email.policy
import logging
from dataclasses import dataclass
from email.message import EmailMessage
from functools import cached_property
from urllib.parse import quote

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from harness.server import free_port, wait_until

logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd warns about its own code at each sign-in


@dataclass
class Mail:
    to: list[str]
    message: EmailMessage
    encrypted: bool

    @property
    def subject(self):
        return str(self.message["Subject"])

    @cached_property
    def text(self):
        return self.message.get_body(["plain"]).get_content().replace("\r\n", "\n")

    @property
    def html(self):
        return self.message.get_body(["html"]).get_content()


class Mailbox:
    """`stop()` and `start()` make an outage; the port stays. `options` go to aiosmtpd's Controller."""

    def __init__(self, login=None, **options):
        self.port = free_port()
        credentials = ":".join(quote(part, safe="") for part in login) + "@" if login else ""
        self.url = f"smtp://{credentials}127.0.0.1:{self.port}"
        self.env = {"SIGNOFF_EMAIL_URL": self.url}
        self.mails = []
        self.logins = []
        # An address, and the reply that refuses it, such as "550 No such user".
        self.refusals = {}
        self.refused = []
        # While `stalled`, mail is taken but neither answered nor kept.
        self.stalled = False
        self.stalls = 0
        self._login, self._options, self._controller = login, options, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        options = {"authenticator": self._authenticate, "auth_require_tls": False} if self._login else {}
        self._controller = Controller(
            self,
            "127.0.0.1",
            self.port,
            ready_timeout=30,
            server_hostname="mail.test",
            **options | self._options,
        )
        self._controller.start()
        return self

    def stop(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    def about(self, text, to=None):
        """The mails so far that contain `text`, such as a call's URL."""
        return [mail for mail in list(self.mails) if text in mail.text and (to is None or to in mail.to)]

    def wait_for(self, text, to=None):
        return wait_until(lambda: self.about(text, to), f"an email with {text!r}")[0]

    def _authenticate(self, server, session, envelope, mechanism, given):
        self.logins.append((given.login.decode(), given.password.decode()))
        return AuthResult(success=self.logins[-1] == self._login, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._login and not session.authenticated:
            return "530 Sign in first"
        if address in self.refusals:
            self.refused.append(address)
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.stalled:
            self.stalls += 1
            while self.stalled:
                await asyncio.sleep(0.02)
            return "421 Try again later"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.mails.append(Mail(list(envelope.rcpt_tos), message, encrypted))
        return "250 OK"
