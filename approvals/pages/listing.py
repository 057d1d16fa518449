"""Rows for lists of calls, without their large columns."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Left

from accounts.pages import PageRequest
from approvals.models import Call
from common.errors import Invalid

PAGE_SIZE = 50
ROW_FIELDS = (
    "summary",
    "risk",
    "status",
    "cause",
    "agent_name",
    "tool",
    "created_at",
    "deadline",
    "decision_json",
)


def page_of(request: PageRequest, calls: QuerySet[Call]) -> dict[str, Any]:
    calls = calls.filter(workspace=request.actor.workspace_id).order_by("-id")
    if before := request.GET.get("before"):
        try:
            calls = calls.filter(id__lt=UUID(before))
        except ValueError:
            raise Invalid("before", "This is not a position in the list") from None
    rows = list(calls.only(*ROW_FIELDS).annotate(goal_start=Left("goal", 300))[: PAGE_SIZE + 1])
    return {"calls": rows[:PAGE_SIZE], "older": rows[PAGE_SIZE - 1].id if len(rows) > PAGE_SIZE else None}
