from django.db import transaction

from accounts.actions.cleaning import clean_name
from accounts.actions.finding import administer, find_user
from accounts.actions.teams import find_team
from accounts.actions.tokens import issue, lifetime_of
from accounts.models import Agent, Token
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Conflict, Invalid, NotFound

MAX_PENDING_LIMIT = 1_000_000_000


@transaction.atomic
def add_agent(actor: Actor, name: str, days: int | None = None) -> str:
    """Returns its first token."""
    administer(actor)
    if taken := Agent.objects.filter(workspace=actor.workspace_id, name__iexact=clean_name(name)).first():
        raise Conflict("exists", f"There is already an agent named {taken.name!r}.")
    return create_agent_token(actor, name, days)


@transaction.atomic
def create_agent_token(actor: Actor, name: str, days: int | None = None) -> str:
    """Creates the agent too if it is new."""
    administer(actor)
    name = clean_name(name)
    agent, created = Agent.objects.get_or_create(
        workspace_id=actor.workspace_id, name__iexact=name, defaults={"name": name, "owner_id": actor.id}
    )
    if created:
        record(actor, Entry("agent.created", {"agent": agent.pk, "name": name}))
    return issue(actor, Token(agent=agent), lifetime_of(days))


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
    administer(actor)
    agents = Agent.objects.select_for_update(no_key=True).filter(workspace=actor.workspace_id)
    agent = agents.filter(name__iexact=clean_name(name)).first()
    if agent is None:
        raise NotFound(f"This workspace has no agent named {name!r}.")
    if max_pending is not None:
        if not 1 <= max_pending <= MAX_PENDING_LIMIT:
            raise Invalid("max_pending", f"Give a number from 1 to {MAX_PENDING_LIMIT:,}.")
        agent.max_pending = max_pending
    if owner is not None:
        agent.owner = find_user(actor, owner) if owner.strip() else None
    if team is not None:
        agent.team = find_team(actor, team) if team.strip() else None
    agent.save()
    data = {
        "agent": agent.pk,
        "max_pending": agent.max_pending,
        "owner": agent.owner_id,
        "team": agent.team_id,
    }
    record(actor, Entry("agent.changed", data))
    return agent
