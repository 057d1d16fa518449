"""The settings pages that all channels share."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, F, Max
from django.http import HttpResponse
from django.shortcuts import redirect, render

from accounts.models import Role
from accounts.pages import PageRequest, enter_workspace, form_page, signed_in
from approvals.templatetags.calls import RISK_LABELS
from common.errors import Invalid
from notifications import actions, registry
from notifications.models import Delivery, EmailMode, State
from notifications.people import preference_of

MOST_LISTED = 100


def settings_page(
    request: PageRequest, template: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """For templates that extend notifications/settings.html."""
    tabs = [("my_notifications", "My notifications")]
    if Role.ADMIN in request.actor.roles:
        tabs += [(channel.settings_page, channel.title) for channel in registry.channels().values()]
        tabs.append(("deliveries", "Deliveries"))
    return render(request, template, context | {"tabs": tabs}, status=status)


@form_page
@signed_in
def my_notifications(request: PageRequest) -> HttpResponse:
    if (wanted := request.GET.get("workspace", "")).isdecimal() and len(wanted) < 19:  # a link in an email
        enter_workspace(request, int(wanted))
    if request.method == "POST":
        form = request.POST
        actions.set_preference(
            request.actor, form.get("email", ""), "direct_messages" in form, form.get("lowest_risk", "")
        )
        messages.success(request, "Saved.")
        return redirect("my_notifications")
    context = {
        "preference": preference_of(request.membership),
        "modes": EmailMode.choices,
        "risks": RISK_LABELS,
        "is_reviewer": Role.REVIEWER in request.actor.roles,
        "has_email": bool(settings.EMAIL_URL),
        "has_slack": bool(settings.SLACK_BOT_TOKEN),
        "is_linked": request.membership.user.slack_identities.exists(),
    }
    return settings_page(request, "notifications/mine.html", context)


@form_page
@signed_in
def deliveries(request: PageRequest) -> HttpResponse:
    troubled = actions.in_trouble(request.actor)
    if request.method == "POST":
        chosen = request.POST.get("retry", "")
        if chosen != "all" and not (chosen.isdecimal() and len(chosen) < 19):
            raise Invalid("retry", "Name a delivery, or all")
        count = actions.retry(request.actor, None if chosen == "all" else int(chosen))
        messages.success(request, f"Trying {count:,} again. Whatever fails again comes back here.")
        return redirect("deliveries")
    workspace_id, channels = request.actor.workspace_id, registry.channels()
    recipients = {name: channel.recipients(workspace_id) for name, channel in channels.items()}
    groups = troubled.values(*actions.TROUBLE).annotate(count=Count("id"), newest=Max("id"))
    counts = dict(groups.order_by("-newest").values_list("newest", "count")[:MOST_LISTED])
    rows = []
    for delivery in troubled.filter(id__in=counts).annotate(summary=F("call__summary")).order_by("-id"):
        recipient = recipients.get(delivery.channel, {}).get(delivery.recipient)
        name = recipient.name or recipient.address if recipient else "a recipient that is now off or gone"
        rows.append((delivery, name, counts[delivery.pk] - 1))
    waiting = Delivery.objects.filter(workspace_id=workspace_id, state=State.WAITING, due_at__isnull=False)
    context = {"rows": rows, "total": troubled.count(), "waiting": waiting.count()}
    return settings_page(request, "notifications/deliveries.html", context)
