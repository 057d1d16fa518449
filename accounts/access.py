"""Who someone is, and what they may do."""

import hashlib

from accounts.models import Membership, Role, User
from audit.actors import Actor
from common.errors import Forbidden, Refusal
from common.steps import Action, Query

# Postgres announces this topic itself whenever a token, an agent, a person or their roles change.
ACCESS_CHANGED = "access"

_HOLDER_OF_TOKEN = """
WITH found AS (SELECT token.id AS token_id, token.workspace_id, agent.id AS agent_id, agent.name,
  agent.max_pending, person.id AS user_id, person.email, membership.roles
FROM accounts_token token
LEFT JOIN accounts_agent agent ON agent.id = token.agent_id
LEFT JOIN accounts_user person ON person.id = token.user_id AND person.is_active
LEFT JOIN accounts_membership membership
  ON membership.user_id = person.id AND membership.workspace_id = token.workspace_id
WHERE token.hash = %(hash)s AND token.revoked_at IS NULL AND coalesce(token.expires_at > now(), true)
  AND (agent.id IS NOT NULL OR cardinality(membership.roles) > 0)
), noted AS (
  INSERT INTO accounts_tokenuse (token_id, at) SELECT token_id, now() FROM found WHERE NOT EXISTS (
    SELECT FROM accounts_tokenuse WHERE token_id = found.token_id AND at > now() - interval '1 minute')
  ON CONFLICT (token_id) DO UPDATE SET at = excluded.at
)
SELECT workspace_id, agent_id, name, max_pending, user_id, email, roles FROM found
"""


def hashed(secret: str) -> str:
    """Our secrets are long and random, so a quick hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def holder_of(token_hash: str) -> Action[Actor]:
    rows = yield Query(_HOLDER_OF_TOKEN, {"hash": token_hash})
    if not rows:
        raise Refusal(401, "bad_token", "This token is unknown, has expired or has been revoked.")
    workspace_id, agent_id, agent_name, max_pending, user_id, email, roles = rows[0]
    if agent_id:
        return Actor("agent", agent_id, agent_name, workspace_id, "api", max_pending=max_pending)
    return Actor("person", user_id, email, workspace_id, "api", frozenset(roles))


def memberships_of(user: User) -> list[Membership]:
    active = Membership.objects.filter(user=user, user__is_active=True, roles__len__gt=0)
    if user.proven_in_generation is not None:
        active = active.filter(first_generation__lte=user.proven_in_generation)
    return list(active.select_related("workspace", "user").order_by("workspace_id"))


def as_actor(membership: Membership, channel: str) -> Actor:
    user = membership.user
    return Actor("person", user.pk, user.email, membership.workspace_id, channel, frozenset(membership.roles))


def person(user: User, workspace_id: int, channel: str) -> Actor:
    for membership in memberships_of(user):
        if membership.workspace_id == workspace_id:
            return as_actor(membership, channel)
    if channel == "slack" and user.memberships.filter(workspace=workspace_id, roles__len__gt=0).exists():
        raise Forbidden(
            "Your Slack link has ended in this workspace. Unlink it in Settings, then link again."
        )
    raise Forbidden("You have no role in this workspace.")


def require_agent(actor: Actor) -> None:
    if actor.kind != "agent":
        raise Forbidden("Only an agent's token can do this.")


def require_role(actor: Actor, role: Role) -> None:
    if actor.kind == "agent":
        raise Forbidden(f"An agent's token can't do this: it takes a person with the {role} role.")
    if role not in actor.roles:
        raise Forbidden(f"This takes the {role} role, which you don't have in this workspace.")


def require_admin(actor: Actor) -> None:
    """Whoever can run commands on the server counts as one."""
    if actor.kind != "system":
        require_role(actor, Role.ADMIN)
