"""The one-time links that the server prints."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from accounts.access import hashed
from accounts.actions.finding import operator
from accounts.actions.people import add_user
from accounts.models import Membership, OneTimeLink, Role, User
from audit.actors import system
from common.errors import Refusal

LINK_LIFETIME = timedelta(hours=24)


def has_admin() -> bool:
    return Membership.objects.filter(roles__contains=[Role.ADMIN], user__is_active=True).exists()


def create_setup_link() -> str | None:
    """The URL that creates the first admin, or None once there is one."""
    return None if has_admin() else _create_link("setup", None)


def create_sign_in_link(user: User) -> str:
    return _create_link("sign_in_by_link", user)


@transaction.atomic
def _create_link(route: str, user: User | None) -> str:
    secret = secrets.token_urlsafe(24)
    OneTimeLink.objects.filter(user=user).delete()
    OneTimeLink.objects.create(hash=hashed(secret), user=user, expires_at=timezone.now() + LINK_LIFETIME)
    return f"{settings.PUBLIC_URL}{reverse(route, args=[secret])}"


@transaction.atomic
def find_link(secret: str, *, for_setup: bool) -> OneTimeLink:
    live = OneTimeLink.objects.filter(
        hash=hashed(secret), user__isnull=for_setup, expires_at__gt=timezone.now()
    )
    link = live.select_for_update().first()
    if link is None or (for_setup and has_admin()):
        raise Refusal(
            410, "link_spent", "This link has been used, has expired or was replaced by a newer one."
        )
    return link


@transaction.atomic
def create_first_admin(secret: str, email: str, password: str) -> User:
    find_link(secret, for_setup=True).delete()
    return add_user(system(operator().workspace_id, "browser"), email, Role.values, password)


@transaction.atomic
def spend_sign_in_link(secret: str) -> User:
    link = find_link(secret, for_setup=False)
    link.delete()
    return User.objects.get(pk=link.user_id or 0)
