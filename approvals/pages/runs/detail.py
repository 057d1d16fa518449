"""One run: where it stands, what it has done, and stopping it."""

from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from pydantic import TypeAdapter

from accounts.access import require_role
from accounts.models import Role
from accounts.pages import PageRequest, enter_workspace, form_page, signed_in
from approvals import selectors
from approvals.actions import runs
from approvals.models import Call, Run, RunStatus, Status
from approvals.pages.listing import rows
from approvals.pages.runs.states import Tally, dollars, state_of, tallies
from approvals.pages.runs.timeline import timeline
from approvals.requests import Stopping
from approvals.showing import for_people
from common import executors
from common.errors import Conflict, Invalid, validated
from effects.masking import mask_text
from effects.text import one_line

LONGEST_TITLE = 160
LONGEST_RESULT = 20_000
OPEN_CALLS_SHOWN = 5
_STOPPING = TypeAdapter(Stopping)


@form_page
@signed_in
def detail(request: PageRequest, run_id: UUID) -> HttpResponse:
    if len(request.memberships) > 1:
        enter_workspace(request, Run.objects.filter(pk=run_id).values_list("workspace", flat=True).first())
    run = for_people(executors.run(selectors.get(Run, request.actor, run_id)))
    is_over = bool(run.stopped_at) or run.status == RunStatus.FINISHED
    refusal = None
    if request.method == "POST":
        require_role(request.actor, Role.REVIEWER)
        try:
            if is_over:
                raise Conflict("not_open", "This run was already over, so nothing was changed.")
            stopping = validated(_STOPPING, {"reason": request.POST.get("reason", "")})
            executors.run(runs.stop(request.actor, run.id, stopping.reason))
            return redirect(run.path)
        except (Conflict, Invalid) as error:
            refusal = error

    tally = tallies([run.id]).get(run.id, Tally())
    calls = rows(Call.objects.filter(run=run.id)).order_by("created_at")
    result = run.result if "all" in request.GET else run.result[:LONGEST_RESULT]
    title = one_line(run.goal or run.key, LONGEST_TITLE)
    context = timeline(run, request.GET) | {
        "run": run,
        "title": title,
        "goal_is_longer": run.goal not in ("", title),
        "state": state_of(run, tally),
        "tally": tally,
        "waiting": calls.filter(status=Status.PENDING)[:OPEN_CALLS_SHOWN] if tally.waiting else [],
        "unknown": calls.filter(status=Status.UNKNOWN)[:OPEN_CALLS_SHOWN] if tally.unknown else [],
        "cost": dollars(run.cost_usd),
        "tokens": f"{run.input_tokens:,} in, {run.output_tokens:,} out",
        "correlation_ids": list(run.correlation_ids.items()),
        "place": mask_text(run.place),
        "result": result,
        "result_left_out": len(run.result) - len(result),
        "is_over": is_over,
        "may_stop": Role.REVIEWER in request.actor.roles,
        "refusal": refusal,
        "very_first": UUID(int=0),
    }
    return render(request, "approvals/runs/run.html", context, status=refusal.status if refusal else 200)
