"""The pause switches, and the limits that each agent is held to."""

from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.models import Agent, Role
from accounts.pages import PageRequest, enter_workspace, form_page, signed_in
from approvals.actions import pausing
from approvals.actions.braking import limits_in_words
from common.errors import Invalid, NotFound
from common.executors import run
from policy.standing import policy_in_force

_SWITCHES = {"pause": pausing.pause, "resume": pausing.resume}


@form_page
@signed_in
def brakes(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        _switch(request)
        return redirect("brakes")
    actor = request.actor
    policy = run(policy_in_force(actor.workspace_id)).policy
    agents = Agent.objects.filter(workspace=actor.workspace_id).order_by(Lower("name"))
    context = {
        "tab": "brakes",
        "workspace": request.membership.workspace,
        "agents": [(agent, limits_in_words(policy.limits_of(agent.name))) for agent in agents],
        "may_pause": bool(actor.roles & {Role.REVIEWER, Role.ADMIN}),
        "may_resume": Role.ADMIN in actor.roles,
    }
    return render(request, "policy/brakes.html", context)


def _switch(request: PageRequest) -> None:
    # The form names its workspace, since another tab may have moved the session to a different one.
    own = {str(each.workspace_id): each.workspace_id for each in request.memberships}
    if (workspace_id := own.get(request.POST.get("workspace", ""))) is None:
        raise NotFound("There is no such workspace, or it is not yours to see.")
    if (switch := _SWITCHES.get(request.POST.get("action", ""))) is None:
        raise Invalid("action", "Choose pause or resume")
    enter_workspace(request, workspace_id)
    run(switch(request.actor, request.POST.get("agent")))
