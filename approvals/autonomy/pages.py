"""/policy/autonomy, /policy/backtest, and reporting an incident."""

import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any
from uuid import UUID

from django.db import connection
from django.http import HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from pydantic import TypeAdapter

from accounts.pages import PageRequest, form_page, number_in, signed_in
from approvals.autonomy import earning, history, incidents, process
from approvals.autonomy.replaying import Progress
from approvals.pages.review import open_call
from approvals.pages.rules import editing
from common.errors import Conflict, Invalid, NotNow, validated
from common.executors import run
from policy.actions import checked
from policy.loading import BadPolicy
from policy.models import Dismissal, Incident
from policy.proposals import proposing

# Each keeps one of the pages' threads, and a core, for as long as it takes.
AT_ONCE = 2
_RESULT_GOES_HERE = "<!-- result -->"
_INCIDENT = TypeAdapter(incidents.IncidentReport)
_places = threading.Semaphore(AT_ONCE)
_THRESHOLDS = {
    "approvals": proposing.LEAST_APPROVALS,
    "runs": proposing.LEAST_RUNS,
    "failed": proposing.MOST_FAILED_PERCENT,
    "sample": proposing.SAMPLE_PERCENT,
    "days": history.RECORD_DAYS,
    "decisions": history.RECORD_CALLS,
    "counted": earning.COUNTED_CALLS,
}


@form_page
@signed_in
def autonomy(request: PageRequest) -> HttpResponseBase:
    actor, form = request.actor, request.POST
    context: dict[str, Any] = {"tab": "autonomy", "thresholds": _THRESHOLDS}
    if request.method == "POST":
        try:
            match form.get("action"):
                case "backtest":
                    based_on, source = earning.draft_with(actor.workspace_id, form.get("proposal", ""))
                    return _streamed(request, source, based_on)
                case "accept":
                    earning.accept(actor, form.get("proposal", ""))
                case "dismiss":
                    earning.dismiss(actor, form.get("proposal", ""))
                case "restore":
                    earning.restore_dismissed(actor)
                case "reinstate":
                    earning.reinstate(actor, number_in(form.get("suspension", "")))
                case _:
                    raise Invalid("action", "Choose accept, backtest, dismiss, restore or reinstate")
            return redirect("autonomy")
        except Conflict as conflict:
            context["refusal"] = conflict
    try:
        context["proposals"] = earning.proposals(actor.workspace_id)
    except NotNow as failure:  # suspensions must stay within reach
        context["no_proposals"] = failure.detail
    context["earned"] = earning.earned_rules(actor.workspace_id)
    context["dismissed"] = Dismissal.objects.filter(workspace=actor.workspace_id).count()
    return render(request, "policy/autonomy/page.html", context, status=409 if "refusal" in context else 200)


@form_page
@signed_in
def backtest(request: PageRequest) -> HttpResponseBase:
    if request.method != "POST":
        return redirect("/policy")
    source, based_on = request.POST.get("source", ""), number_in(request.POST.get("based_on", ""))
    try:
        checked(request.actor.workspace_id, source)
    except BadPolicy:
        return editing(request, source, based_on)
    return _streamed(request, source, based_on)


def _streamed(request: PageRequest, source: str, based_on: int) -> StreamingHttpResponse:
    """The page arrives a piece at a time, so that it shows progress with no script."""
    context: dict[str, Any] = {"tab": "rules", "source": source, "based_on": str(based_on)}
    top, _, bottom = render_to_string("policy/autonomy/backtest.html", context, request).partition(
        _RESULT_GOES_HERE
    )

    def pieces() -> Iterator[str]:
        yield top
        connection.close()  # back to the pool
        if _places.acquire(blocking=False):
            try:
                with closing(process.replay(request.actor.workspace_id, source)) as replaying:
                    for news in replaying:
                        if not isinstance(news, Progress):
                            context["result"] = news
                            break
                        yield render_to_string("policy/autonomy/progress.html", news._asdict())
            finally:
                _places.release()
        else:
            context["busy"] = AT_ONCE
        yield render_to_string("policy/autonomy/result.html", context, request) + bottom

    return StreamingHttpResponse(pieces(), headers={"X-Accel-Buffering": "no"})


@form_page
@signed_in
def incident(request: PageRequest, call_id: UUID) -> HttpResponse:
    call, refusal = open_call(request, call_id), None
    if request.method == "POST":
        try:
            run(
                incidents.report(
                    request.actor, call.id, validated(_INCIDENT, {"reason": request.POST.get("reason", "")})
                )
            )
            return redirect(call.path)
        except (Conflict, Invalid) as refused:
            refusal = refused
    context = {"call": call, "refusal": refusal, "reported": Incident.objects.filter(pk=call.id).first()}
    return render(
        request, "policy/autonomy/incident.html", context, status=refusal.status if refusal else 200
    )
