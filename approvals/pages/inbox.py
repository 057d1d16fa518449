from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.pages import PageRequest, signed_in
from approvals.models import Call, Status
from approvals.pages.listing import page_of


@require_safe
@signed_in
def inbox(request: PageRequest) -> HttpResponse:
    waiting = Call.objects.filter(status__in=[Status.PENDING, Status.UNKNOWN])
    context = page_of(request, waiting) | {
        "count": waiting.filter(workspace=request.actor.workspace_id).count(),
        "nobody_is_told": not (settings.EMAIL_URL or settings.SLACK_BOT_TOKEN),
    }
    return render(request, "approvals/inbox.html", context)
