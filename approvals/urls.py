from django.urls import path

from approvals.pages import bulk, history, inbox, review

urlpatterns = [
    path("", inbox.inbox, name="inbox"),
    path("calls/<uuid:call_id>", review.review, name="review"),
    path("calls/together", bulk.bulk, name="bulk"),
    path("history", history.history, name="history"),
]
