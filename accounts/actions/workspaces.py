from dataclasses import replace

from django.conf import settings
from django.db import IntegrityError, transaction

from accounts.actions.cleaning import clean_name
from accounts.actions.ending import end_slack_links
from accounts.actions.finding import administer, lock_user, operator
from accounts.models import DEFAULT_WORKSPACE, Membership, Role, Workspace
from audit.actors import Actor, system
from audit.log import Entry, record
from common.errors import Conflict


@transaction.atomic
def add_workspace(name: str, founder: Actor | None = None) -> Workspace:
    """An admin who founds one has every role in it. Without a founder it is the operator's, and empty."""
    workspace, name = Workspace(), clean_name(name)
    if founder:
        if not (user := lock_user(founder.id or 0)).address_is_proven:
            end_slack_links(founder, user)  # as on joining by invitation
        administer(founder)
        _leave_to_groups(name)
    _save_as(workspace, name)
    actor = replace(founder, workspace_id=workspace.pk) if founder else system(workspace.pk, "command")
    record(actor, Entry("workspace.created", {"name": name}))
    if actor.id:
        roles = sorted(Role.values)
        Membership.objects.create(workspace=workspace, user_id=actor.id, roles=roles)
        record(actor, Entry("person.added", {"user": actor.id, "roles": roles}, {"email": actor.name}))
    return workspace


@transaction.atomic
def rename_workspace(actor: Actor, name: str) -> Workspace:
    workspace, name = administer(actor), clean_name(name)
    if (before := workspace.name) != name:
        if actor.kind == "person" and before.lower() != name.lower():
            _leave_to_groups(before, name)
        _save_as(workspace, name)
        record(actor, Entry("workspace.renamed", {"name": name, "before": before}))
    return workspace


def _save_as(workspace: Workspace, name: str) -> None:
    if name.lower() == DEFAULT_WORKSPACE and workspace.pk != operator().workspace_id:
        raise Conflict("exists", f"There is already a workspace named {name!r}: that always means the first.")
    workspace.name = name
    try:
        with transaction.atomic():
            workspace.save()
    except IntegrityError:
        raise Conflict("exists", f"There is already a workspace named {name!r}.") from None


def _leave_to_groups(*names: str) -> None:
    """Single sign-on finds workspaces by name, so whoever held such a name would get that group's people."""
    mapped = {rule.workspace.lower() for rule in settings.OIDC.rules} if settings.OIDC else set()
    for name in names:
        if name.lower() in mapped:
            detail = (
                f"Single sign-on puts people into {name!r}, so only a command can give or take that name."
            )
            raise Conflict("mapped", detail)
