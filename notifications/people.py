"""The reviewers of a workspace, and what each wants to hear."""

from collections import defaultdict
from dataclasses import dataclass

from accounts.models import Membership, Role, Team
from approvals.models import HANDED_OVER, Status
from effects.analysis import SEVERITY
from notifications.channel import News
from notifications.models import Preference


@dataclass(frozen=True)
class Reviewer:
    id: int
    email: str
    team_ids: frozenset[int]
    preference: Preference
    is_admin: bool

    def wants(self, news: News) -> bool:
        """What is handed or routed to someone, and an unknown outcome, reach them whatever the risk."""
        if audience := news.audience:
            if news.about != HANDED_OVER and (
                self.id in audience.routed or (self.is_admin and is_stuck(news))
            ):
                return True
            if self.id not in audience.helpers:
                return False
        if news.about == HANDED_OVER:
            return news.person_id == self.id or news.team_id in self.team_ids
        return news.about == Status.UNKNOWN or SEVERITY[news.risk] >= SEVERITY[self.preference.lowest_risk]


def is_stuck(news: News) -> bool:
    return news.about != HANDED_OVER and news.audience is not None and news.audience.is_stuck


def preference_of(membership: Membership) -> Preference:
    return getattr(membership, "preference", None) or Preference(membership=membership)


def reviewers_of(workspace_id: int) -> list[Reviewer]:
    teams = defaultdict(set)
    for team_id, user_id in Team.objects.filter(workspace=workspace_id).values_list("id", "members"):
        teams[user_id].add(team_id)
    memberships = Membership.objects.filter(
        workspace=workspace_id, roles__contains=[Role.REVIEWER], user__is_active=True
    )
    return [
        Reviewer(
            each.user_id,
            each.user.email,
            frozenset(teams[each.user_id]),
            preference_of(each),
            Role.ADMIN in each.roles,
        )
        for each in memberships.select_related("user", "preference")
    ]


def other_admins_of(workspace_id: int) -> list[Membership]:
    """Those who don't review. They hear only of calls that too few people can approve."""
    admins = Membership.objects.filter(
        workspace=workspace_id, roles__contains=[Role.ADMIN], user__is_active=True
    )
    return list(admins.exclude(roles__contains=[Role.REVIEWER]).select_related("user", "preference"))
