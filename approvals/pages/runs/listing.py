"""The list of runs."""

from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from accounts.models import Agent, Role
from accounts.pages import PageRequest, signed_in
from approvals.models import STAGE, Call, Run, RunStatus, Status
from approvals.pages.inbox import MOST_SEARCH_WORDS
from approvals.pages.listing import as_id, page_of
from approvals.pages.runs.states import STATE_FIELDS, Tally, dollars, state_of, tallies
from approvals.showing import SHOWN_GOAL
from common.errors import Invalid

FILTERS = {
    "running": "Running or starting",
    "waiting": "Waiting for a decision",
    "stalled": "Lost or not resumed",
    "completed": "Completed",
    "incomplete": "Ended without success",
    "stopped": "Stopped",
    "open": "Open",
}
# No index helps to find words, so one page searches this many runs and links to the rest.
SEARCHED_AT_ONCE = 5000


def _in_state(name: str, workspace_id: int) -> Q:
    now = timezone.now()
    waiting = Q(id__in=Call.objects.filter(workspace=workspace_id, status=Status.PENDING).values("run"))
    match name:
        case "running":
            alive = Q(lease_until__gt=now) | Q(start_by__gt=now)
            return Q(stage__in=[RunStatus.RUNNING, RunStatus.REQUESTED]) & alive & ~waiting
        case "waiting":
            return waiting
        case "stalled":
            decided = Call.objects.filter(parked=True).exclude(status=Status.PENDING).values("run")
            silent = Run.objects.filter(lease_until__lte=now).values("id")
            return Q(id__in=decided.union(silent, all=True), stopped_at=None)
        case _ if name in FILTERS:
            return Q(stage=name)
    raise Invalid("state", f"Choose from {', '.join(FILTERS)}")


def _searched(request: PageRequest, runs: QuerySet[Run], words: list[str]) -> dict[str, Any]:
    if before := request.GET.get("before"):
        runs = runs.filter(id__lt=as_id(before, "before"))
    edge = list(
        runs.order_by("-id").values_list("id", flat=True)[SEARCHED_AT_ONCE - 1 : SEARCHED_AT_ONCE + 1]
    )
    last = edge[0] if len(edge) == 2 else None
    # The masked goal, or searching would be a way to guess a secret.
    runs = (runs.filter(id__gte=last) if last else runs).alias(shown_goal=SHOWN_GOAL)
    for word in words[:MOST_SEARCH_WORDS]:
        runs = runs.filter(Q(shown_goal__icontains=word) | Q(key__icontains=word))
    page = page_of(request, runs)
    return page if page["older"] or not last else page | {"older": last, "searched": SEARCHED_AT_ONCE}


@require_safe
@signed_in
def runs(request: PageRequest) -> HttpResponse:
    workspace = request.actor.workspace_id
    query = {name: request.GET.get(name, "").replace("\0", "").strip() for name in ("q", "state", "agent")}
    state, agent = query["state"].lower(), query["agent"].lower()
    agents = list(Agent.objects.filter(workspace=workspace).order_by("name"))
    listed = (
        Run.objects.filter(workspace=workspace)
        .only(*STATE_FIELDS, "key", "agent_name", "created_at", "cost_usd")
        .alias(stage=STAGE)
        .annotate(goal_start=Left(SHOWN_GOAL, 800))
    )
    if state:
        listed = listed.filter(_in_state(state, workspace))
    if agent:
        listed = listed.filter(agent__in=[each.pk for each in agents if each.name.lower() == agent])
    page = _searched(request, listed, query["q"].split()) if query["q"] else page_of(request, listed)
    counts = tallies([run.id for run in page["rows"]])
    context = page | {
        "rows": [
            (run, tally := counts.get(run.id, Tally()), state_of(run, tally), dollars(run.cost_usd))
            for run in page["rows"]
        ],
        "agents": agents,
        "filters": FILTERS,
        "chosen": {"q": query["q"], "state": state, "agent": agent},
        "is_filtered": any(query.values()) or "before" in request.GET,
        "may_start": Role.REVIEWER in request.actor.roles,
    }
    return render(request, "approvals/runs/list.html", context)
