"""Every change to workspaces, people, agents and tokens. The actor names the workspace."""

import re
import secrets
from collections.abc import Iterable
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from accounts.access import hashed
from accounts.models import (
    DEFAULT_WORKSPACE,
    Agent,
    Membership,
    OneTimeLink,
    Role,
    SlackIdentity,
    Team,
    Token,
    User,
    Workspace,
)
from audit.actors import Actor, system
from audit.log import Entry, record
from common.errors import Conflict, Invalid, NotFound, Refusal

LINK_LIFETIME = timedelta(hours=24)
MAX_PENDING_LIMIT = 1_000_000_000


def operator(workspace: str | None = None) -> Actor:
    """Whoever runs a command on the server, acting in the named or the default workspace."""
    name = " ".join((workspace or DEFAULT_WORKSPACE).split())
    found = Workspace.objects.filter(name__iexact=name).first()
    if found is None:
        raise NotFound(f"There is no workspace named {name!r}.")
    return system(found.pk, "command")


def find_user(actor: Actor, email: str) -> User:
    found = User.objects.filter(email=_clean_email(email), memberships__workspace=actor.workspace_id).first()
    if found is None:
        raise NotFound(f"{email.strip()} is not in this workspace. Add them with `signoff user add`.")
    return found


@transaction.atomic
def add_workspace(name: str) -> Workspace:
    name = _clean_name(name)
    workspace, created = Workspace.objects.get_or_create(name__iexact=name, defaults={"name": name})
    if not created:
        raise Conflict("exists", f"There is already a workspace named {workspace.name!r}.")
    record(system(workspace.pk, "command"), Entry("workspace.created", {"name": name}))
    return workspace


@transaction.atomic
def add_user(actor: Actor, email: str, roles: Iterable[str], password: str | None = None) -> User:
    """Adds the person if they are new, adds to their roles, and sets the password if one is given."""
    wanted = _clean_roles(roles)
    user, created = User.objects.select_for_update().get_or_create(email=_clean_email(email))
    if password is not None:
        try:
            validate_password(password, user)
        except ValidationError as error:
            raise Invalid("password", " ".join(error.messages)) from None
    if created or password is not None:
        user.set_password(password)
        user.save()
    membership, _ = Membership.objects.get_or_create(
        workspace_id=actor.workspace_id, user=user, defaults={"roles": []}
    )
    membership.roles = sorted(wanted.union(membership.roles))
    membership.save()
    data = {"user": user.pk, "roles": membership.roles, "password_set": password is not None}
    record(actor, Entry("person.added" if created else "person.changed", data, {"email": user.email}))
    return user


@transaction.atomic
def remove_roles(actor: Actor, email: str, roles: Iterable[str]) -> list[str]:
    """Returns the roles that are left. With none left, the person is locked out but stays in the history."""
    user, unwanted = find_user(actor, email), _clean_roles(roles)
    membership = Membership.objects.select_for_update().get(workspace=actor.workspace_id, user=user)
    membership.roles = sorted(set(membership.roles) - unwanted)
    membership.save()
    if not membership.roles:  # or they would come back to life with the next role
        live = Token.objects.filter(workspace=actor.workspace_id, user=user, revoked_at=None)
        for token_id in live.values_list("pk", flat=True):
            revoke_token(actor, token_id)
    record(
        actor, Entry("person.changed", {"user": user.pk, "roles": membership.roles}, {"email": user.email})
    )
    return membership.roles


@transaction.atomic
def link_slack(actor: Actor, user: User, team_id: str, slack_user_id: str) -> None:
    team_id, slack_user_id = team_id.strip().upper(), slack_user_id.strip().upper()
    if not re.fullmatch(r"[TE][A-Z0-9]{1,30}", team_id):
        raise Invalid("team_id", "A Slack team id starts with T or E, like T012AB3CD.")
    if not re.fullmatch(r"[UW][A-Z0-9]{1,30}", slack_user_id):
        raise Invalid("user_id", "A Slack member id starts with U or W, like U012AB3CD.")
    SlackIdentity.objects.update_or_create(
        team_id=team_id, slack_user_id=slack_user_id, defaults={"user": user}
    )
    data = {"user": user.pk, "slack_team": team_id, "slack_user": slack_user_id}
    record(actor, Entry("person.slack_linked", data))


@transaction.atomic
def unlink_slack(actor: Actor, user: User, team_id: str, slack_user_id: str) -> None:
    identities = {(each.team_id, each.slack_user_id): each for each in user.slack_identities.all()}
    if (team_id, slack_user_id) not in identities:
        raise NotFound(f"That Slack member is not linked to {user.email}.")
    identities[team_id, slack_user_id].delete()
    data = {"user": user.pk, "slack_team": team_id, "slack_user": slack_user_id}
    record(actor, Entry("person.slack_unlinked", data))


@transaction.atomic
def create_agent_token(actor: Actor, name: str) -> str:
    """Creates the agent too if it is new."""
    name = _clean_name(name)
    agent, created = Agent.objects.get_or_create(
        workspace_id=actor.workspace_id, name__iexact=name, defaults={"name": name, "owner_id": actor.id}
    )
    if created:
        record(actor, Entry("agent.created", {"agent": agent.pk, "name": name}))
    return _issue(actor, Token(agent=agent))


