"""A message for each call, in its team's or its workspace's Slack channel and to those who want one."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from accounts.models import SlackIdentity, Team
from approvals.models import HANDED_OVER, Call, Status
from common.executors import announce
from notifications.channel import Channel, News, Receipt, Recipient, Rejected
from notifications.models import Delivery, State
from notifications.notice import Roundup
from notifications.outcomes import redraw_lane
from notifications.people import reviewers_of
from notifications.slack import api
from notifications.slack.destinations import default_channel, picked_channels
from notifications.slack.message import draw, draw_roundup

WORKSPACE = "workspace"


class Slack(Channel):
    name = "slack"
    redraws = True
    title = "Slack"
    settings_page = "slack_settings"
    # Slack takes a post a second in each channel, and 50 updates a minute.
    seconds_between = 1.2

    def recipients(self, workspace_id: int) -> dict[str, Recipient]:
        """Those who want nothing new are listed too, so that the messages they have are still redrawn."""
        if not settings.SLACK_APP:
            return {}
        people = _people(workspace_id)
        return _channels(workspace_id, people) | people

    def send(self, delivery: Delivery, call: Call, recipient: Recipient) -> Receipt:
        def put(*, brief: bool) -> Receipt:
            message = draw(delivery, call, clickable=api.app().takes_clicks, brief=brief)
            return api.update(delivery.receipt, message) if delivery.receipt else _post(recipient, message)

        try:
            return put(brief=False)
        except api.BadBlocks:  # Slack has limits that it doesn't publish, and a link is better than silence
            return put(brief=True)

    def send_roundup(self, roundup: Roundup, recipient: Recipient) -> None:
        _post(recipient, draw_roundup(roundup))


def _post(recipient: Recipient, message: dict[str, Any]) -> Receipt:
    if not recipient.address:
        raise Rejected("No Slack channel is picked any more.")
    return api.post(recipient.address, message)


def _channels(workspace_id: int, people: dict[str, Recipient]) -> dict[str, Recipient]:
    picked = picked_channels(workspace_id)
    main = picked.pop(None, "") or default_channel(workspace_id)

    def goes_as_usual(news: News) -> bool:
        """A routed call does too, if that is the only way to reach in Slack someone whom it waits for."""
        if (audience := news.audience) is None or news.about == HANDED_OVER:
            return True
        named = [people.get(f"person {id}") for id in audience.named]
        all_reached = audience.teams <= picked.keys() and all(each and each.wants(news) for each in named)
        return audience.is_open or audience.is_stuck or not all_reached

    def is_for_main(news: News) -> bool:
        return bool(main) and news.about != HANDED_OVER and news.team_id not in picked and goes_as_usual(news)

    def is_for(team_id: int) -> Callable[[News], bool]:
        def wants(news: News) -> bool:
            is_routed = news.about != HANDED_OVER and news.audience and team_id in news.audience.teams
            return team_id in picked and bool(is_routed or (news.team_id == team_id and goes_as_usual(news)))

        return wants

    found = {WORKSPACE: Recipient(main, is_for_main, lane=main)}
    for team_id in Team.objects.filter(workspace=workspace_id).values_list("pk", flat=True):
        address = picked.get(team_id, main)
        found[f"team {team_id}"] = Recipient(address, is_for(team_id), lane=address)
    return found


def _people(workspace_id: int) -> dict[str, Recipient]:
    identities = SlackIdentity.objects.filter(
        user__memberships__workspace=workspace_id, user__memberships__first_generation__lte=F("generation")
    ).order_by("id")
    latest = dict(identities.values_list("user", "slack_user_id"))
    return {
        f"person {reviewer.id}": Recipient(
            latest[reviewer.id],
            reviewer.wants if reviewer.preference.direct_messages else lambda _: False,
            lane=latest[reviewer.id],
            name=reviewer.email,
        )
        for reviewer in (reviewers_of(workspace_id) if latest else [])
        if reviewer.id in latest
    }


def keep_current(call: Call, receipt: Receipt, *, is_stale: bool) -> None:
    """For a copy that was clicked. It is unknown to us if Slack's reply to its post was lost."""
    now = timezone.now()
    copy = {"call_id": call.id, "channel": Slack.name, "state": State.SENT, "receipt": receipt}
    if not Delivery.objects.filter(**copy).exists():
        whose = {"workspace_id": call.workspace_id, "recipient": WORKSPACE, "lane": redraw_lane(Slack.name)}
        Delivery.objects.create(**copy, **whose, about=Status.PENDING, version=1, sent_at=now, due_at=now)
    elif not (
        is_stale and Delivery.objects.filter(**copy, due_at=None).update(due_at=now, recipient=WORKSPACE)
    ):
        return
    announce("deliveries")


CHANNEL = Slack()
