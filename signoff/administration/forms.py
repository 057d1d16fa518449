"""What these pages share. Each form posts to its own page, and its button names the action."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render

from accounts.access import require_admin
from accounts.pages import PageRequest, enter_workspace, form_page, number_in, signed_in
from common.errors import Conflict, Invalid, NotFound

View = Callable[..., HttpResponseBase]
# An action returns what to tell the person, or a page of its own.
Actions = Mapping[str, Callable[[], str | HttpResponse]]


def member_page(view: View) -> View:
    @form_page
    @signed_in
    @wraps(view)
    def page(request: PageRequest, **arguments: Any) -> HttpResponseBase:
        # A form names its workspace, since another tab may have moved the session to a different one.
        if "workspace" in request.POST:
            named = number_in(request.POST["workspace"])
            enter_workspace(request, named)
            if request.actor.workspace_id != named:
                raise NotFound("There is no such workspace, or it is not yours to see.")
        return view(request, **arguments)

    return page


def admin_page(view: View) -> View:
    @wraps(view)
    def page(request: PageRequest, **arguments: Any) -> HttpResponseBase:
        require_admin(request.actor)
        return view(request, **arguments)

    return member_page(page)


def respond(request: PageRequest, template: str, context: dict[str, Any], actions: Actions) -> HttpResponse:
    """A refused form comes back with its cause, and with what was typed as `typed.ACTION`."""
    status = 200
    if request.method == "POST":
        name = request.POST.get("action", "")
        if name not in actions:
            raise Invalid("action", f"Choose from {', '.join(actions)}")
        try:
            outcome = actions[name]()
        except (Invalid, Conflict, NotFound) as refusal:
            problem = " ".join(error["cause"] for error in refusal.errors) or refusal.detail
            typed = request.POST.dict() | {"roles": request.POST.getlist("role")}
            context, status = context | {"problem": problem, "typed": {name: typed}}, refusal.status
        else:
            if isinstance(outcome, HttpResponse):
                return outcome
            messages.success(request, outcome)
            return redirect(request.path)
    return render(request, f"administration/{template}.html", context, status=status)


def typed_number(request: PageRequest, field: str) -> int | None:
    """None if it was left empty. What is no number is -1, which every action refuses with its range."""
    typed = "".join(request.POST.get(field, "").replace(",", "").split())
    if not typed:
        return None
    return int(typed) if typed.isdecimal() and len(typed) < 12 else -1
