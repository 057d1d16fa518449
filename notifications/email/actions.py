from accounts.access import require_role
from accounts.models import Role
from audit.actors import Actor
from audit.log import Entry, record
from notifications.channel import Undelivered
from notifications.email import message
from notifications.email.channel import CHANNEL
from notifications.email.smtp import transmit


def send_test(actor: Actor) -> None:
    """To the admin who asks, and to nobody else. Raises `Undelivered`."""
    require_role(actor, Role.ADMIN)
    if not (server := CHANNEL.server):
        raise Undelivered("SIGNOFF_EMAIL_URL is not set")
    record(actor, Entry("email.tested"))
    transmit(server, message.as_test(actor.workspace_id, server.sender.domain), actor.name)
