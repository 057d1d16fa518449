"""Ending the ways in that a person has. Each function wants the person locked."""

from allauth.mfa.models import Authenticator
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.actions.slack import unlink_slack
from accounts.actions.tokens import revoke_tokens
from accounts.models import Invitation, Membership, OneTimeLink, User
from accounts.signals import access_ended
from audit.actors import Actor, system
from audit.log import Entry, record


def end_in_workspace(actor: Actor, membership: Membership) -> None:
    """Their sessions and Slack links stop counting here, and go on elsewhere."""
    user = membership.user
    membership.first_generation = _next_generation(user)
    membership.save(update_fields=["first_generation"])
    revoke_tokens(actor, user.tokens.all())
    revoke_invitations(actor, Invitation.objects.filter(Q(sender=user) | Q(email=user.email)))
    access_ended.send(Membership, actor=actor, user_id=user.pk)


def end_everywhere(actor: Actor, user: User) -> None:
    user.first_generation = _next_generation(user)
    user.save(update_fields=["first_generation"])
    OneTimeLink.objects.filter(user=user).delete()
    end_slack_links(actor, user)


def end_slack_links(actor: Actor, user: User) -> None:
    for identity in user.slack_identities.all():
        unlink_slack(actor, user, identity.team_id, identity.slack_user_id)


def revoke_invitations(actor: Actor, invitations: QuerySet[Invitation]) -> int:
    """Those of them that are in the actor's workspace."""
    found = list(invitations.filter(workspace=actor.workspace_id))
    for each in found:
        if each.expires_at > timezone.now():
            record(actor, Entry("person.invitation_revoked", {"invitation": each.pk}, {"email": each.email}))
        each.delete()
    return len(found)


@transaction.atomic
def reclaim(user: User, channel: str) -> None:
    """The address's true owner has turned up, so whoever opened the account in their name is shut out."""
    user.address_is_proven = True
    user.set_unusable_password()
    user.save(update_fields=["address_is_proven", "password"])
    Authenticator.objects.filter(user=user).delete()
    for workspace_id in user.memberships.order_by("workspace").values_list("workspace", flat=True):
        actor = system(workspace_id, channel)
        revoke_tokens(actor, user.tokens.all())
        end_everywhere(actor, user)
        record(actor, Entry("person.reclaimed", {"user": user.pk}, {"email": user.email}))


def _next_generation(user: User) -> int:
    user.generation += 1
    user.save(update_fields=["generation"])
    return user.generation
