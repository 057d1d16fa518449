from django.urls import path

from approvals.pages import bulk, history, inbox, review
from approvals.pages.editing.view import edit
from approvals.pages.runs import detail, listing, starting

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("calls/<uuid:call_id>", review.review, name="review"),
    path("calls/<uuid:call_id>/edit", edit, name="edit"),
    path("calls/together", bulk.bulk, name="bulk"),
    path("history", history.history, name="history"),
    path("runs", listing.runs, name="runs"),
    path("runs/new", starting.start, name="start_run"),
    path("runs/<uuid:run_id>", detail.detail, name="run"),
]
