"""Deciding several calls at once. Each is decided by itself, under the digest that was shown."""

from collections import Counter
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.shortcuts import render

from accounts.access import require_role
from accounts.models import Role
from accounts.pages import PageRequest, form_page, signed_in
from approvals.actions import voting
from approvals.actions.deciding import decide
from approvals.messages import explain_state
from approvals.models import Call, Status
from approvals.outlook import outlook_of
from approvals.pages.context import refused_before
from approvals.pages.listing import as_id
from approvals.pages.posting import QUICK_REASONS, denial_reason
from approvals.pages.presenting import presented
from approvals.requests import decision_from
from approvals.showing import for_people
from approvals.transitions import CallConflict, current
from audit.actors import Actor
from common.errors import Forbidden, Invalid
from common.executors import run

MOST_CALLS = 50
# Anything longer can't be checked at a glance among others.
LONGEST_INPUT = 4000


def _why_not_together(actor: Actor, call: Call) -> str:
    count = run(voting.counted(actor, call))
    if cause := count.barred or count.needless:
        return cause
    if call.risk == "destructive":
        return "It is destructive, so it needs a decision of its own."
    if call.is_question:
        return "It is a question."
    if len(call.input_json) > LONGEST_INPUT:
        return "It is too long to check among others."
    return "Its run was refused something like it before." if refused_before(call) else ""


def _ids(request: PageRequest, form: QueryDict) -> list[UUID]:
    if like := form.get("like"):
        model = run(current(request.actor, as_id(like, "like")))
        similar = Call.objects.filter(
            workspace=model.workspace_id, kind=model.kind, asked=True, decided_at=None
        )
        return list(
            similar.filter(status=Status.PENDING).order_by("-id").values_list("id", flat=True)[:MOST_CALLS]
        )
    ids = [as_id(text, "call") for text in form.getlist("call")]
    if not 0 < len(ids) <= MOST_CALLS:
        raise Invalid("call", f"Choose from 1 to {MOST_CALLS} calls")
    return ids


def _sorted_out(
    actor: Actor, calls: Iterable[Call], approving: bool
) -> tuple[list[Call], list[tuple[Call, str]]]:
    """Those that can be decided together, and the others with the reason."""
    included: list[Call] = []
    left_out = []
    for call in calls:
        if call.status != Status.PENDING or call.is_notice:
            left_out.append((call, explain_state(call)))
        elif approving and (cause := _why_not_together(actor, call)):
            left_out.append((call, cause))
        else:
            included.append(call)
    if approving and included:
        [(commonest, _)] = Counter(call.kind for call in included).most_common(1)
        left_out += [(call, "It is not like the others.") for call in included if call.kind != commonest]
        included = [call for call in included if call.kind == commonest]
    return included, left_out


def _decide_each(
    request: PageRequest, calls: list[Call], approving: bool
) -> tuple[list[Call], list[tuple[Call, str]]]:
    """Those that took the decision, as they are now, and those that changed before it came."""
    form = request.POST
    words = {"action": "approve"} if approving else {"action": "deny", "reason": denial_reason(form)}
    decisions = [decision_from(words | {"digest": form.get(f"digest-{call.id}")}) for call in calls]
    taken, lost = [], []
    for call, decision in zip(calls, decisions, strict=True):
        try:
            taken.append(run(decide(request.actor, call.id, decision)))
        except (CallConflict, Forbidden) as refusal:
            lost.append((call, refusal.detail))
    return taken, lost


@form_page
@signed_in
def bulk(request: PageRequest) -> HttpResponse:
    require_role(request.actor, Role.REVIEWER)
    form = request.POST if request.method == "POST" else request.GET
    approving = form.get("do") == "approve"
    chosen = Call.objects.filter(workspace=request.actor.workspace_id, id__in=_ids(request, form))
    included, left_out = _sorted_out(request.actor, chosen.order_by("-id"), approving)
    context: dict[str, Any] = {"approving": approving, "left_out": left_out, "typed": form}
    if request.method == "POST":
        try:
            taken, lost = _decide_each(request, included, approving)
        except Invalid as invalid:
            context["refusal"] = invalid
        else:
            waiting = [(call, outlook.waits_for) for call in taken if (outlook := run(outlook_of(call)))]
            context |= {"decided": len(taken) - len(waiting), "waiting": waiting, "left_out": left_out + lost}
            return render(request, "approvals/bulk_done.html", context)
    context |= {
        "included": [(presented(for_people(call)), approving and run(outlook_of(call))) for call in included],
        "quick_reasons": QUICK_REASONS,
    }
    return render(request, "approvals/bulk.html", context, status=422 if "refusal" in context else 200)
