"""Slack's settings for admins, and the pages on which people link and unlink their own account."""

import json
from typing import Any
from urllib.parse import quote, urlencode

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.access import require_role
from accounts.actions import unlink_slack
from accounts.models import Role, SlackIdentity, Team
from accounts.pages import PageRequest, form_page, signed_in
from common.errors import Invalid
from notifications.people import reviewers_of
from notifications.slack import destinations, linking
from notifications.slack.config import channel_address, manifest
from notifications.views import settings_page

NEW_APP_URL = "https://api.slack.com/apps"


@form_page
@signed_in
def slack_settings(request: PageRequest) -> HttpResponse:
    require_role(request.actor, Role.ADMIN)
    app, workspace_id = settings.SLACK_APP, request.actor.workspace_id
    picked = destinations.picked_channels(workspace_id)
    teams = Team.objects.filter(workspace=workspace_id).order_by("name").values_list("pk", "name")
    rows: list[dict[str, Any]] = [
        {
            "team_id": team_id,
            "team": name,
            "name": f"channel-{team_id or 'all'}",
            "text": picked.get(team_id, ""),
        }
        for team_id, name in [(None, ""), *teams]
    ]
    if request.method == "POST" and app and _save(request, rows):
        return redirect("slack_settings")
    linked = set(SlackIdentity.objects.values_list("user", flat=True))
    context = {
        "app": app,
        "rows": rows,
        "default_channel": app and destinations.default_channel(workspace_id),
        "unlinked": sorted(each.email for each in reviewers_of(workspace_id) if each.id not in linked),
        "socket": _new_app(None),
        "http": _new_app(settings.PUBLIC_URL),
        "is_public": settings.PUBLIC_URL.startswith("https://"),
    }
    return settings_page(request, "slack/settings.html", context, 422 if request.method == "POST" else 200)


def _save(request: PageRequest, rows: list[dict[str, Any]]) -> bool:
    channels = {}
    for row in rows:
        row["text"] = request.POST.get(row["name"], row["text"])
        try:
            channels[row["team_id"]] = channel_address(row["text"])
        except ValueError as error:
            row["error"] = f"{error}."
    if len(channels) < len(rows):
        return False
    destinations.pick_channels(request.actor, channels)
    tested = next((row for row in rows if row["name"] == request.POST.get("test")), None)
    try:
        sent = (
            f" A test went to {destinations.send_test(request.actor, tested['team_id'])}." if tested else ""
        )
        messages.success(request, f"Saved.{sent}")
    except Invalid as invalid:
        messages.error(request, f"Saved. {invalid.errors[0]['cause']}")
    return True


def _new_app(public_url: str | None) -> dict[str, str]:
    fields = manifest(public_url)
    query = urlencode({"new_app": 1, "manifest_json": json.dumps(fields)}, quote_via=quote)
    return {"manifest": json.dumps(fields, indent=2), "url": f"{NEW_APP_URL}?{query}"}


@form_page
@signed_in
def link(request: PageRequest, secret: str) -> HttpResponse:
    asking = linking.find_link(secret)
    code = linking.spend_link(request.membership, secret) if request.method == "POST" else ""
    return render(request, "slack/link.html", {"asking": asking, "code": code})


@form_page
@signed_in
def account(request: PageRequest) -> HttpResponse:
    user = request.membership.user
    if request.method == "POST":
        team_id, _, slack_user_id = request.POST.get("unlink", "").partition(" ")
        unlink_slack(request.actor, user, team_id, slack_user_id)
        messages.success(
            request, "Unlinked. Its clicks no longer count, and it gets no more direct messages."
        )
        return redirect("slack_account")
    return settings_page(request, "slack/account.html", {"identities": user.slack_identities.order_by("id")})
