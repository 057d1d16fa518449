"""What every signed-in page starts from: the person, as an actor in their current workspace."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from accounts.access import as_actor, memberships_of
from accounts.models import Membership, User
from audit.actors import Actor

form_page = require_http_methods(["GET", "HEAD", "POST"])

WORKSPACE_KEY = "workspace"


class PageRequest(HttpRequest):
    memberships: list[Membership]
    membership: Membership
    actor: Actor


def enter_workspace(request: PageRequest, workspace_id: int | None) -> None:
    """Act in that workspace if the person belongs to it, and otherwise in their first."""
    matching = [each for each in request.memberships if each.workspace_id == workspace_id]
    request.membership = (matching or request.memberships)[0]
    if (
        matching and request.session.get(WORKSPACE_KEY) != workspace_id
    ):  # so that links on the page stay in it
        request.session[WORKSPACE_KEY] = workspace_id
    request.actor = as_actor(request.membership, "browser")


def number_in(typed: str) -> int:
    """The number in a form's field or an address. Anything else is -1, which names nothing."""
    return int(typed) if typed.isdecimal() and len(typed) < 10 else -1


def part_wanted(request: HttpRequest) -> str:
    """The part of the page that a script asks for; empty for the whole page."""
    return request.headers.get("X-Part", "")


def signed_in(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def page(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not isinstance(request.user, User):
            if part_wanted(request):  # or the sign-in page would land inside a fragment
                return HttpResponse(status=401)
            return redirect_to_login(request.get_full_path())
        memberships = memberships_of(request.user)
        if not memberships:
            return render(request, "signin/no_role.html", status=403)
        request = cast(PageRequest, request)
        request.memberships = memberships
        enter_workspace(request, request.session.get(WORKSPACE_KEY))
        return view(request, **arguments)

    return page
