"""For admins: how long content is kept, and erasing it on request. Each loss takes a second, typed step."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from pydantic import TypeAdapter

from accounts.access import require_admin
from accounts.pages import PageRequest, enter_workspace, form_page, signed_in
from approvals import selectors
from approvals.actions import erasing
from approvals.models import Call, Retention, Run
from approvals.pages.review import open_call
from approvals.requests import MAX_RETENTION_DAYS, RetentionPeriod
from approvals.showing import for_people
from common.errors import Conflict, Invalid, validated
from common.executors import run
from common.steps import Action

_PERIOD = TypeAdapter(RetentionPeriod)


def _is_confirmed(request: PageRequest) -> bool:
    return request.POST.get("confirm", "").strip().lower() == "erase"


@form_page
@signed_in
def retention(request: PageRequest) -> HttpResponse:
    require_admin(request.actor)
    days = (
        Retention.objects.filter(workspace=request.actor.workspace_id).values_list("days", flat=True).first()
    )
    context: dict[str, Any] = {"days": days, "typed": request.POST.get("days", days or "")}
    if request.method == "POST":
        try:
            period = validated(
                _PERIOD, {"days": None if "off" in request.POST else request.POST.get("days", "")}
            )
        except Invalid:
            context["error"] = f"Give a whole number of days from 1 to {MAX_RETENTION_DAYS:,}."
        else:
            if period.days and period.days < (days or MAX_RETENTION_DAYS + 1) and not _is_confirmed(request):
                context |= {"wanted": period.days, "due": run(erasing.count_due(request.actor, period.days))}
            else:
                run(erasing.set_retention(request.actor, period))
                return redirect("retention")
    elif days:
        context["due"] = run(erasing.count_due(request.actor, days))
    status = 422 if "error" in context else 200
    return render(request, "approvals/history/retention.html", context, status=status)


@form_page
@signed_in
def erase_call(request: PageRequest, call_id: UUID) -> HttpResponse:
    call = open_call(request, call_id)
    context = {"call": call, "row": call, "noun": "call", "name": call.summary}
    actor = request.actor
    return _erasure(
        request, context, erasing.erasable_call(actor, call_id), erasing.erase_call(actor, call_id)
    )


@form_page
@signed_in
def erase_run(request: PageRequest, run_id: UUID) -> HttpResponse:
    enter_workspace(request, Run.objects.filter(pk=run_id).values_list("workspace", flat=True).first())
    actor = request.actor
    found = for_people(run(selectors.get(Run, actor, run_id)))
    count = Call.objects.filter(run=run_id, erased_at=None).count()
    context = {"row": found, "noun": "run", "name": found.goal or found.key, "count": count}
    return _erasure(request, context, erasing.erasable_run(actor, run_id), erasing.erase_run(actor, run_id))


def _erasure(
    request: PageRequest, context: dict[str, Any], checking: Action[Any], erasure: Action[Any]
) -> HttpResponse:
    status = 200
    try:
        if _is_confirmed(request):
            return redirect(run(erasure).path)
        run(checking)
        if request.method == "POST":
            status = 422
    except Conflict as refusal:
        context["refusal"], status = refusal, 409
    return render(request, "approvals/erase.html", context, status=status)
