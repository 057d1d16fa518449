"""The pause switches. Stopping is easy and starting again is deliberate: only an admin resumes."""

from typing import NamedTuple

from django.utils import timezone

from accounts.access import require_admin, require_role
from accounts.models import Role
from approvals import topics
from audit.actors import Actor
from audit.log import Entry, append
from common.errors import NotFound
from common.steps import Action, Announce, Query, transactional

_AGENTS = """SELECT id FROM accounts_agent
WHERE workspace_id = %(workspace)s AND (%(name)s::text IS NULL OR lower(name) = lower(%(name)s))"""
_SWITCH = """UPDATE accounts_{kind} SET paused_at = %(at)s
WHERE id = %(id)s AND (paused_at IS NULL) = %(pausing)s RETURNING 1"""
_PAUSED = """SELECT paused_at IS NOT NULL, ARRAY(SELECT name FROM accounts_agent
  WHERE workspace_id = %(workspace)s AND paused_at IS NOT NULL ORDER BY lower(name))
FROM accounts_workspace WHERE id = %(workspace)s"""


class Paused(NamedTuple):
    """The switches are separate: resuming the workspace leaves a paused agent paused."""

    workspace: bool
    agents: list[str]


def paused(workspace_id: int) -> Action[Paused]:
    return Paused(*(yield Query(_PAUSED, {"workspace": workspace_id}))[0])


def pause(actor: Actor, agent: str | None = None) -> Action[Paused]:
    """Without an agent's name, the whole workspace."""
    if actor.kind != "system" and Role.ADMIN not in actor.roles:
        require_role(actor, Role.REVIEWER)
    return _switch(actor, agent, pausing=True)


def resume(actor: Actor, agent: str | None = None) -> Action[Paused]:
    require_admin(actor)
    return _switch(actor, agent, pausing=False)


@transactional
def _switch(actor: Actor, agent: str | None, *, pausing: bool) -> Action[Paused]:
    name = None if agent is None else " ".join(agent.replace("\0", "␀").split())
    ids = [id for (id,) in (yield Query(_AGENTS, {"workspace": actor.workspace_id, "name": name}))]
    if name is not None and not ids:
        raise NotFound(f"This workspace has no agent named {name[:100]!r}.")
    kind, id = ("workspace", actor.workspace_id) if name is None else ("agent", ids[0])
    params = {"id": id, "pausing": pausing, "at": timezone.now() if pausing else None}
    if (yield Query(_SWITCH.format(kind=kind), params)):
        data = {} if name is None else {"agent": id}
        yield from append(actor, Entry(f"{kind}.{'paused' if pausing else 'resumed'}", data))
        yield Announce([topics.inbox(actor.workspace_id), *map(topics.resumable, ids)])
    return (yield from paused(actor.workspace_id))
