from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from accounts.pages import PageRequest, form_page, signed_in
from common.errors import Invalid
from effects.text import one_line
from notifications.channel import Undelivered
from notifications.views import settings_page
from notifications.webhooks import actions, signing
from notifications.webhooks.actions import Choices
from notifications.webhooks.events import MEANINGS
from notifications.webhooks.models import URL_LOST, Endpoint

_BLANK = Choices("", "", list(MEANINGS), allows_private=False)


def _page(request: PageRequest, status: int = 200, **context: Any) -> HttpResponse:
    usual = {"endpoints": actions.endpoints(request.actor), "meanings": MEANINGS, "blank": _BLANK}
    usual |= {"now": timezone.now(), "url_lost": URL_LOST}
    return settings_page(request, "webhooks/settings.html", usual | context, status)


def _with_secret(request: PageRequest, endpoint: Endpoint) -> HttpResponse:
    """No redirect, since the secret would have to wait in a cookie or a session."""
    return _page(request, secret=signing.secret_of(endpoint), secret_for=endpoint)


def _typed(request: PageRequest) -> Choices:
    form = request.POST
    return Choices(
        form.get("name", ""), form.get("url", ""), form.getlist("events"), "allows_private" in form
    )


def _refused(request: PageRequest, refusal: Invalid, endpoint_id: int | None) -> HttpResponse:
    errors = {error["field"]: error["cause"] for error in refusal.errors}
    return _page(request, 422, typed=_typed(request), typed_for=endpoint_id or "new", typed_errors=errors)


@form_page
@signed_in
def webhooks(request: PageRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request)
    try:
        return _with_secret(request, actions.add(request.actor, _typed(request)))
    except Invalid as refusal:
        return _refused(request, refusal, None)


@require_POST
@signed_in
def endpoint(request: PageRequest, endpoint_id: int) -> HttpResponse:
    actor = request.actor
    match request.POST.get("do"):
        case "change":
            try:
                actions.change(actor, endpoint_id, _typed(request))
            except Invalid as refusal:
                return _refused(request, refusal, endpoint_id)
            messages.success(request, "Saved.")
        case "test":
            try:
                actions.send_test(actor, endpoint_id)
                messages.success(request, "The endpoint took the test event.")
            except Undelivered as failure:
                messages.error(request, f"The test failed. {one_line(str(failure), 500)}")
        case "enable" | "disable" as verb:
            actions.switch(actor, endpoint_id, on=verb == "enable")
            messages.success(request, f"The endpoint is {verb}d.")
        case "rotate":
            return _with_secret(request, actions.rotate(actor, endpoint_id, request.POST.get("salt", "")))
        case "remove":
            actions.remove(actor, endpoint_id)
            messages.success(request, "The endpoint is removed.")
        case _:
            raise Invalid("do", "Choose from change, test, enable, disable, rotate, remove")
    return redirect("webhooks")
