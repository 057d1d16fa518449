"""Which Slack channel hears of a workspace's calls, and which of each team's."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from accounts.access import require_role
from accounts.models import DEFAULT_WORKSPACE, Role, Team, Workspace
from audit.actors import Actor
from audit.log import Entry, record
from common.errors import Invalid, NotFound
from notifications.channel import Undelivered
from notifications.slack import api
from notifications.slack.message import draw_test
from notifications.slack.models import Destination


def picked_channels(workspace_id: int) -> dict[int | None, str]:
    """By team, with the workspace's own under None."""
    return dict(Destination.objects.filter(workspace=workspace_id).values_list("team", "channel"))


def default_channel(workspace_id: int) -> str:
    is_default = Workspace.objects.filter(pk=workspace_id, name__iexact=DEFAULT_WORKSPACE)
    return api.app().channel if api.app().channel and is_default.exists() else ""


@transaction.atomic
def pick_channels(actor: Actor, channels: Mapping[int | None, str]) -> None:
    """Each has been through `config.channel_address`. An empty one takes the choice back."""
    require_role(actor, Role.ADMIN)
    before = picked_channels(actor.workspace_id)
    for team_id, channel in channels.items():
        if channel == before.get(team_id, ""):
            continue
        _name_of(actor, team_id)
        whose: dict[str, Any] = {"workspace_id": actor.workspace_id, "team_id": team_id}
        if channel:
            Destination.objects.update_or_create(**whose, defaults={"channel": channel})
        else:
            Destination.objects.filter(**whose).delete()
        record(actor, Entry("slack.channel_changed", {"team": team_id, "slack_channel": channel}))


def send_test(actor: Actor, team_id: int | None) -> str:
    """Returns the channel that it went to, or raises `Invalid` with the cause."""
    require_role(actor, Role.ADMIN)
    subject, picked = _name_of(actor, team_id), picked_channels(actor.workspace_id)
    channel = picked.get(team_id) or picked.get(None) or default_channel(actor.workspace_id)
    if not channel:
        raise Invalid("channel", "Name a channel first.")
    try:
        api.post(channel, draw_test(actor.name, subject, clickable=api.app().takes_clicks))
        cause = ""
    except Undelivered as failure:
        cause = str(failure)
    record(actor, Entry("slack.tested", {"slack_channel": channel, "sent": not cause}))
    if cause:
        raise Invalid("channel", f"The test did not reach {channel}. {cause}")
    return channel


def _name_of(actor: Actor, team_id: int | None) -> str:
    if team_id is None:
        return f"the workspace {Workspace.objects.get(pk=actor.workspace_id)}"
    if team := Team.objects.filter(workspace=actor.workspace_id, pk=team_id).first():
        return f"the team {team}"
    raise NotFound("This workspace has no such team.")
