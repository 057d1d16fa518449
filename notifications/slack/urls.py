"""Clicks have a door of their own: see `endpoint`."""

from django.urls import path

from notifications.slack import pages

urlpatterns = [
    path("settings/slack", pages.slack_settings, name="slack_settings"),
    path("settings/slack/account", pages.account, name="slack_account"),
    path("slack/link/<secret>", pages.link, name="slack_link"),
]
