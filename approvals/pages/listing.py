"""Rows for lists of calls, without their large columns."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Left

from accounts.pages import PageRequest
from approvals.models import Call
from approvals.showing import SHOWN_GOAL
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
    "decision_json",  # only for who decided: the rest of it is not masked
)


def page_of(request: PageRequest, calls: QuerySet[Call]) -> dict[str, Any]:
    calls = calls.filter(workspace=request.actor.workspace_id).order_by("-id")
    if before := request.GET.get("before"):
        try:
            calls = calls.filter(id__lt=UUID(before))
        except ValueError:
            raise Invalid("before", "This is not a position in the list") from None
    shown = calls.only(*ROW_FIELDS).annotate(goal_start=Left(SHOWN_GOAL, 300))
    rows = list(shown[: PAGE_SIZE + 1])
    return {"calls": rows[:PAGE_SIZE], "older": rows[PAGE_SIZE - 1].id if len(rows) > PAGE_SIZE else None}
