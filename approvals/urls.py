from django.urls import path

from approvals.autonomy import pages as autonomy
from approvals.exports.view import export
from approvals.pages import (
    brakes,
    bulk,
    history,
    inbox,
    record,
    remembering,
    retention,
    review,
    rules,
    seals,
    tools,
)
from approvals.pages.editing.view import edit
from approvals.pages.runs import detail, listing, starting

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("calls/<uuid:call_id>", review.review, name="review"),
    path("calls/<uuid:call_id>/edit", edit, name="edit"),
    path("calls/together", bulk.bulk, name="bulk"),
    path("history", history.history, name="history"),
    path("history/events", history.all_events, name="events"),
    path("calls/<uuid:call_id>/record", record.record, name="record"),
    path("history/seals", seals.seals, name="seals"),
    path("history/seals/checkpoint", seals.checkpoint, name="checkpoint"),
    path("history/export", export, name="export"),
    path("history/retention", retention.retention, name="retention"),
    path("calls/<uuid:call_id>/erase", retention.erase_call, name="erase_call"),
    path("runs/<uuid:run_id>/erase", retention.erase_run, name="erase_run"),
    path("policy/grants", remembering.grants, name="grants"),
    path("policy/grants/<int:grant_id>", remembering.grant, name="grant"),
    path("policy/brakes", brakes.brakes, name="brakes"),
    path("policy", rules.rules, name="policy"),
    path("policy/edit", rules.editor, name="policy_editor"),
    path("policy/versions/<int:number>", rules.version, name="policy_version"),
    path("policy/autonomy", autonomy.autonomy, name="autonomy"),
    path("policy/backtest", autonomy.backtest, name="backtest"),
    path("calls/<uuid:call_id>/incident", autonomy.incident, name="incident"),
    path("policy/tools", tools.tools, name="tools"),
    path("policy/tools/<int:tool_id>", tools.tool, name="tool"),
    path("runs", listing.runs, name="runs"),
    path("runs/new", starting.start, name="start_run"),
    path("runs/<uuid:run_id>", detail.detail, name="run"),
]
