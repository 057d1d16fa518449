"""The one way into a session, and its trace in the audit log of each workspace that the person is in."""

import secrets
from typing import Literal, cast

from allauth.account.internal.flows.login import (
    clear_authentication_records,
    get_authentication_records,
    record_authentication,
)
from allauth.account.utils import perform_login
from django.conf import settings
from django.contrib.auth import logout
from django.db import transaction
from django.http import HttpRequest, HttpResponse

from accounts.access import as_actor, hashed, memberships_of
from accounts.models import User
from audit.actors import system
from audit.log import Entry, record

Method = Literal["password", "link", "single sign-on", "second-factor code"]
FACTORS = {"totp": "an authenticator code", "recovery_codes": "a recovery code"}
BROWSER_SECONDS = 365 * 24 * 3600


def begin(request: HttpRequest, user: User, method: Method, next_url: str | None = None) -> HttpResponse:
    """Signs the person in, or first asks for their second factor. Django's own `login` would skip that."""
    if request.user.is_authenticated:
        logout(request)
    clear_authentication_records(request)
    record_authentication(request, user, method)
    return cast(HttpResponse, perform_login(request, user, redirect_url=next_url))


def steps_taken(request: HttpRequest, user: User) -> dict[str, str]:
    steps: dict[str, str] = {}
    for step in get_authentication_records(request, user):
        if step["method"] == "mfa":
            steps["factor"] = FACTORS[step["type"]]
        else:
            steps = {"method": step["method"]}
    return steps


def signed_in(request: HttpRequest, user: User) -> None:
    _record(
        user, Entry("person.signed_in", {"user": user.pk, **steps_taken(request, user)}, _origin(request))
    )


def signed_out(request: HttpRequest, user: User) -> None:
    changed(request, user, "person.signed_out")


def changed(request: HttpRequest, user: User, kind: str) -> None:
    """Something that the person did to their own account."""
    _record(user, Entry(kind, {"user": user.pk}, _origin(request)))


def failed(request: HttpRequest, user: User, method: str) -> None:
    """Nobody knows who tried, so the account's owner is not the actor."""
    content = {"email": user.email} | _origin(request)
    _record(user, Entry("person.sign_in_failed", {"user": user.pk, "method": method}, content), own=False)


def reset_mailed(user: User) -> None:
    _record(user, Entry("person.reset_mailed", {"user": user.pk}, {"email": user.email}), own=False)


def remember_browser(response: HttpResponse, user: User) -> None:
    """A browser that has been this person's counts its own wrong passwords, so no stranger locks it out."""
    response.set_signed_cookie(
        _browser_cookie(),
        secrets.token_hex(16),
        salt=hashed(user.email),
        max_age=BROWSER_SECONDS,
        path="/accounts/",
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def known_browser(request: HttpRequest, email: str) -> str:
    """The browser's mark if it has been that person's, and otherwise nothing."""
    return request.get_signed_cookie(_browser_cookie(), "", hashed(email), BROWSER_SECONDS) or ""


def _browser_cookie() -> str:
    return settings.SESSION_COOKIE_NAME.replace("session", "browser")


def _origin(request: HttpRequest) -> dict[str, str]:
    return {"address": request.META.get("REMOTE_ADDR", "")[:100]}


@transaction.atomic
def _record(user: User, entry: Entry, *, own: bool = True) -> None:
    # Someone who has no role is still of interest where they wait for one, or last had one.
    for each in memberships_of(user) or user.memberships.order_by("workspace_id"):
        record(as_actor(each, "browser") if own else system(each.workspace_id, "browser"), entry)
