"""An invitation is mailed on the spot: a queue would have to store its link."""

from django.conf import settings
from django.template.loader import render_to_string

from accounts.actions.invitations import Invited
from notifications.email.smtp import new_message, transmit


def send_invitation(invited: Invited) -> bool:
    """False if email is not set up. Raises `Undelivered`."""
    if not (server := settings.MAIL_SERVER):
        return False
    message = new_message(server, "You are invited")
    context = {"invitation": invited.invitation, "link": invited.link_to_mail}
    message.set_content(render_to_string("administration/invitation.txt", context))
    transmit(server, message, invited.invitation.email)
    return True
