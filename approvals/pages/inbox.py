"""The calls that wait for people, with one of them open beside the list."""

import shlex
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Func, Q, QuerySet, TextField, Value
from django.db.models.functions import Collate, Lower
from django.db.models.lookups import Contains, IRegex
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from accounts.models import Agent, Role, Team
from accounts.pages import PageRequest, enter_workspace, part_wanted, signed_in
from approvals.models import Call, Status
from approvals.outlook import outlook_with, roster_of
from approvals.pages.inbox_rows import drawn_rows
from approvals.pages.listing import as_id, page_of, rows
from approvals.pages.review import call_context, open_call
from approvals.showing import SHOWN_GOAL
from approvals.templatetags.calls import RISK_LABELS
from common.errors import Invalid
from common.executors import query, run
from policy.demands import ANYONE

VIEWS = {
    "all": "All",
    "mine": "Mine",
    "teams": "My teams",
    "attention": "Needs attention",
    "others": "With others",
}
# A live agent takes up a decision within a second or two.
RESUME_PATIENCE = timedelta(minutes=1)
MOST_SEARCH_WORDS = 8
MOST_AUDIENCES = 200

# One call stands for all that have its audience.
_AUDIENCES = f"""SELECT (array_agg(id))[1], count(*) FROM approvals_call
WHERE workspace_id = %(workspace)s AND status = 'pending' AND audience IS NOT NULL
GROUP BY audience ORDER BY count(*) DESC LIMIT {MOST_AUDIENCES}"""


def _needing_attention() -> Q:
    overdue = timezone.now() - RESUME_PATIENCE
    not_resumed = (
        Q(parked=True) & ~Q(status=Status.PENDING) & (Q(decided_at__lt=overdue) | Q(ended_at__lt=overdue))
    )
    not_claimed = Q(status=Status.APPROVED, asked=True, decided_at__lt=overdue)
    return Q(status=Status.UNKNOWN) | not_claimed | (not_resumed & Q(run__stopped_at=None))


def _stuck(workspace_id: int) -> list[tuple[list[str], int]]:
    """The audiences that have too few people in them, and how many calls wait for each."""
    counts = dict(query(_AUDIENCES, workspace=workspace_id))
    roster = run(roster_of(workspace_id))
    samples = Call.objects.filter(id__in=counts).only("tool", "audience", "demands_json", "votes_json")
    return [
        (each.audience or [], counts[each.id]) for each in samples if outlook_with(roster, each).obstacles
    ]


def _matching(calls: QuerySet[Call], request: PageRequest) -> QuerySet[Call]:
    asked = {name: request.GET.get(name, "").replace("\0", "").strip() for name in ("q", "risk", "agent")}
    if asked["risk"]:
        calls = calls.filter(risk=asked["risk"].lower())
    if asked["agent"]:
        calls = calls.filter(agent_name=asked["agent"])
    # The masked goal, or searching would be a way to guess a secret.
    text = Func(
        Value(" "),
        "summary",
        SHOWN_GOAL,
        "tool",
        "agent_name",
        function="concat_ws",
        output_field=TextField(),
    )
    for word in asked["q"].split()[:MOST_SEARCH_WORDS]:
        if word.isascii():  # folding bytes is much faster than folding characters
            calls = calls.filter(Contains(Lower(Collate(text, "C")), word[:200].lower()))
        else:
            calls = calls.filter(IRegex(text, f"***={word[:200]}"))  # the prefix makes the rest plain text
    return calls


