"""Roles and teams from the provider's groups. Only what a group gave is ever taken away."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from accounts import actions
from accounts.actions.finding import administer, admins_of
from accounts.models import Membership, Role, Team, User
from accounts.signin.config import GroupRule
from accounts.signin.models import GivenByGroup
from audit.actors import Actor, system
from common.errors import NotFound

logger = logging.getLogger(__name__)


def named_in(claims: Mapping[str, Any], claim: str) -> set[str]:
    """`claim` is a name, or a path such as realm_access.roles."""
    found: Any = claims
    for step in [claim] if claim in claims else claim.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    return {each for each in (found if isinstance(found, list) else [found]) if isinstance(each, str)}


def apply(user: User, rules: Iterable[GroupRule], groups: set[str]) -> None:
    """Call it in a transaction that has locked the person."""
    wanted: dict[int, list[GroupRule]] = defaultdict(list)
    for rule in rules:
        if rule.group not in groups:
            continue
        try:
            wanted[actions.operator(rule.workspace).workspace_id].append(rule)
        except NotFound:
            logger.warning("SIGNOFF_OIDC_GROUPS names the workspace %r, which is not there.", rule.workspace)
    earlier = GivenByGroup.objects.filter(membership__user=user)
    for workspace_id in sorted({*wanted, *earlier.values_list("membership__workspace", flat=True)}):
        actor, here = system(workspace_id, "browser"), wanted[workspace_id]
        administer(actor)  # two admins who lose their group at once must not each count on the other
        membership, _ = Membership.objects.get_or_create(
            workspace_id=workspace_id, user=user, defaults={"roles": []}
        )
        if membership.deactivated_at:
            continue
        _apply_roles(actor, membership, {rule.name for rule in here if rule.kind == "role"})
        _apply_teams(actor, membership, {rule.name for rule in here if rule.kind == "team"})


def _apply_roles(actor: Actor, membership: Membership, wanted: set[str]) -> None:
    email, held = membership.user.email, set(membership.roles)
    given = membership.given_by_groups.filter(team=None)
    if new := wanted - held:
        actions.add_user(actor, email, new)
        for role in new:
            membership.given_by_groups.get_or_create(role=role)
    lapsed = set(given.values_list("role", flat=True)) - wanted
    if admins_of(membership.workspace_id) == {membership.user_id}:
        lapsed.discard(Role.ADMIN)  # still marked, so it goes at a sign-in when there is another
    if lapsed & held:
        actions.remove_roles(actor, email, lapsed)


def _apply_teams(actor: Actor, membership: Membership, wanted: set[str]) -> None:
    user = membership.user
    seats = Team.objects.filter(workspace=membership.workspace_id, members=user)
    for name in sorted(wanted):
        if not seats.filter(name__iexact=name).exists():
            membership.given_by_groups.get_or_create(team=actions.change_team(actor, name, add=[user.email]))
    for given in membership.given_by_groups.select_related("team"):
        if given.team and given.team.name.lower() not in map(str.lower, wanted):
            actions.change_team(actor, given.team.name, remove=[user.email])
