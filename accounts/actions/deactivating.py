"""Shutting a person out of one workspace or of all, and letting them back in. Their history stays."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from allauth.core.internal import ratelimit
from allauth.mfa.models import Authenticator
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from accounts.access import memberships_of
from accounts.actions.cleaning import clean_email, clean_roles
from accounts.actions.ending import end_everywhere, end_in_workspace
from accounts.actions.finding import administer, administer_member, require_operator, spare_last_admin
from accounts.actions.links import create_sign_in_link
from accounts.actions.people import give_roles
from accounts.models import Membership, User
from accounts.signals import access_ended
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Conflict, NotFound


@transaction.atomic
def deactivate(actor: Actor, email: str) -> None:
    """In the actor's workspace. Whatever the person has in others stays as it is."""
    membership = administer_member(actor, email)
    if membership.deactivated_at:
        return
    membership.deactivated_at, membership.former_roles = timezone.now(), membership.roles
    give_roles(actor, membership, set(), "person.deactivated")
    end_in_workspace(actor, membership)
    if not memberships_of(membership.user):
        end_everywhere(actor, membership.user)


@transaction.atomic
def reactivate(actor: Actor, email: str, roles: Iterable[str] | None = None) -> Membership:
    """With these roles, or else those that they had."""
    membership = administer_member(actor, email)
    if not membership.deactivated_at:
        raise Conflict("active", f"{membership.user} is not deactivated in this workspace.")
    _reactivate(actor, membership, set(membership.former_roles) if roles is None else clean_roles(roles))
    return membership


@transaction.atomic
def deactivate_account(actor: Actor, email: str) -> None:
    user = _lock_account(actor, email)
    for there, membership in _in_each_workspace(actor, user):
        spare_last_admin(membership)
        end_in_workspace(there, membership)
        end_everywhere(there, user)
        record(there, Entry("person.account_deactivated", {"user": user.pk}, {"email": user.email}))
    user.is_active = False
    user.save(update_fields=["is_active"])


@transaction.atomic
def unlock(actor: Actor, email: str) -> str:
    """Clears all that could keep the person out of the actor's workspace. Returns a sign-in link."""
    user = _lock_account(actor, email)
    for there, membership in _in_each_workspace(actor, user):
        if not user.is_active:
            _end_stragglers(there, user)
        if membership.deactivated_at and there == actor:
            _reactivate(actor, membership, set(membership.former_roles))
        record(there, Entry("person.unlocked", {"user": user.pk}, {"email": user.email}))
    user.is_active = True
    user.save(update_fields=["is_active"])
    Authenticator.objects.filter(user=user).delete()
    # A browser that has been theirs counts its own wrong passwords, and starts afresh with the link.
    for key in (f"login:{user.email} ", f"mfa-auth-user-{user.pk}"):
        ratelimit.clear(HttpRequest(), app="allauth.account", action="login_failed", per="key", key=key)
    return create_sign_in_link(user)


def _reactivate(actor: Actor, membership: Membership, roles: set[str]) -> None:
    _end_stragglers(actor, membership.user)
    membership.deactivated_at, membership.former_roles = None, []
    give_roles(actor, membership, roles, "person.reactivated")


def _end_stragglers(actor: Actor, user: User) -> None:
    """A request that was under way at the deactivation may have left a grant behind."""
    access_ended.send(Membership, actor=actor, user_id=user.pk)


def _lock_account(actor: Actor, email: str) -> User:
    require_operator(actor)
    user = User.objects.select_for_update(no_key=True).filter(email=clean_email(email)).first()
    if user is None:
        raise NotFound(f"{email.strip()} has no account. Add them with `signoff user add`.")
    return user


def _in_each_workspace(actor: Actor, user: User) -> Iterator[tuple[Actor, Membership]]:
    for membership in user.memberships.order_by("workspace"):
        there = replace(actor, workspace_id=membership.workspace_id)
        administer(there)
        yield there, membership
