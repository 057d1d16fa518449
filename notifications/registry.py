from functools import cache
from importlib import import_module

from notifications import channel_apps
from notifications.channel import Channel


@cache
def channels() -> dict[str, Channel]:
    found: list[Channel] = [import_module(f"{app}.channel").CHANNEL for app in channel_apps()]
    return {channel.name: channel for channel in found}
