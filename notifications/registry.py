from django.conf import settings

from notifications.channel import Channel
from notifications.email.channel import Email
from notifications.slack.channel import Slack


def configured() -> dict[str, Channel]:
    channels: list[Channel] = []
    if settings.MAIL_SERVER:
        channels.append(Email(settings.MAIL_SERVER))
    if settings.SLACK_APP:
        channels.append(Slack(settings.SLACK_APP))
    return {channel.name: channel for channel in channels}
