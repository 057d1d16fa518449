from django.db.models import Max
from django.db.models.functions import Lower
from django.http import HttpResponse

from accounts import actions
from accounts.pages import PageRequest
from common.errors import NotFound
from signoff.administration import tokens
from signoff.administration.forms import admin_page, respond, typed_number


@admin_page
def agents(request: PageRequest) -> HttpResponse:
    def add() -> HttpResponse:
        name, days = request.POST.get("name", ""), typed_number(request, "days")
        return tokens.shown_once(request, actions.add_agent(request.actor, name, days))

    found = request.membership.workspace.agents.select_related("owner", "team")
    used = found.annotate(used_at=Max("tokens__last_use__at")).order_by(Lower("name"))
    return respond(request, "agents", {"tab": "agents", "agents": used}, {"add": add})


@admin_page
def agent(request: PageRequest, number: int) -> HttpResponse:
    actor, workspace = request.actor, request.membership.workspace
    found = workspace.agents.select_related("owner", "team").filter(pk=number).first()
    if found is None:
        raise NotFound("There is no such agent in this workspace.")

    def save() -> str:
        owner, team, cap = request.POST.get("owner"), request.POST.get("team"), typed_number(request, "cap")
        actions.change_agent(actor, found.name, max_pending=cap, owner=owner, team=team)
        return "The agent is saved."

    def create() -> HttpResponse:
        secret = actions.create_agent_token(actor, found.name, typed_number(request, "days"))
        return tokens.shown_once(request, secret)

    with_role = workspace.memberships.filter(roles__len__gt=0, user__is_active=True)
    owner = found.owner.email if found.owner else ""
    context = {
        "tab": "agents",
        "agent": found,
        "saved": {"owner": owner, "team": found.team.name if found.team else "", "cap": found.max_pending},
        "owners": sorted({owner, *with_role.values_list("user__email", flat=True)} - {""}),
        "teams": workspace.teams.order_by(Lower("name")),
        "tokens": tokens.listed(found.tokens.all()),
    }
    return respond(
        request,
        "agent",
        context,
        {
            "save": save,
            "token": create,
            "rotate": lambda: tokens.rotate(request),
            "revoke": lambda: tokens.revoke(request),
        },
    )
