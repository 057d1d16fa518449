"""The "Approve and remember" form, as the browser and Slack both offer it, and the list of grants."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from accounts.models import Role
from accounts.pages import PageRequest, enter_workspace, form_page, signed_in
from approvals.actions import remembering
from common.errors import Conflict
from common.executors import run
from policy.grants import Offer
from policy.models import Grant

PAGE = 50
REACHES = {"run": "This run only", "agent": "Every run of this agent"}
DURATIONS = {"3600": "1 hour", "28800": "8 hours", "86400": "1 day", "604800": "7 days", "2592000": "30 days"}


def choice_of(offer: Offer) -> str:
    return f"{offer.id} {offer.checksum}"


def wish_in(form: Mapping[str, Any]) -> dict[str, Any]:
    """What an approval's `remember` is, from the form's fields."""
    scope, _, checksum = form.get("scope", "").partition(" ")
    seconds = form.get("seconds", "")
    seconds = int(seconds) if seconds in DURATIONS else seconds
    return {"scope": scope, "checksum": checksum, "for": form.get("for"), "seconds": seconds}


def _page(request: PageRequest, context: dict[str, Any]) -> HttpResponse:
    may_revoke = bool({Role.REVIEWER, Role.ADMIN} & request.actor.roles)
    return render(request, "policy/grants.html", context | {"tab": "grants", "may_revoke": may_revoke})


@require_safe
@signed_in
def grants(request: PageRequest) -> HttpResponse:
    ended, before = "ended" in request.GET, request.GET.get("before", "")[:18]
    found, following = run(
        remembering.newest(
            request.actor, ended=ended, limit=PAGE, before=int(before) if before.isdecimal() else None
        )
    )
    return _page(request, {"grants": found, "following": following, "ended": ended})


@form_page
@signed_in
def grant(request: PageRequest, grant_id: int) -> HttpResponse:
    enter_workspace(request, Grant.objects.filter(pk=grant_id).values_list("workspace", flat=True).first())
    if request.method == "POST":
        with suppress(Conflict):  # its page then says that it has expired
            run(remembering.revoke(request.actor, grant_id))
        return redirect("grant", grant_id)
    return _page(request, {"grants": [run(remembering.one(request.actor, grant_id))], "is_single": True})
