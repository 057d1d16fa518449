"""What is sealed, the key and checkpoint for auditors to keep, and a check of the newest entries."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from accounts.pages import PageRequest, form_page, signed_in
from approvals import integrity
from approvals.exports.exporting import may_export
from audit import notes, status
from audit.models import Log
from common.executors import run

CHECKED_ENTRIES = 1000
MOST_CHECKPOINTS = 100
# The sealer normally takes a second or two.
LATE_SECONDS = 60


@form_page
@signed_in
def seals(request: PageRequest) -> HttpResponse:
    workspace_id = request.actor.workspace_id
    pasted = request.POST.get("checkpoint", "").strip()
    earlier = notes.checkpoints_in(pasted)
    unreadable = bool(pasted) and not 0 < len(earlier) <= MOST_CHECKPOINTS
    report = None
    if request.method == "POST" and not unreadable:
        report = integrity.check(workspace_id, earlier, CHECKED_ENTRIES)
    signed, problem = status.inspected(workspace_id)
    sealed = status.seal_status(workspace_id)
    context = {
        "sealed": sealed,
        "late": sealed.age is not None and sealed.age.total_seconds() > LATE_SECONDS,
        "problem": problem or sealed.problem,
        "signed": signed,
        "log": Log.objects.filter(pk=workspace_id).first(),
        "mails": bool(settings.MAIL_SERVER),
        "checked_entries": CHECKED_ENTRIES,
        "pasted": pasted,
        "unreadable": unreadable,
        "too_many": len(earlier) > MOST_CHECKPOINTS and MOST_CHECKPOINTS,
        "may_export": may_export(request.actor),
        "report": report,
    }
    return render(request, "approvals/history/seals.html", context, status=422 if unreadable else 200)


@require_safe
@signed_in
def checkpoint(request: PageRequest) -> HttpResponse:
    signed, _, _ = run(status.latest(request.actor.workspace_id, 0))
    disposition = content_disposition_header(True, f"checkpoint-{signed.checkpoint.size}.txt")
    headers = {"Content-Disposition": disposition}
    return HttpResponse(signed.note, content_type="text/plain; charset=utf-8", headers=headers)
