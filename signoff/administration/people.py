from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from accounts import actions
from accounts.models import Role, Team
from accounts.pages import PageRequest
from common.errors import Invalid, NotFound
from notifications.channel import Undelivered
from notifications.email.invitations import send_invitation
from signoff.administration import tokens
from signoff.administration.forms import admin_page, respond

ROLES = {
    Role.REVIEWER.value: "Decides on calls",
    Role.AUDITOR.value: "Reads and exports the history",
    Role.ADMIN.value: "Manages people, agents and policy",
}


@admin_page
def people(request: PageRequest) -> HttpResponse:
    workspace, email = request.membership.workspace, request.POST.get("email", "")

    def invite() -> HttpResponse:
        invited = actions.invite(request.actor, email, _ticked_roles(request))
        context = {"tab": "people", "invitation": invited.invitation, "link": invited.link_to_show}
        try:
            context["mailed"] = send_invitation(invited)
        except Undelivered as failure:
            context["failure"] = str(failure)
        return render(request, "administration/invited.html", context)

    def withdraw() -> str:
        actions.revoke_invitation(request.actor, email)
        return "The invitation is withdrawn."

    members = workspace.memberships.select_related("user").order_by("user__email")
    groups: dict[str, list[object]] = {"No role yet": [], "Members": [], "Deactivated": []}
    for each in members:
        is_out = each.deactivated_at or not each.user.is_active
        groups["Deactivated" if is_out else "Members" if each.roles else "No role yet"].append(each)
    context = {
        "tab": "people",
        "groups": groups,
        "roles": ROLES,
        "usual_roles": [Role.REVIEWER.value],
        "invitations": workspace.invitations.filter(expires_at__gt=timezone.now()).order_by("email"),
    }
    return respond(request, "people", context, {"invite": invite, "withdraw": withdraw})


@admin_page
def person(request: PageRequest, number: int) -> HttpResponse:
    actor, workspace = request.actor, request.membership.workspace
    member = workspace.memberships.select_related("user").filter(user__pk=number).first()
    if member is None:
        raise NotFound("There is no such person in this workspace.")
    email = member.user.email

    def set_roles() -> str | HttpResponse:
        actions.set_roles(actor, email, roles := _ticked_roles(request), request.POST.getlist("keep"))
        return redirect("inbox") if number == actor.id and Role.ADMIN not in roles else "The roles are saved."

    def deactivate() -> str | HttpResponse:
        actions.deactivate(actor, email)
        return redirect("inbox") if number == actor.id else f"{email} is deactivated in this workspace."

    def reactivate() -> str:
        actions.reactivate(actor, email, _ticked_roles(request))
        return f"{email} can sign in to this workspace again."

    context = {
        "tab": "people",
        "member": member,
        "from_groups": sorted(member.given_by_groups.filter(team=None).values_list("role", flat=True)),
        "roles": ROLES,
        "agents": workspace.agents.filter(owner=number).order_by(Lower("name")),
        "tokens": tokens.listed(workspace.tokens.filter(user=number)),
    }
    own = {"roles": set_roles, "deactivate": deactivate, "reactivate": reactivate}
    return respond(request, "person", context, {**own, "revoke": lambda: tokens.revoke(request)})


@admin_page
def teams(request: PageRequest) -> HttpResponse:
    workspace, actor = request.membership.workspace, request.actor
    name, email = request.POST.get("name", ""), request.POST.get("email", "")
    found = Team.objects.filter(workspace=workspace).order_by(Lower("name")).prefetch_related("members")
    with_role = workspace.memberships.filter(roles__len__gt=0, user__is_active=True).order_by("user__email")
    context = {
        "tab": "teams",
        "teams": found,
        "emails": list(with_role.values_list("user__email", flat=True)),
    }
    return respond(
        request,
        "teams",
        context,
        {
            "create": lambda: f"The team {actions.change_team(actor, name)} is ready for members.",
            "seat": lambda: f"Added to {actions.change_team(actor, name, add=[email])}.",
            "unseat": lambda: f"Removed from {actions.change_team(actor, name, remove=[email])}.",
        },
    )


def _ticked_roles(request: PageRequest) -> list[str]:
    if not (roles := request.POST.getlist("role")):
        raise Invalid("role", "Tick at least one role.")
    return roles
