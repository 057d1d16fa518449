"""Our answers to django-allauth's hooks."""

from typing import Any, cast

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from django.http import HttpRequest, HttpResponse

from accounts import signing_in
from accounts.models import User
from common import encryption


class SignIn(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": "That email address and password don't match.",
        "too_many_login_attempts": "Too many wrong tries. Wait a few minutes, or an hour after many.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        email = credentials.get("email", "").lower()
        super().pre_authenticate(request, email=f"{email} {signing_in.known_browser(request, email)}")

    def login(self, request: HttpRequest, user: User) -> None:
        signing_in.signed_in(request, user)
        super().login(request, user)

    def post_login(self, request: HttpRequest, user: User, **options: Any) -> HttpResponse:
        response = cast(HttpResponse, super().post_login(request, user, **options))
        signing_in.remember_browser(response, user)
        return response

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        signing_in.failed(request, user, "deactivated account")
        return cast(HttpResponse, super().respond_user_inactive(request, user))

    def logout(self, request: HttpRequest) -> None:
        if isinstance(request.user, User):
            signing_in.signed_out(request, request.user)
        super().logout(request)

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        if user := User.objects.filter(email=credentials.get("email", "").lower()).first():
            signing_in.failed(request, user, "password")

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """Nobody needs to be told that they have just signed in."""


class SecondFactor(DefaultMFAAdapter):  # type: ignore[misc]
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That code is wrong or has been used. Try the app's next one."
    }

    def encrypt(self, text: str) -> str:
        return encryption.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return encryption.decrypt(encrypted_text)
