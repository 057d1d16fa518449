"""Which person an identity at the provider is."""

from collections.abc import Mapping
from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.http import HttpRequest

from accounts import actions, signing_in
from accounts.models import Membership, User
from accounts.signin import groups
from accounts.signin.config import Provider
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Forbidden, NotFound

Claims = Mapping[str, Any]


def admit(request: HttpRequest, provider: Provider, claims: Claims) -> User:
    """Finds or adds the person, and brings their roles and teams in line with their groups."""
    try:
        with transaction.atomic():
            user = _linked(provider, claims["sub"]) or _link(request, provider, claims)
            if user.is_active:
                groups.apply(user, provider.rules, groups.named_in(claims, provider.groups_claim))
            return user
    except Forbidden:
        if claimed := User.objects.filter(email=_address(claims)).first():
            signing_in.failed(request, claimed, "single sign-on")
        raise


@transaction.atomic
def unlink(actor: Actor, email: str) -> None:
    user = actions.find_user(actor, email)
    if not SocialAccount.objects.filter(user=user).delete()[0]:
        raise NotFound(f"{user.email} has never used single sign-on.")
    record(actor, Entry("person.sso_unlinked", {"user": user.pk}, {"email": user.email}))


def _linked(provider: Provider, subject: str) -> User | None:
    identity = SocialAccount.objects.filter(provider=provider.key, uid=subject).values("user")
    return User.objects.select_for_update(no_key=True).filter(pk__in=identity).first()


def _link(request: HttpRequest, provider: Provider, claims: Claims) -> User:
    email = _vouched_address(provider, claims)
    people = User.objects.select_for_update(no_key=True)
    user, created = people.get_or_create(email=email, defaults={"password": make_password(None)})
    if not user.is_active:
        return user
    identity, _ = SocialAccount.objects.get_or_create(
        provider=provider.key, user=user, defaults={"uid": claims["sub"]}
    )
    if identity.uid != claims["sub"]:  # as when a leaver's address is given to someone new
        raise Forbidden(f"{email} belongs to another identity at the provider. Ask an admin to unlink it.")
    if created:  # with no role, but where admins will find them
        Membership.objects.create(workspace_id=actions.operator().workspace_id, user=user, roles=[])
    signing_in.changed(request, user, "person.sso_joined" if created else "person.sso_linked")
    return user


def _vouched_address(provider: Provider, claims: Claims) -> str:
    """Even a new account needs one: an admin will give roles to whoever bears that address."""
    email, verified = _address(claims), claims.get("email_verified")
    if not email:
        raise Forbidden("The identity provider did not give us an email address that we can use.")
    if not (provider.trust_email if verified is None else str(verified).lower() == "true"):
        raise Forbidden(f"The identity provider has not verified {email}, so we can't sign you in with it.")
    if provider.domains and email.rpartition("@")[2] not in provider.domains:
        raise Forbidden(f"{email} is not in a domain that may sign in here.")
    return email


def _address(claims: Claims) -> str:
    email = str(claims.get("email") or "").strip()
    try:
        validate_email(email)
    except ValidationError:
        return ""
    # Lowering some other letters gives ASCII ones, and so someone else's address.
    return email.lower() if email.isascii() and len(email) <= 254 else ""
