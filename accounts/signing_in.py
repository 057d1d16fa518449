"""Sign-ins and sign-outs in the audit log of each workspace that the person belongs to."""

from typing import Literal

from django.db import transaction
from django.http import HttpRequest

from accounts.access import as_actor, memberships_of
from accounts.models import User
from audit.actors import system
from audit.log import Entry, record

Method = Literal["password", "link"]


def signed_in(request: HttpRequest, user: User, method: Method) -> None:
    _record(user, Entry("person.signed_in", {"user": user.pk, "method": method}, _origin(request)))


def signed_out(request: HttpRequest, user: User) -> None:
    _record(user, Entry("person.signed_out", {"user": user.pk}, _origin(request)))


def failed(request: HttpRequest, user: User, method: Method) -> None:
    """Nobody knows who tried, so the account's owner is not the actor."""
    content = {"email": user.email} | _origin(request)
    _record(user, Entry("person.sign_in_failed", {"user": user.pk, "method": method}, content), own=False)


def _origin(request: HttpRequest) -> dict[str, str]:
    return {"address": request.META.get("REMOTE_ADDR", "")[:100]}


@transaction.atomic
def _record(user: User, entry: Entry, *, own: bool = True) -> None:
    for each in memberships_of(user):
        record(as_actor(each, "browser") if own else system(each.workspace_id, "browser"), entry)