def _list_context(request: PageRequest) -> dict[str, Any]:
    view = request.GET.get("view", "").strip().lower() or "all"
    if view not in VIEWS:
        raise Invalid("view", f"Choose from {', '.join(VIEWS)}")
    me, workspace = request.actor.id, request.actor.workspace_id
    agents = list(Agent.objects.filter(workspace=workspace).order_by("name"))
    my_teams = dict(Team.objects.filter(workspace=workspace, members=me).values_list("id", Lower("name")))
    by_name, by_team = [f"person {request.actor.name}"], [f"team {name}" for name in my_teams.values()]
    asking_me, not_me = [ANYONE, *by_name, *by_team], f"not {request.actor.name}"
    may_decide = Role.REVIEWER in request.actor.roles
    for_me = Q(audience=None) | (Q(audience__overlap=asking_me) & ~Q(audience__contains=[not_me]))
    if not may_decide:  # whoever only looks on sees them all together
        for_me = Q(id__isnull=False)
    # A call is with its agent's owner and team until somebody hands it over.
    kept = Q(assignee=None, team=None)
    mine = Q(assignee=me) | (kept & Q(agent__in=[agent.pk for agent in agents if agent.owner_id == me]))
    teams = Q(team__in=list(my_teams)) | (
        kept & Q(agent__in=[agent.pk for agent in agents if agent.team_id in my_teams])
    )
    mine = (mine | Q(audience__overlap=by_name)) & for_me
    teams = (teams | Q(audience__overlap=by_team) if by_team else teams) & for_me

    calls = Call.objects.filter(workspace=workspace)
    pending, attention = calls.filter(status=Status.PENDING), calls.filter(_needing_attention())
    counts = pending.aggregate(
        pending=Count("id"),
        routed=Count("audience"),
        all=Count("id", filter=for_me),
        mine=Count("id", filter=mine),
        teams=Count("id", filter=teams),
    )
    counts |= {"attention": attention.count(), "others": counts["pending"] - counts["all"]}
    waiting = counts["all"] + counts["attention"]
    stuck = _stuck(workspace) if counts["routed"] else []
    for audience, count in stuck:
        attention |= pending.filter(audience=audience)
        counts["attention"] += count
        if may_decide and (not_me in audience or set(asking_me).isdisjoint(audience)):
            waiting += count
    labels = VIEWS | ({"all": "To decide"} if counts["others"] else {})
    viewed = {
        "all": pending.filter(for_me),
        "others": pending.exclude(for_me),
        "mine": pending.filter(mine),
        "teams": pending.filter(teams),
        "attention": attention,
    }[view]
    listed = rows(
        _matching(viewed, request), "assignee__email", "team__name", "audience", "votes_json"
    ).select_related("assignee", "team")
    return page_of(request, listed) | {
        "view": view,
        "views": [
            (name, label, counts[name])
            for name, label in labels.items()
            if name != "others" or counts[name] or name == view
        ],
        "waiting": waiting,
        "with_others": counts["others"],
        "stuck": [audience for audience, _ in stuck],
        "agents": agents,
        "may_tick": may_decide,
        "risks": RISK_LABELS,
        "is_filtered": any(request.GET.get(name) for name in ("q", "risk", "agent", "before")),
    }


def _render(request: PageRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    here = request.GET.copy()
    here.pop("call", None)
    return render(request, template, context | {"drawn_rows": drawn_rows(context, f"?{here.urlencode()}")})


@require_safe
@signed_in
def inbox(request: PageRequest) -> HttpResponse:
    if (wanted := request.GET.get("workspace", "")).isdecimal() and len(wanted) < 19:  # a link in a message
        enter_workspace(request, int(wanted))
    if part_wanted(request) == "list":
        return _render(request, "approvals/inbox_list.html", _list_context(request))
    call = open_call(request, as_id(named, "call")) if (named := request.GET.get("call")) else None
    context = _list_context(request)
    if call or context["rows"]:
        context |= call_context(request, call or open_call(request, context["rows"][0].id))
    context |= {
        "url": settings.PUBLIC_URL,
        "workspace_argument": shlex.quote(request.membership.workspace.name),
        "nobody_is_told": not (settings.EMAIL_URL or settings.SLACK_BOT_TOKEN),
    }
    return _render(request, "approvals/inbox.html", context)
