"""/history/export: a download that starts at once and is never held in memory."""

import threading
from collections.abc import Generator

from django.db import connection
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_GET
from pydantic import TypeAdapter

from accounts.pages import PageRequest, signed_in
from approvals.exports import exporting, process
from approvals.exports.exporting import Export
from approvals.history.filters import Filters
from audit.actors import Actor
from common.errors import Invalid, Refusal, validated

# Each keeps one of the pages' threads for as long as its download takes.
AT_ONCE = 2
_FILES = {
    "csv": ("csv", "text/csv; charset=utf-8"),
    "jsonl": ("jsonl", "application/jsonl"),
    "bundle": ("bundle.jsonl", "application/jsonl"),
}
_EXPORT = TypeAdapter(Export)
_places = threading.Semaphore(AT_ONCE)


@require_GET
@signed_in
def export(request: PageRequest) -> StreamingHttpResponse:
    asked = {"format": request.GET.get("format", ""), "checkpoint_size": request.GET.get("checkpoint_size")}
    if unknown := request.GET.keys() - asked.keys() - Filters.model_fields.keys():
        raise Invalid(min(unknown)[:100], "There is no such filter")  # or it would quietly export everything
    wanted = validated(_EXPORT, asked | {"filters": Filters.parse(request.GET)})
    ending, content_type = _FILES[wanted.format]
    name = f"signoff-{slugify(request.membership.workspace.name)}-{timezone.now():%Y%m%d-%H%M%S}.{ending}"
    download = _download(request.actor, wanted)
    next(download)  # up to here, a refusal can still be shown as a page
    headers = {"Content-Disposition": content_disposition_header(True, name), "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(download, content_type=content_type, headers=headers)


def _download(actor: Actor, wanted: Export) -> Generator[bytes, None, None]:
    if not _places.acquire(blocking=False):
        detail = f"{AT_ONCE} exports are being downloaded already. Try again once one has ended."
        raise Refusal(429, "too_many_exports", detail)
    try:
        exporting.begin(actor, wanted)
        connection.close()  # back to the pool
        yield from process.written(actor, wanted)
    finally:
        _places.release()
