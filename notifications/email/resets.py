"""Emails the links that reset a password. The page only notes the address, so it can't give accounts away."""

import logging
from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils import timezone

from accounts import signing_in
from accounts.signin import passwords
from accounts.signin.models import ResetRequest
from notifications.channel import Rejected, Undelivered
from notifications.email.smtp import new_message, transmit

ONE_MAIL_EVERY = timedelta(minutes=5)
RETRY_AFTER = timedelta(minutes=1)
GIVE_UP_AFTER = timedelta(hours=1)

logger = logging.getLogger(__name__)


def hand_over_resets() -> bool:
    """The scheduler's part. A task that is lost or fails is handed over again."""
    if not (settings.MAIL_SERVER and ResetRequest.objects.exists()):
        return False
    now = timezone.now()
    done = Q(send_at=None, asked_at__lt=now - ONE_MAIL_EVERY)
    ResetRequest.objects.filter(done | Q(asked_at__lt=now - GIVE_UP_AFTER)).delete()
    due = ResetRequest.objects.filter(send_at__lte=now)
    due.exclude(email__in=passwords.resettable().values("email")).update(send_at=None)
    for email in due.values_list("email", flat=True):
        if due.filter(email=email).update(send_at=now + RETRY_AFTER):
            try:
                send_reset_link.delay(email)
            except Exception as error:  # each transport has errors of its own
                logger.warning("Can't reach the broker, so password resets wait: %s", error)
                break
    return False


@shared_task
def send_reset_link(email: str) -> None:
    waiting = ResetRequest.objects.filter(email=email, send_at__isnull=False)
    user, server = passwords.resettable().filter(email=email).first(), settings.MAIL_SERVER
    if not (user and server and waiting.exists()):
        return
    message = new_message(server, "Reset your password")
    message.set_content(render_to_string("signin/reset_mail.txt", {"link": passwords.reset_link(user)}))
    try:
        transmit(server, message, email)
    except Undelivered as error:
        logger.warning("A password reset was not sent: %s", error)
        if isinstance(error, Rejected):
            waiting.update(send_at=None)
        return
    with transaction.atomic():
        waiting.update(send_at=None)
        signing_in.reset_mailed(user)
