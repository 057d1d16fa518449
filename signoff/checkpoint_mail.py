"""Emails each log's checkpoint to its auditors, so that copies exist which this server can't change."""

import logging
from datetime import timedelta

from celery import shared_task
from django.conf import settings
from django.template.loader import render_to_string
from django.utils import timezone

from accounts.models import Membership, Role, Workspace
from audit.keyring import Broken, Keyring
from audit.models import Log
from common.executors import query
from notifications.channel import Undelivered
from notifications.email.smtp import new_message, transmit

RETRY_SECONDS = 600
# A filtered bundle carries a consistency proof for each of these.
SIZES_KEPT = 100

logger = logging.getLogger(__name__)

# A quiet log sends nothing. A halted one says so each time.
_CLAIM = """UPDATE audit_log SET send_at = %(retry)s WHERE send_at <= %(now)s
AND (signed_size > coalesce(sent_sizes[cardinality(sent_sizes)], 0) OR problem <> '')
RETURNING workspace_id"""


def hand_over_due() -> bool:
    """The scheduler's part. A task that is lost or fails is handed over again after a while."""
    if not settings.MAIL_SERVER:
        return False
    now = timezone.now()
    retry = now + timedelta(seconds=min(RETRY_SECONDS, settings.CHECKPOINT_SECONDS))
    for (workspace_id,) in query(_CLAIM, now=now, retry=retry):
        try:
            send_checkpoint.delay(workspace_id)
        except Exception as error:  # each transport has errors of its own
            logger.warning("Can't reach the broker, so checkpoints wait: %s", error)
            break
    return False


def keepers(workspace_id: int) -> list[str]:
    """The auditors' addresses or, where there are none, the admins'."""
    members = Membership.objects.filter(workspace=workspace_id, user__is_active=True).order_by("user__email")
    for role in (Role.AUDITOR, Role.ADMIN):
        if found := list(members.filter(roles__contains=[role]).values_list("user__email", flat=True)):
            return found
    return []


@shared_task
def send_checkpoint(workspace_id: int) -> None:
    if not (server := settings.MAIL_SERVER):
        return
    log = Log.objects.get(pk=workspace_id)
    try:
        signed = Keyring(workspace_id).signed()
    except Broken:
        signed = None
    workspace = Workspace.objects.get(pk=workspace_id)
    context = {"workspace": workspace, "signed": signed, "problem": log.problem, "url": settings.PUBLIC_URL}
    addresses, errors = keepers(workspace_id), []
    for address in addresses:
        subject = "Sealing has stopped" if log.problem else "Checkpoint of the audit log"
        message = new_message(server, f"{subject}: {' '.join(workspace.name.split())}")
        message.set_content(render_to_string("email/checkpoint.txt", context), cte="quoted-printable")
        if signed:
            name = f"checkpoint-{signed.checkpoint.size}.txt"
            message.add_attachment(signed.note.encode(), "application", "octet-stream", filename=name)
        try:
            transmit(server, message, address)
        except Undelivered as error:
            errors.append(f"{address}: {error}")
    log.send_error = " ".join(errors)[:1000] if addresses else "This workspace has no auditor and no admin."
    if len(errors) < len(addresses):
        log.sent_at = timezone.now()
        log.send_at = log.sent_at + timedelta(seconds=settings.CHECKPOINT_SECONDS)
        if signed and signed.checkpoint.size not in log.sent_sizes:
            log.sent_sizes = [*log.sent_sizes, signed.checkpoint.size][-SIZES_KEPT:]
    log.save(update_fields=["send_error", "sent_at", "send_at", "sent_sizes"])
