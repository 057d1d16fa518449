"""Adding people, and their roles."""

from collections.abc import Iterable

from django.db import transaction

from accounts.actions.cleaning import check_password, clean_email, clean_roles
from accounts.actions.ending import reclaim, revoke_invitations
from accounts.actions.finding import administer, administer_member, require_operator, spare_last_admin
from accounts.actions.tokens import revoke_tokens
from accounts.models import Invitation, Membership, Role, User
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Conflict


@transaction.atomic
def add_user(actor: Actor, email: str, roles: Iterable[str], password: str | None = None) -> User:
    """Adds the person if they are new, adds to their roles, and sets the password if one is given."""
    require_operator(actor)
    wanted = clean_roles(roles)
    user, created = User.objects.select_for_update(no_key=True).get_or_create(email=clean_email(email))
    administer(actor)
    if password is not None:
        check_password(password, user)
    if not (user.address_is_proven or user.memberships.filter(workspace=actor.workspace_id).exists()):
        if password is None:
            raise Conflict(
                "unproven",
                f"Another workspace's admin could have opened the account {user}, by invitation. Invite them "
                "here too, or give a new password, which shuts out whoever holds the account now.",
            )
        reclaim(user, actor.channel)
    membership, _ = user.memberships.get_or_create(workspace_id=actor.workspace_id, defaults={"roles": []})
    if membership.deactivated_at and actor.channel != "command":
        return user  # their groups can't undo a deactivation, nor may it fail their sign-in elsewhere
    if created or password is not None:
        user.set_password(password)
        user.save()
    kind = "person.added" if created else "person.changed"
    keep_despite_groups(membership, wanted)
    give_roles(actor, membership, wanted.union(membership.roles), kind, password_set=password is not None)
    return user


@transaction.atomic
def set_roles(actor: Actor, email: str, roles: Iterable[str], keep: Iterable[str] = ()) -> None:
    """A role that a group gave is still the group's, unless it is in `keep`: the form comes ticked."""
    membership = administer_member(actor, email)
    keep_despite_groups(membership, keep)
    give_roles(actor, membership, clean_roles(roles))


@transaction.atomic
def remove_roles(actor: Actor, email: str, roles: Iterable[str]) -> list[str]:
    """Returns the roles that are left. With none left, the person is locked out but stays in the history."""
    membership = administer_member(actor, email)
    give_roles(actor, membership, set(membership.roles) - clean_roles(roles))
    return membership.roles


def keep_despite_groups(membership: Membership, roles: Iterable[str]) -> None:
    membership.given_by_groups.filter(team=None, role__in=roles).delete()


def give_roles(
    actor: Actor, membership: Membership, roles: set[str], kind: str = "person.changed", **data: bool
) -> None:
    """Exactly these. The person and the workspace must be locked."""
    user = membership.user
    if roles and membership.deactivated_at:
        raise Conflict("deactivated", f"{user} is deactivated in this workspace. Reactivate them first.")
    if Role.ADMIN not in roles:
        spare_last_admin(membership)
        revoke_invitations(actor, Invitation.objects.filter(sender=user))  # they have seen those links
    if not roles:  # or they would come back to life with the next role
        revoke_tokens(actor, user.tokens.all())
    if not roles.issuperset(membership.roles):  # or an old link would give back what is taken here
        revoke_invitations(actor, Invitation.objects.filter(email=user.email))
    membership.roles = sorted(roles)
    membership.save()
    record(actor, Entry(kind, {"user": user.pk, "roles": membership.roles, **data}, {"email": user.email}))
