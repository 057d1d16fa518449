"""Asking an agent that is online for a new run."""

import secrets

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from pydantic import TypeAdapter

from accounts.access import require_role
from accounts.models import Role
from accounts.pages import PageRequest, form_page, signed_in
from approvals.actions.requesting import request_run
from approvals.models import Worker
from approvals.requests import RunRequest
from common.errors import Conflict, Invalid, validated
from common.executors import run
from effects.masking import mask_text

_REQUEST = TypeAdapter(RunRequest)


@form_page
@signed_in
def start(request: PageRequest) -> HttpResponse:
    require_role(request.actor, Role.REVIEWER)
    refusal = None
    if request.method == "POST":
        try:
            wanted = validated(_REQUEST, {name: request.POST.get(name) for name in RunRequest.model_fields})
            return redirect(run(request_run(request.actor, wanted)).path)
        except (Conflict, Invalid) as error:
            refusal = error
    alike = ("agent__name", "place", "profile")  # such workers share their requests
    online = Worker.objects.filter(
        agent__workspace=request.actor.workspace_id, online_until__gt=timezone.now()
    )
    workers = online.order_by(*alike, "-online_until").distinct(*alike).values_list("id", *alike)
    context = {
        "workers": [(str(id), agent, mask_text(place)) for id, agent, place, _ in workers],
        "nonce": secrets.token_hex(16),
        "url": settings.PUBLIC_URL,
        "refusal": refusal,
    }
    return render(request, "approvals/runs/start.html", context, status=refusal.status if refusal else 200)
