"""The status page: the processes that all workspaces share, and this workspace's own log and messages."""

import time

from django.db import connection
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.access import require_admin
from accounts.pages import PageRequest, signed_in
from common.executors import query
from signoff.operations import backlog, health, heartbeats
from signoff.operations.finding import Finding

SLOW_DATABASE_MS = 500
WORST_FIRST = ("failed", "warning", "ok")


@require_safe
@signed_in
def status(request: PageRequest) -> HttpResponse:
    require_admin(request.actor)
    with backlog.cheaply():
        processes = heartbeats.processes()
        found = [
            _about_database(),
            *health.about_processes(processes),
            health.about_seals(request.actor.workspace_id, processes),
            health.about_deliveries(request.actor.workspace_id),
        ]
    context = {
        "tab": "status",
        "findings": sorted(found, key=lambda each: WORST_FIRST.index(each.level)),
        "troubled": [each.name for each in found if each.level != "ok"],
        "processes": processes,
    }
    return render(request, "operations/status.html", context)


def _about_database() -> Finding:
    started = time.monotonic()
    query("SELECT")
    milliseconds = (time.monotonic() - started) * 1000
    text = f"PostgreSQL {connection.get_database_version()[0]} answered in {milliseconds:,.1f} ms."
    if milliseconds > SLOW_DATABASE_MS:
        return Finding("Database", "warning", f"{text} Every call is slowed.", "Check its load and network.")
    return Finding("Database", "ok", text)
