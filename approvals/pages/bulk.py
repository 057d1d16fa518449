"""Deciding several calls at once. Each is decided by itself, under the digest that was shown."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from accounts.access import require_role
from accounts.models import Role
from accounts.pages import PageRequest, signed_in
from approvals.actions.deciding import decide
from approvals.messages import explain_state
from approvals.models import Call, Status
from approvals.pages.context import refused_before
from approvals.pages.listing import as_id
from approvals.pages.posting import QUICK_REASONS, denial_reason
from approvals.pages.presenting import presented
from approvals.questions import QUESTION_TOOL
from approvals.requests import decision_from
from approvals.showing import for_people
from approvals.transitions import CallConflict, current
from common.errors import Invalid
from common.executors import run

MOST_CALLS = 50
# Anything longer can't be checked at a glance among others.
LONGEST_INPUT = 4000


def _why_not_together(call: Call, first: Call) -> str:
    if call.risk == "destructive":
        return "It is destructive, so it needs a decision of its own."
    if call.tool == QUESTION_TOOL:
        return "It is a question."
    if len(call.input_json) > LONGEST_INPUT:
        return "It is too long to check among others."
    if refused_before(call):
        return "Its run was refused something like it before."
    return "" if call.kind == first.kind else "It is not like the others."


def _chosen(request: PageRequest, ids: list[UUID], approving: bool) -> dict[str, Any]:
    if not 0 < len(ids) <= MOST_CALLS:
        raise Invalid("call", f"Choose from 1 to {MOST_CALLS} calls")
    calls = list(Call.objects.filter(workspace=request.actor.workspace_id, id__in=ids).order_by("-id"))
    waiting = [call for call in calls if call.status == Status.PENDING]
    first = next((call for call in waiting if not _why_not_together(call, call)), None) if approving else None
    included, left_out = [], []
    for call in calls:
        cause = (
            explain_state(call)
            if call.status != Status.PENDING
            else approving and _why_not_together(call, first or call)
        )
        if cause:
            left_out.append((call, cause))
        else:
            included.append(call)
    return {"included": included, "left_out": left_out}


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def bulk(request: PageRequest) -> HttpResponse:
    require_role(request.actor, Role.REVIEWER)
    form = request.POST if request.method == "POST" else request.GET
    approving = form.get("do") == "approve"
    if like := form.get("like"):
        model = run(current(request.actor, as_id(like, "like")))
        similar = Call.objects.filter(
            workspace=model.workspace_id, kind=model.kind, asked=True, decided_at=None, status=Status.PENDING
        )
        ids = list(similar.order_by("-id").values_list("id", flat=True)[:MOST_CALLS])
    else:
        ids = [as_id(text, "call") for text in form.getlist("call")]
    context = _chosen(request, ids, approving) | {
        "approving": approving,
        "typed": form,
        "quick_reasons": QUICK_REASONS,
    }
    status = 200
    if request.method == "POST":
        words = {"action": "approve"} if approving else {"action": "deny", "reason": denial_reason(form)}
        try:
            decisions = [
                decision_from(words | {"digest": form.get(f"digest-{call.id}")})
                for call in context["included"]
            ]
        except Invalid as invalid:
            context["refusal"], status = invalid, 422
        else:
            context["decided"] = 0
            for call, decision in zip(context["included"], decisions, strict=True):
                try:
                    run(decide(request.actor, call.id, decision))
                    context["decided"] += 1
                except CallConflict as conflict:
                    context["left_out"].append((call, conflict.detail))
            return render(request, "approvals/bulk_done.html", context)
    context["included"] = [presented(for_people(call)) for call in context["included"]]
    return render(request, "approvals/bulk.html", context, status=status)
