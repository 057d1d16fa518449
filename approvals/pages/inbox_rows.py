"""The inbox's rows as HTML. Most are the same at the next read and for the next viewer, so they are kept."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from approvals.models import Call
from approvals.templatetags.calls import time_words

REMEMBERED = 1000
LONGEST_REMEMBERED_LINK = 300


@dataclass(frozen=True)
class _Row:
    """Equal rows look the same: the template is given nothing else. So nothing remembered can be stale."""

    call: Call = field(compare=False)
    columns: str
    handed_to: str
    times: tuple[str, ...]
    link: str
    may_tick: bool
    is_open: bool
    is_stuck: bool


@lru_cache(REMEMBERED)
def _drawn(row: _Row) -> SafeString:
    return render_to_string("approvals/inbox_row.html", vars(row) | {"row": row.call})


def drawn_rows(context: dict[str, Any], link: str) -> list[SafeString]:
    """`link` is the query string to which a row adds its call."""
    opened = context["call"].id if "call" in context else None
    draw = _drawn if len(link) <= LONGEST_REMEMBERED_LINK else _drawn.__wrapped__
    return [
        draw(
            _Row(
                call,
                columns=repr([value for name, value in vars(call).items() if name != "_state"]),
                handed_to=str(call.assignee or call.team or ""),
                times=(
                    time_words(call.created_at, "age"),
                    time_words(call.deadline or call.created_at, "left"),
                ),
                link=link,
                may_tick=context["may_tick"],
                is_open=call.id == opened,
                is_stuck=call.audience in context["stuck"],
            )
        )
        for call in context["rows"]
    ]
