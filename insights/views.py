from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from accounts.models import Role
from accounts.pages import PageRequest, signed_in
from approvals.templatetags.calls import RISK_LABELS
from common.errors import Invalid
from insights.charts import stacked
from insights.figures import ENOUGH_DECISIONS, figures
from insights.tallying import HASTY_SECONDS

PERIODS = ("7", "30", "90", "365")
WHO_DECIDED = {"allowed": "Allowed by policy", "refused": "Denied unasked", "asked": "Went to a person"}
OUTCOMES = {
    "approved": "Approved",
    "answered": "Answered",
    "edited": "Edited",
    "redirected": "Redirected",
    "denied": "Denied",
    "undecided": "Expired undecided",
}


@require_safe
@signed_in
def insights(request: PageRequest) -> HttpResponse:
    days = request.GET.get("days", "").strip() or "30"
    if days not in PERIODS:
        raise Invalid("days", f"Choose from {', '.join(PERIODS)}")
    today = timezone.now().date()
    context = figures(request.actor.workspace_id, today - timedelta(int(days) - 1), today)
    if not request.actor.roles & {Role.AUDITOR, Role.ADMIN}:
        context["reviewers"] = [row for row in context["reviewers"] if row["name"] == request.actor.name]
    charts = [("Calls by risk", RISK_LABELS), ("Who decided", WHO_DECIDED), ("What people decided", OUTCOMES)]
    context |= {
        "charts": [stacked(title, context["daily"], series) for title, series in charts],
        "days": days,
        "periods": PERIODS,
        "hasty_seconds": HASTY_SECONDS,
        "enough": ENOUGH_DECISIONS,
    }
    return render(request, "insights/insights.html", context)
