from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.pages import PageRequest, signed_in
from approvals.models import Call
from approvals.pages.listing import page_of, rows


@require_safe
@signed_in
def history(request: PageRequest) -> HttpResponse:
    calls = rows(Call.objects.filter(workspace=request.actor.workspace_id))
    return render(request, "approvals/history.html", page_of(request, calls))
