"""Signing in with a password and a code, resetting a password, and a person's own account page."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from allauth.account import views as allauth
from allauth.account.internal.decorators import login_stage_required
from allauth.account.internal.stagekit import clear_login
from allauth.account.stages import LoginStageController
from allauth.mfa.adapter import get_adapter as factor_adapter
from allauth.mfa.totp.internal.auth import generate_totp_secret
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from accounts import signing_in
from accounts.models import User
from accounts.pages import PageRequest, form_page, signed_in
from accounts.signin import factors, passwords
from common.encryption import Undecryptable, decrypt, encrypt
from common.errors import Forbidden, Invalid, NotFound

FACTOR_STAGE = "mfa_authenticate"


@contextmanager
def _noting(errors: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Invalid as invalid:
        errors.update({error["field"]: error["cause"] for error in invalid.errors})


def _form(request: HttpRequest, name: str, errors: dict[str, str], **context: Any) -> HttpResponse:
    return render(request, f"signin/{name}.html", context | {"errors": errors}, status=422 if errors else 200)


@form_page
def login(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        passwords.require_allowed()
    ways = {"passwords": settings.PASSWORDS_ALLOWED, "provider": settings.OIDC and settings.OIDC.name}
    return cast(HttpResponse, allauth.LoginView.as_view(extra_context=ways)(request))


@form_page
@login_stage_required(stage=FACTOR_STAGE, redirect_urlname="account_login")  # type: ignore[untyped-decorator]
def second_factor(request: HttpRequest) -> HttpResponse:
    stage = LoginStageController.enter(request, FACTOR_STAGE)
    errors: dict[str, str] = {}
    if request.method == "POST":
        if "cancel" in request.POST or not stage.login.user.is_active:
            clear_login(request)
            return redirect("account_login")
        with _noting(errors):
            factors.prove(request, stage.login.user, request.POST.get("code", ""))
            return cast(HttpResponse, stage.exit())
    return _form(request, "code", errors)


@require_POST
def start_sso(request: HttpRequest) -> HttpResponse:
    _require_sso()
    from accounts.signin import oidc  # its HTTP and JWT libraries would slow every start

    return oidc.start(request)


@require_safe
def finish_sso(request: HttpRequest) -> HttpResponse:
    _require_sso()
    from accounts.signin import oidc

    return oidc.finish(request)


def _require_sso() -> None:
    if not settings.OIDC:
        raise NotFound("Single sign-on is not set up on this server.")


@form_page
def ask_for_reset(request: HttpRequest) -> HttpResponse:
    passwords.require_allowed()
    errors: dict[str, str] = {}
    email, asked = request.POST.get("email", "").strip(), False
    if request.method == "POST" and settings.MAIL_SERVER:
        with _noting(errors):
            passwords.ask_for_reset(email)
            asked = True
    return _form(request, "reset", errors, email=email, asked=asked, has_mail=bool(settings.MAIL_SERVER))


@form_page
def choose_password(request: HttpRequest, secret: str) -> HttpResponse:
    passwords.require_allowed()
    user = passwords.owner_of_link(secret)
    errors: dict[str, str] = {}
    if request.method == "POST":
        with _noting(errors):
            passwords.reset(request, secret, request.POST.get("password", ""))
            messages.success(request, "Your password is changed. Sign in with it.")
            response = redirect("account_login")
            signing_in.remember_browser(response, user)  # or earlier guesses would still keep them out
            return response
    return _form(request, "choose_password", errors, email=user.email, proven=user.address_is_proven)


@form_page
@signed_in
def account(request: PageRequest) -> HttpResponse:
    user, typed = request.membership.user, request.POST
    errors: dict[str, str] = {}
    if request.method == "POST":
        if not passwords.in_use_by(user):
            raise Forbidden("You don't sign in with a password, so there is none to change.")
        with _noting(errors):
            passwords.change(request, user, typed.get("current", ""), typed.get("password", ""))
            request.user = user
            update_session_auth_hash(request, user)
            return _done(request, "Your password is changed, and your other sessions have ended.")
    return _account_page(request, errors)


@require_POST
@signed_in
def change_factor(request: PageRequest) -> HttpResponse:
    user, code = request.membership.user, request.POST.get("code", "")
    errors: dict[str, str] = {}
    if not factors.is_on(user):
        return redirect("account")
    with _noting(errors):
        if "turn_off" not in request.POST:
            return _form(request, "recovery_codes", {}, codes=factors.renew_codes(request, user, code))
        factors.turn_off(request, user, code)
        return _done(request, "Your second factor is off.")
    return _account_page(request, errors)


@form_page
@signed_in
def add_factor(request: PageRequest) -> HttpResponse:
    user, secret = request.membership.user, generate_totp_secret()
    errors: dict[str, str] = {}
    if factors.is_on(user):
        return redirect("account")
    has_password = passwords.in_use_by(user)
    if request.method == "POST":
        secret = _offered_secret(request, user)
        with _noting(errors):
            if has_password:
                passwords.confirm(request, user, request.POST.get("current", ""))
            codes = factors.turn_on(request, user, secret, request.POST.get("code", ""))
            return _form(request, "recovery_codes", {}, codes=codes)
    adapter = factor_adapter()
    picture = adapter.build_totp_svg(adapter.build_totp_url(user, secret))
    return _form(
        request,
        "add_factor",
        errors,
        key=" ".join(secret[start : start + 4] for start in range(0, len(secret), 4)),
        # The form carries it, since a session would hold it in the database unencrypted.
        offer=encrypt(f"factor {user.pk} {secret}"),
        picture=picture[picture.index("<svg") :],
        has_password=has_password,
    )


def _offered_secret(request: HttpRequest, user: User) -> str:
    try:
        purpose, _, secret = decrypt(request.POST.get("offer", "")).rpartition(" ")
    except Undecryptable:
        purpose = ""
    if purpose != f"factor {user.pk}":
        raise Forbidden("This form was not made for you, so nothing was changed. Go back and reload it.")
    return secret


def _account_page(request: PageRequest, errors: dict[str, str]) -> HttpResponse:
    user = request.membership.user
    return _form(
        request,
        "account",
        errors,
        has_password=passwords.in_use_by(user),
        may_reset=settings.PASSWORDS_ALLOWED and passwords.resettable().filter(pk=user.pk).exists(),
        has_factor=factors.is_on(user),
        codes_left=factors.codes_left(user),
    )


def _done(request: HttpRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("account")
