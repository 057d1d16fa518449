"""One call: what it will do, the decisions, and what became of it."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from pydantic import TypeAdapter

from accounts.models import Role
from accounts.pages import PageRequest, enter_workspace, signed_in
from approvals.actions import deciding, executing, revealing
from approvals.messages import explain_state
from approvals.models import Call
from approvals.pages import editing
from approvals.questions import QUESTION_TOOL, questions_in
from approvals.requests import Reveal, Settlement, decision_from
from approvals.showing import for_people, placeholders_of
from approvals.transitions import CallConflict, current
from common.errors import Invalid, Refusal, validated
from common.executors import run

MOST_PLACEHOLDERS = 50
_SETTLEMENT, _REVEAL = TypeAdapter(Settlement), TypeAdapter(Reveal)


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def review(request: PageRequest, call_id: UUID) -> HttpResponse:
    # A link from an email may lead into another of the person's workspaces.
    enter_workspace(request, Call.objects.filter(pk=call_id).values_list("workspace", flat=True).first())
    call = for_people(run(current(request.actor, call_id)))
    revealed = {}
    refusal: Refusal | None = None
    if request.method == "POST":
        try:
            if request.POST.get("action") != "reveal":
                _act(request, call)
                return redirect(call.path)
            asked = validated(_REVEAL, {"placeholder": request.POST.get("placeholder")}).placeholder
            revealed[asked] = run(revealing.reveal(request.actor, call.id, asked))
        except CallConflict as conflict:
            call, refusal = for_people(conflict.call), conflict
        except Invalid as invalid:
            refusal = invalid
    elif request.GET.get("showing") == call.status:
        return HttpResponse(status=204)
    is_question = call.tool == QUESTION_TOOL and "questions" in call.input  # the input may be withheld
    context = {
        "call": call,
        "state": explain_state(call),
        "may_decide": Role.REVIEWER in request.actor.roles,
        "doing": request.POST.get("action") or request.GET.get("do"),
        "typed": request.POST,
        "refusal": refusal,
        "boxes": editing.boxes(call.input, request.POST),
        "questions": questions_in(call.input) if is_question else None,
        "secrets": [(each, revealed.get(each)) for each in placeholders_of(call)[:MOST_PLACEHOLDERS]],
    }
    return render(request, "approvals/review.html", context, status=refusal.status if refusal else 200)


def _act(request: PageRequest, call: Call) -> None:
    form = request.POST
    data: dict[str, Any] = {
        name: form[name] for name in ("reason", "alternative", "instruction", "status") if name in form
    }
    action = form.get("action")
    if action == "settle":
        run(executing.settle(request.actor, call.id, validated(_SETTLEMENT, data)))
        return
    if "stop" in form:
        data["stop"] = True
    if action == "edit":
        data["input"] = editing.edited_input(call.input, form)
    if action == "answer":
        data["answers"] = _answers(call, form)
    decision = decision_from(data | {"action": action, "digest": form.get("digest")})
    run(deciding.decide(request.actor, call.id, decision))


def _answers(call: Call, form: QueryDict) -> dict[str, str]:
    answers = {}
    for n, question in enumerate(questions_in(call.input)):
        picked = form.getlist(f"choice-{n}")
        words = [option.label for place, option in enumerate(question.options) if str(place) in picked]
        if own := form.get(f"own-{n}", "").strip():
            words = [*words, own] if question.multiple else [own]
        if words:
            answers[question.question] = ", ".join(words)
    return answers
