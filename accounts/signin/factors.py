"""The second factor: an authenticator app and its recovery codes. The checks are django-allauth's."""

from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, validate_totp_code
from django.db import transaction
from django.http import HttpRequest

from accounts import signing_in
from accounts.models import User
from common.encryption import Undecryptable
from common.errors import Conflict, Invalid, Refusal


def is_on(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists())


def codes_left(user: User) -> int:
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    return len(RecoveryCodes(codes).get_unused_codes()) if codes else 0


def prove(request: HttpRequest, user: User, code: str) -> None:
    """Spends a code from the app, or a recovery code. Wrong guesses are throttled."""
    form = AuthenticateForm(user=user, data={"code": code})
    try:
        valid = form.is_valid()
    except Undecryptable as error:
        raise Refusal(409, "wrong_key", f"{error} Ask whoever runs this server.") from None
    if not valid:
        if form.has_error("code", "incorrect_code"):
            signing_in.failed(request, user, "second-factor code")
        raise Invalid("code", " ".join(form.errors["code"]))
    form.save()


@transaction.atomic
def turn_on(request: HttpRequest, user: User, secret: str, code: str) -> list[str]:
    """Returns the recovery codes."""
    _lock(user)
    if is_on(user):
        raise Conflict("factor_on", "Your second factor is on already.")
    if not validate_totp_code(secret, code):
        raise Invalid("code", "That is not the code that the app should show now. Is its clock right?")
    TOTP.activate(user, secret).validate_code(code)  # spends it
    signing_in.changed(request, user, "person.factor_added")
    return _new_codes(user)


def turn_off(request: HttpRequest, user: User, code: str) -> None:
    prove(request, user, code)  # outside the transaction, whose rollback would forget a wrong guess
    with transaction.atomic():
        _lock(user)
        Authenticator.objects.filter(user=user).delete()
        signing_in.changed(request, user, "person.factor_removed")


def renew_codes(request: HttpRequest, user: User, code: str) -> list[str]:
    prove(request, user, code)
    with transaction.atomic():
        _lock(user)
        signing_in.changed(request, user, "person.recovery_codes_renewed")
        return _new_codes(user)


def _new_codes(user: User) -> list[str]:
    Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
    return list(RecoveryCodes.activate(user).get_unused_codes())


def _lock(user: User) -> None:
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
