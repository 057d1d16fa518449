"""Invitations. Their sender sees a link, so following that one proves nothing about an address."""

import secrets
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from accounts.access import hashed
from accounts.actions.cleaning import check_password, clean_email, clean_roles
from accounts.actions.ending import end_slack_links, revoke_invitations
from accounts.actions.finding import administer
from accounts.actions.people import give_roles, keep_despite_groups
from accounts.models import Invitation, Membership, User
from audit.actors import Actor, system
from audit.log import Entry, record
from common.errors import Conflict, Forbidden, NotFound, Refusal

INVITATION_LIFETIME = timedelta(days=7)


class Invited(NamedTuple):
    invitation: Invitation
    link_to_show: str
    # For the mailbox alone: nobody else may see it.
    link_to_mail: str


@transaction.atomic
def invite(actor: Actor, email: str, roles: Iterable[str]) -> Invited:
    """It replaces an earlier invitation to that address."""
    workspace, email, wanted = administer(actor), clean_email(email), sorted(clean_roles(roles))
    if workspace.memberships.filter(user__email=email).exists():
        raise Conflict("member", f"{email} is in this workspace already. Change their roles instead.")
    revoke_invitations(actor, Invitation.objects.filter(Q(email=email) | Q(expires_at__lte=timezone.now())))
    shown, mailed = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    invitation = workspace.invitations.create(
        email=email,
        roles=wanted,
        sender_id=actor.id,
        shown_hash=hashed(shown),
        mailed_hash=hashed(mailed),
        expires_at=timezone.now() + INVITATION_LIFETIME,
    )
    record(actor, Entry("person.invited", {"invitation": invitation.pk, "roles": wanted}, {"email": email}))
    links = (f"{settings.PUBLIC_URL}{reverse('invitation', args=[secret])}" for secret in (shown, mailed))
    return Invited(invitation, *links)


@transaction.atomic
def revoke_invitation(actor: Actor, email: str) -> None:
    administer(actor)
    if not revoke_invitations(actor, Invitation.objects.filter(email=clean_email(email))):
        raise NotFound(f"{email.strip()} has no open invitation to this workspace.")


def find_invitation(secret: str) -> Invitation:
    live = Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("workspace")
    found = live.filter(Q(shown_hash=hashed(secret)) | Q(mailed_hash=hashed(secret))).first()
    if found is None:
        detail = "This invitation has been used, has expired or was withdrawn. Ask for a new one."
        raise Refusal(410, "link_spent", detail)
    return found


@transaction.atomic
def accept_invitation(secret: str, visitor: User | None, password: str = "") -> Membership:
    """Opens a new account with the password. An existing one joins only if it is the signed-in `visitor`."""
    invitation = find_invitation(secret)
    by_mail = invitation.mailed_hash == hashed(secret)
    user, created = User.objects.select_for_update(no_key=True).get_or_create(
        email=invitation.email, defaults={"address_is_proven": by_mail}
    )
    if created and settings.PASSWORDS_ALLOWED:
        check_password(password, user)
        user.set_password(password)
        user.save()
    elif user != visitor or not user.is_active:
        raise Forbidden(f"Sign in as {user} to accept this invitation.")
    administer(system(invitation.workspace_id, "browser"))
    find_invitation(secret).delete()  # again: it may have been used or revoked while we waited
    actor = Actor("person", user.pk, user.email, invitation.workspace_id, "browser")
    if not user.address_is_proven:
        # An admin of its first workspace could have linked these.
        end_slack_links(actor, user)
        user.address_is_proven = by_mail
        user.save(update_fields=["address_is_proven"])
    membership, _ = user.memberships.get_or_create(workspace=invitation.workspace, defaults={"roles": []})
    keep_despite_groups(membership, invitation.roles)
    give_roles(actor, membership, {*invitation.roles, *membership.roles}, "person.joined")
    return membership
