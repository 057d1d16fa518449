import re

from django.db import transaction

from accounts.models import SlackIdentity, User
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Invalid, NotFound


@transaction.atomic
def link_slack(actor: Actor, user: User, team_id: str, slack_user_id: str) -> None:
    team_id, slack_user_id = team_id.strip().upper(), slack_user_id.strip().upper()
    if not re.fullmatch(r"[TE][A-Z0-9]{1,30}", team_id):
        raise Invalid("team_id", "A Slack team id starts with T or E, like T012AB3CD.")
    if not re.fullmatch(r"[UW][A-Z0-9]{1,30}", slack_user_id):
        raise Invalid("user_id", "A Slack member id starts with U or W, like U012AB3CD.")
    SlackIdentity.objects.update_or_create(
        team_id=team_id, slack_user_id=slack_user_id, defaults={"user": user, "generation": user.generation}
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