@transaction.atomic
def create_user_token(actor: Actor, email: str) -> str:
    return _issue(actor, Token(user=find_user(actor, email)))


def _issue(actor: Actor, token: Token) -> str:
    secret = f"signoff_{secrets.token_hex(24)}"
    token.workspace_id, token.hash, token.prefix = actor.workspace_id, hashed(secret), secret[:14]
    token.save()
    record(actor, Entry("token.created", {"token": token.pk, "agent": token.agent_id, "user": token.user_id}))
    return secret


@transaction.atomic
def revoke_token(actor: Actor, token_id: int) -> None:
    live = Token.objects.filter(workspace=actor.workspace_id, pk=token_id, revoked_at=None)
    if not live.update(revoked_at=timezone.now()):
        raise NotFound(f"This workspace has no live token number {token_id}.")
    record(actor, Entry("token.revoked", {"token": token_id}))


@transaction.atomic
def change_agent(
    actor: Actor,
    name: str,
    *,
    max_pending: int | None = None,
    owner: str | None = None,
    team: str | None = None,
) -> Agent:
    """None leaves a setting as it is, and an empty owner or team removes it."""
    agents = Agent.objects.select_for_update(no_key=True).filter(workspace=actor.workspace_id)
    agent = agents.filter(name__iexact=_clean_name(name)).first()
    if agent is None:
        raise NotFound(f"This workspace has no agent named {name!r}.")
    if max_pending is not None:
        if not 1 <= max_pending <= MAX_PENDING_LIMIT:
            raise Invalid("max_pending", f"Give a number from 1 to {MAX_PENDING_LIMIT:,}.")
        agent.max_pending = max_pending
    if owner is not None:
        agent.owner = find_user(actor, owner) if owner.strip() else None
    if team is not None:
        agent.team = _find_team(actor, team) if team.strip() else None
    agent.save()
    data = {
        "agent": agent.pk,
        "max_pending": agent.max_pending,
        "owner": agent.owner_id,
        "team": agent.team_id,
    }
    record(actor, Entry("agent.changed", data))
    return agent


def _find_team(actor: Actor, name: str) -> Team:
    found = Team.objects.filter(workspace=actor.workspace_id, name__iexact=_clean_name(name)).first()
    if found is None:
        raise NotFound(f"This workspace has no team named {name!r}. Add it with `signoff team set`.")
    return found


@transaction.atomic
def change_team(actor: Actor, name: str, add: Iterable[str] = (), remove: Iterable[str] = ()) -> Team:
    """Creates the team if it is new."""
    name = _clean_name(name)
    team, _ = Team.objects.get_or_create(
        workspace_id=actor.workspace_id, name__iexact=name, defaults={"name": name}
    )
    team.members.add(*(find_user(actor, email) for email in add))
    team.members.remove(*(find_user(actor, email) for email in remove))
    members = sorted(team.members.values_list("pk", flat=True))
    record(actor, Entry("team.changed", {"team": team.pk, "name": team.name, "members": members}))
    return team


def has_admin() -> bool:
    return Membership.objects.filter(roles__contains=[Role.ADMIN], user__is_active=True).exists()


def create_setup_link() -> str | None:
    """The URL that creates the first admin, or None once there is one."""
    return None if has_admin() else _create_link("setup", None)


def create_sign_in_link(user: User) -> str:
    return _create_link("sign_in_by_link", user)


@transaction.atomic
def _create_link(route: str, user: User | None) -> str:
    secret = secrets.token_urlsafe(24)
    OneTimeLink.objects.filter(user=user).delete()
    OneTimeLink.objects.create(hash=hashed(secret), user=user, expires_at=timezone.now() + LINK_LIFETIME)
    return f"{settings.PUBLIC_URL}{reverse(route, args=[secret])}"


@transaction.atomic
def find_link(secret: str, *, for_setup: bool) -> OneTimeLink:
    live = OneTimeLink.objects.filter(
        hash=hashed(secret), user__isnull=for_setup, expires_at__gt=timezone.now()
    )
    link = live.select_for_update().first()
    if link is None or (for_setup and has_admin()):
        raise Refusal(
            410, "link_spent", "This link has been used, has expired or was replaced by a newer one."
        )
    return link


@transaction.atomic
def create_first_admin(secret: str, email: str, password: str) -> User:
    find_link(secret, for_setup=True).delete()
    return add_user(system(operator().workspace_id, "browser"), email, Role.values, password)


@transaction.atomic
def spend_sign_in_link(secret: str) -> User:
    link = find_link(secret, for_setup=False)
    link.delete()
    return User.objects.get(pk=link.user_id or 0)


def _clean_roles(roles: Iterable[str]) -> set[str]:
    cleaned = {role.strip().lower() for role in roles}
    if not cleaned or not cleaned <= set(Role.values):
        raise Invalid("role", f"Choose from {', '.join(Role.values)}.")
    return cleaned


def _clean_email(email: str) -> str:
    email = email.strip().lower()
    try:
        validate_email(email)
    except ValidationError:
        raise Invalid("email", f"{email[:100]!r} is not an email address.") from None
    if len(email) > 254:
        raise Invalid("email", "An email address has at most 254 characters.")
    return email


def _clean_name(name: str) -> str:
    name = " ".join(name.split())
    if not name.isprintable() or not 1 <= len(name) <= 100:
        raise Invalid("name", "Use 1 to 100 visible characters.")
    return name
