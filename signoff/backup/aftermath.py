"""What happened after a backup is unknown. So whatever could act on its say-so is stopped or withdrawn."""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.contrib.sessions.models import Session
from django.utils import timezone

from accounts import actions
from accounts.models import Invitation, Membership, OneTimeLink, Role, SlackIdentity, Token, User, Workspace
from approvals.actions import pausing, recovering, remembering, requesting
from approvals.models import WITH_DEADLINE, Call, Run
from audit import sealer
from audit.actors import Actor, system
from common.executors import run
from notifications.slack.models import LinkRequest
from notifications.webhooks import actions as webhooks
from notifications.webhooks.models import Endpoint


@dataclass
class Restored:
    """One workspace."""

    id: int
    name: str
    admins: list[str]
    # Why its audit log did not fit its keys in the backup, if it did not.
    problem: str
    key: str = ""


@dataclass
class Report:
    taken_at: datetime
    workspaces: list[Restored] = field(default_factory=list)
    # Open calls, by the status that they have now.
    calls: Counter[str] = field(default_factory=Counter)
    revoked: Counter[str] = field(default_factory=Counter)
    migrations: int = 0
    foreign_tables: list[str] = field(default_factory=list)

    def seal(self) -> None:
        """After the commit, since only what is committed may be signed."""
        for workspace in self.workspaces:
            workspace.key = str(sealer.seal(workspace.id).identity.signer.key)


def make_safe(taken_at: datetime, *, current: bool) -> Report:
    """Inside the transaction that loads the backup."""
    report = Report(taken_at)
    for workspace in Workspace.objects.order_by("pk"):
        actor = system(workspace.pk, "command")
        problem = sealer.continue_restored(actor, {"taken_at": taken_at, "current": current})
        run(pausing.pause(actor))
        open_calls = Call.objects.filter(workspace=workspace, status__in=WITH_DEADLINE).exclude(decisions=[])
        for call_id in open_calls.order_by("id").values_list("id", flat=True).iterator():
            report.calls[run(recovering.back_to_people(actor, call_id)).status] += 1
        if not current:
            _revoke_in_workspace(actor, report.revoked)
        admins = Membership.objects.filter(
            workspace=workspace, roles__contains=[Role.ADMIN], user__is_active=True
        )
        emails = sorted(admins.values_list("user__email", flat=True))
        report.workspaces.append(Restored(workspace.pk, workspace.name, emails, problem))
    if not current:
        _revoke_ways_in(report.revoked)
    # A worker may have started these already.
    Run.objects.exclude(start_by=None).update(start_by=timezone.now())
    while run(requesting.expire_requests()):
        pass
    return report


def _revoke_in_workspace(actor: Actor, revoked: Counter[str]) -> None:
    tokens = Token.objects.filter(workspace=actor.workspace_id, revoked_at=None)
    for token_id in tokens.values_list("pk", flat=True):
        actions.revoke_token(actor, token_id)
        revoked["tokens"] += 1
    for email in Invitation.objects.filter(workspace=actor.workspace_id).values_list("email", flat=True):
        actions.revoke_invitation(actor, email)
        revoked["invitations"] += 1
    revoked["remembered approvals"] += run(remembering.revoke_all(actor, "restored"))
    linked = SlackIdentity.objects.filter(user__memberships__workspace=actor.workspace_id)
    for identity in linked.select_related("user"):
        actions.unlink_slack(actor, identity.user, identity.team_id, identity.slack_user_id)
        revoked["Slack links"] += 1
    endpoints = Endpoint.objects.filter(workspace=actor.workspace_id, off_because="")
    for endpoint_id in endpoints.values_list("pk", flat=True):
        webhooks.switch(actor, endpoint_id, on=False, because="Signoff was restored from a backup.")
        revoked["webhooks"] += 1


def _revoke_ways_in(revoked: Counter[str]) -> None:
    """Whoever has left since, or has changed a leaked password, must not find the old way in still open."""
    revoked["sessions"] += Session.objects.all().delete()[0]
    revoked["one-time links"] += OneTimeLink.objects.all().delete()[0] + LinkRequest.objects.all().delete()[0]
    # One that nobody knows, rather than none: these people still sign in by password, and may reset it.
    with_password = User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exclude(password="")
    revoked["passwords"] += with_password.update(password=make_password(secrets.token_urlsafe(32)))
