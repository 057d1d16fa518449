"""An invitation is mailed on the spot: a queue would have to store its link."""

from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from django.conf import settings
from django.template.loader import render_to_string

from accounts.actions.invitations import Invited
from notifications.email.smtp import transmit


def send_invitation(invited: Invited) -> bool:
    """False if email is not set up. Raises `Undelivered`."""
    if not (server := settings.MAIL_SERVER):
        return False
    message = EmailMessage()
    message["Subject"] = "[Signoff] You are invited"
    message["Date"], message["Auto-Submitted"] = formatdate(), "auto-generated"
    message["Message-ID"] = make_msgid(domain=server.sender.domain)
    context = {"invitation": invited.invitation, "link": invited.link_to_mail}
    message.set_content(render_to_string("administration/invitation.txt", context))
    transmit(server, message, invited.invitation.email)
    return True
