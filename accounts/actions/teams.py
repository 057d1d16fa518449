from collections.abc import Iterable

from django.db import transaction

from accounts.actions.cleaning import clean_name
from accounts.actions.finding import administer, find_user
from accounts.models import Team
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import NotFound


def find_team(actor: Actor, name: str) -> Team:
    found = Team.objects.filter(workspace=actor.workspace_id, name__iexact=clean_name(name)).first()
    if found is None:
        raise NotFound(f"This workspace has no team named {name!r}. Add it with `signoff team set`.")
    return found


@transaction.atomic
def change_team(actor: Actor, name: str, add: Iterable[str] = (), remove: Iterable[str] = ()) -> Team:
    """Creates the team if it is new."""
    administer(actor)
    name = clean_name(name)
    team, _ = Team.objects.get_or_create(
        workspace_id=actor.workspace_id, name__iexact=name, defaults={"name": name}
    )
    seated = [find_user(actor, email) for email in add]
    team.members.add(*seated)
    team.givenbygroup_set.filter(membership__user__in=seated).delete()  # so the seat outlasts their group
    team.members.remove(*(find_user(actor, email) for email in remove))
    members = sorted(team.members.values_list("pk", flat=True))
    record(actor, Entry("team.changed", {"team": team.pk, "name": team.name, "members": members}))
    return team
