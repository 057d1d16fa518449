"""An email to each reviewer, over SMTP."""

from django.conf import settings

from approvals.models import Call
from notifications.channel import Channel, Receipt, Recipient
from notifications.email import message
from notifications.email.config import MailServer
from notifications.email.smtp import transmit
from notifications.models import Delivery, EmailMode, State
from notifications.notice import Roundup
from notifications.people import is_stuck, other_admins_of, preference_of, reviewers_of


class Email(Channel):
    name = "email"
    title = "Email"
    settings_page = "email_settings"

    @property
    def server(self) -> MailServer:
        server: MailServer = settings.MAIL_SERVER  # type: ignore[assignment]
        return server

    def recipients(self, workspace_id: int) -> dict[str, Recipient]:
        if not settings.MAIL_SERVER:
            return {}
        admins = {
            f"admin {each.user_id}": Recipient(each.user.email, is_stuck, is_digest=mode == EmailMode.DIGEST)
            for each in other_admins_of(workspace_id)
            if (mode := preference_of(each).email) != EmailMode.OFF
        }
        return admins | {
            str(each.id): Recipient(
                each.email, each.wants, is_digest=each.preference.email == EmailMode.DIGEST
            )
            for each in reviewers_of(workspace_id)
            if each.preference.email != EmailMode.OFF
        }

    def send(self, delivery: Delivery, call: Call, recipient: Recipient) -> Receipt:
        earlier = Delivery.objects.filter(
            call=call.id, channel=self.name, recipient=delivery.recipient, state=State.SENT
        )
        thread = [each.receipt["message_id"] for each in earlier.order_by("id") if each.receipt]
        mail = message.about_call(call, delivery, thread, self.server.sender.domain)
        transmit(self.server, mail, recipient.address)
        return {"message_id": str(mail["Message-ID"])}

    def send_roundup(self, roundup: Roundup, recipient: Recipient) -> None:
        mail = message.about_many(roundup, recipient.is_digest, self.server.sender.domain)
        transmit(self.server, mail, recipient.address)


CHANNEL = Email()
