"""What people type, as we store it."""

from collections.abc import Iterable

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from accounts.models import Role, User
from common.errors import Invalid


def clean_roles(roles: Iterable[str]) -> set[str]:
    cleaned = {role.strip().lower() for role in roles}
    if not cleaned or not cleaned <= set(Role.values):
        raise Invalid("role", f"Choose from {', '.join(Role.values)}.")
    return cleaned


def clean_email(email: str) -> str:
    email = email.strip().lower()
    if len(email) > 254:
        raise Invalid("email", "An email address has at most 254 characters.")
    try:
        validate_email(email if email.isprintable() else "")
    except ValidationError:
        raise Invalid("email", f"{email[:100]!r} is not an email address.") from None
    return email


def clean_name(name: str) -> str:
    name = " ".join(name.split())
    if not name.isprintable() or not 1 <= len(name) <= 100:
        raise Invalid("name", "Use 1 to 100 visible characters.")
    return name


def check_password(password: str, user: User) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid("password", " ".join(error.messages)) from None
