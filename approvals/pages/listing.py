"""Rows for lists of calls, without their large columns."""

from typing import Any, TypeVar
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Coalesce, Left
from django.http import HttpRequest

from approvals.models import Call, Run
from approvals.showing import SHOWN_GOAL
from common.errors import Invalid

PAGE_SIZE = 50
ROW_FIELDS = (
    "summary",
    "risk",
    "warning_count",
    "status",
    "cause",
    "parked",
    "restored_at",
    "agent_name",
    "tool",
    "decisions",
    "created_at",
    "deadline",
)
Row = TypeVar("Row", Call, Run)


def rows(calls: QuerySet[Call], *more_fields: str) -> QuerySet[Call]:
    """Of what agents and people wrote, a row has only the masked `goal_start` and `shown_decision`."""
    decision = Coalesce("masked_decision_json", "decision_json")
    return calls.only(*ROW_FIELDS, *more_fields).annotate(
        goal_start=Left(SHOWN_GOAL, 800), shown_decision=decision
    )


def as_id(text: str, field: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise Invalid(field, "This is not an id") from None


def page_of(request: HttpRequest, listed: QuerySet[Row]) -> dict[str, Any]:
    """The newest rows, or those before the `before` in the address."""
    if before := request.GET.get("before"):
        listed = listed.filter(id__lt=as_id(before, "before"))
    found = list(listed.order_by("-id")[: PAGE_SIZE + 1])
    return {"rows": found[:PAGE_SIZE], "older": found[PAGE_SIZE - 1].id if len(found) > PAGE_SIZE else None}
