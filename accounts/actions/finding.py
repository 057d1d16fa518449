"""Finding and locking what an action changes. A person is always locked before a workspace."""

from accounts.access import require_admin
from accounts.actions.cleaning import clean_email
from accounts.models import DEFAULT_WORKSPACE, Membership, Role, User, Workspace
from audit.actors import Actor, system
from common.errors import Conflict, Forbidden, NotFound


def operator(workspace: str | None = None) -> Actor:
    """Whoever runs a command on the server, acting in the named or the default workspace."""
    name = " ".join((workspace or DEFAULT_WORKSPACE).split())
    found = Workspace.objects.order_by("pk")
    if name.lower() != DEFAULT_WORKSPACE:  # which is the first, whatever it is called by now
        found = found.filter(name__iexact=name)
    if (first := found.first()) is None:
        raise NotFound(f"There is no workspace named {name!r}.")
    return system(first.pk, "command")


def find_user(actor: Actor, email: str) -> User:
    found = User.objects.filter(email=clean_email(email), memberships__workspace=actor.workspace_id).first()
    if found is None:
        advice = "Add them with `signoff user add`" if actor.kind == "system" else "Invite them first"
        raise NotFound(f"{email.strip()} is not in this workspace. {advice}.")
    return found


def require_operator(actor: Actor) -> None:
    """For what reaches an account in all its workspaces."""
    if actor.kind != "system":
        raise Forbidden("Only a command on the server can do this.")


def lock_user(user_id: int) -> User:
    return User.objects.select_for_update(no_key=True).get(pk=user_id)


def administer(actor: Actor) -> Workspace:
    """A workspace's admins take turns, so that none acts on a role that another has just taken away."""
    require_admin(actor)
    workspace = Workspace.objects.select_for_update(no_key=True).get(pk=actor.workspace_id)
    if actor.kind == "person" and actor.id not in admins_of(workspace.pk):
        raise Forbidden("You are no longer an admin of this workspace.")
    return workspace


def administer_member(actor: Actor, email: str) -> Membership:
    require_admin(actor)
    user = lock_user(find_user(actor, email).pk)
    administer(actor)
    return user.memberships.get(workspace=actor.workspace_id)


def admins_of(workspace_id: int) -> set[int]:
    people = Membership.objects.filter(workspace=workspace_id, user__is_active=True)
    return set(people.filter(roles__contains=[Role.ADMIN]).values_list("user", flat=True))


def spare_last_admin(membership: Membership) -> None:
    """Call it after `administer`."""
    if admins_of(membership.workspace_id) == {membership.user_id}:
        raise Conflict(
            "last_admin",
            f"{membership.user} is the last admin of {membership.workspace}. Make another admin first.",
        )
