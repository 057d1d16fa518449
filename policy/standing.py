"""All that policy holds about one agent, remembered by each process until the workspace's epoch moves."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from common.steps import Action, Query
from policy import conditions
from policy.catalogue.entries import Catalogue, catalogue_at
from policy.loading import stored
from policy.rules import DEFAULT, Limits, Policy
from policy.scopes import Remembered


def epoch_of(workspace: str) -> str:
    """SQL for the present epoch, given SQL for the workspace's id."""
    return f"coalesce((SELECT number FROM policy_epoch WHERE workspace_id = {workspace}), 0)"


_EPOCH = f"SELECT {epoch_of('%(workspace)s')}"
_VERSION = """SELECT number, source,
  ARRAY(SELECT rule FROM policy_suspension WHERE workspace_id = %(workspace)s ORDER BY 1)
FROM policy_version WHERE workspace_id = %(workspace)s ORDER BY number DESC LIMIT 1"""
_AGENT = """SELECT name, coalesce((SELECT name FROM accounts_team WHERE id = team_id), ''),
  coalesce((SELECT email FROM accounts_user WHERE id = owner_id), ''),
  paused_at IS NOT NULL, (SELECT paused_at IS NOT NULL FROM accounts_workspace WHERE id = workspace_id)
FROM accounts_agent WHERE id = %(agent)s"""
# A grant stands for its author's approval, so it counts only while they could still give one.
_GRANTS = """SELECT run_key, expires_at, given.id, scope_json FROM policy_grant given
JOIN accounts_user author ON author.id = author_id AND is_active
JOIN accounts_membership member ON user_id = author_id AND member.workspace_id = given.workspace_id
WHERE agent_id = %(agent)s AND expires_at > now() AND revoked_at IS NULL AND 'reviewer' = ANY(roles)
ORDER BY given.id"""


class Outdated(Exception):
    """The epoch has moved since the standing was read. Nothing was written."""


class InForce(NamedTuple):
    """A workspace's policy, without its suspended rules."""

    version: int
    suspended: list[str]
    policy: Policy
    looks_at_runs: bool


class Standing(NamedTuple):
    workspace_id: int
    agent_id: int
    epoch: int
    in_force: InForce
    agent: dict[str, str]
    limits: Limits
    # "agent", "workspace" or nothing.
    paused: str
    grants: dict[str | None, list[tuple[datetime, Remembered]]]
    catalogue: Catalogue

    def grants_for(self, run_key: str) -> list[Remembered]:
        if not self.grants:
            return []
        now, given = timezone.now(), self.grants.get(run_key, []) + self.grants.get(None, [])
        return [grant for expires_at, grant in given if expires_at > now]


_in_force: dict[int, InForce] = {}
_standings: dict[int, Standing] = {}


def remembered(workspace_id: int, agent_id: int) -> Action[Standing]:
    """It may be outdated: the caller writes only if its epoch still holds, or calls `confirm`."""
    return _standings.get(agent_id) or (yield from present(workspace_id, agent_id))


def confirm(standing: Standing) -> Action[None]:
    if standing.epoch != (yield from present(standing.workspace_id, standing.agent_id)).epoch:
        raise Outdated


def present(workspace_id: int, agent_id: int, epoch: int | None = None) -> Action[Standing]:
    """`epoch` saves a statement, if the caller has just read it."""
    params = {"workspace": workspace_id, "agent": agent_id}
    # The epoch first: what changes while the rest is read then makes this outdated, not wrong.
    epoch = (yield Query(_EPOCH, params))[0][0] if epoch is None else epoch
    if (known := _standings.get(agent_id)) and known.epoch == epoch:
        return known
    in_force = yield from policy_in_force(workspace_id)
    [(name, team, owner, agent_is_paused, all_are_paused)] = yield Query(_AGENT, params)
    grants: dict[str | None, list[tuple[datetime, Remembered]]] = {}
    for run_key, expires_at, *grant in (yield Query(_GRANTS, params)):
        grants.setdefault(run_key, []).append((expires_at, Remembered(*grant)))
    standing = _standings[agent_id] = Standing(
        workspace_id,
        agent_id,
        epoch,
        in_force,
        {"name": name, "team": team, "owner": owner},
        in_force.policy.limits_of(name),
        "workspace" if all_are_paused else "agent" if agent_is_paused else "",
        grants,
        (yield from catalogue_at(workspace_id, epoch)),
    )
    return standing


def policy_in_force(workspace_id: int) -> Action[InForce]:
    rows = yield Query(_VERSION, {"workspace": workspace_id})
    if not rows:
        return InForce(0, [], DEFAULT, False)
    [(version, source, suspended)] = rows
    known = _in_force.get(workspace_id)
    if known is None or (known.version, known.suspended) != (version, suspended):
        policy = stored(source)
        rules = tuple(rule for rule in policy.rules if not (rule.earned and rule.name in suspended))
        known = InForce(version, suspended, replace(policy, rules=rules), looks_at_runs(policy))
        _in_force[workspace_id] = known
    return known


def looks_at_runs(policy: Policy) -> bool:
    return any(
        each.not_requester or "run" in conditions.compiled(each.when).variables for each in policy.rules
    )
