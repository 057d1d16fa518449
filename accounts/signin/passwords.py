"""Changing a password, and resetting one. A new password ends every session that knew the old one."""

from allauth.account.adapter import get_adapter
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from accounts import signing_in
from accounts.actions.cleaning import check_password
from accounts.actions.ending import reclaim
from accounts.models import User
from accounts.pages import number_in
from accounts.signin.models import ResetRequest
from common.errors import Forbidden, Invalid, Refusal


def require_allowed() -> None:
    if not settings.PASSWORDS_ALLOWED:
        raise Forbidden("Passwords are switched off here. Use single sign-on.")


def in_use_by(user: User) -> bool:
    return settings.PASSWORDS_ALLOWED and user.has_usable_password()


def confirm(request: HttpRequest, user: User, password: str) -> None:
    """Wrong guesses count as they do at sign-in."""
    try:
        proven = get_adapter(request).authenticate(request, email=user.email, password=password)
    except ValidationError as error:
        raise Invalid("current", " ".join(error.messages)) from None
    if proven != user:
        raise Invalid("current", "That is not your current password.")


def change(request: HttpRequest, user: User, current: str, new: str) -> None:
    confirm(request, user, current)
    _set(request, user, new, "person.password_changed")


def ask_for_reset(email: str) -> None:
    """Does the same work for any address, so that not even the time taken tells who has an account."""
    email = email.strip().lower()
    try:
        validate_email(email)
    except ValidationError:
        raise Invalid("email", "That is not an email address.") from None
    ResetRequest.objects.get_or_create(email=email, defaults={"send_at": timezone.now()})


def resettable() -> QuerySet[User]:
    """Not those who only use single sign-on: a password would outlive their account at the provider."""
    linked = SocialAccount.objects.values("user")
    active = User.objects.filter(is_active=True)
    return active.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX, pk__in=linked)


def reset_link(user: User) -> str:
    secret = f"{user.pk}-{default_token_generator.make_token(user)}"
    return f"{settings.PUBLIC_URL}{reverse('choose_password', args=[secret])}"


@transaction.atomic
def owner_of_link(secret: str) -> User:
    number, _, token = secret.partition("-")
    user = resettable().select_for_update(no_key=True).filter(pk=number_in(number)).first()
    if user is None or not default_token_generator.check_token(user, token):
        raise Refusal(410, "link_spent", "This link has been used or has expired. Ask for a new one.")
    return user


@transaction.atomic
def reset(request: HttpRequest, secret: str, new: str) -> User:
    user = owner_of_link(secret)
    if not user.address_is_proven:  # Only the mailbox got this link.
        reclaim(user, "browser")
    _set(request, user, new, "person.password_reset")
    ResetRequest.objects.filter(email=user.email).delete()
    return user


@transaction.atomic
def _set(request: HttpRequest, user: User, password: str, kind: str) -> None:
    check_password(password, user)
    user.set_password(password)
    user.save(update_fields=["password"])
    signing_in.changed(request, user, kind)
