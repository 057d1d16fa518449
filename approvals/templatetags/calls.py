"""Filters for showing calls."""

from datetime import UTC, datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.messages import DECIDED
from approvals.models import Call, Cause, Status
from approvals.pages import code
from common import exactjson
from effects.text import one_line, visible

register = template.Library()

RISK_LABELS = {
    "read": "Read",
    "write": "Write",
    "opaque": "Runs code",
    "external_message": "Sends out",
    "destructive": "Destructive",
}


def shown(value: Any) -> str:
    """As plain text, with no character hidden."""
    return visible(value if isinstance(value, str) else exactjson.pretty(value))


def risk_label(risk: str) -> str:
    return RISK_LABELS[risk]


@register.filter
def status_label(call: Call) -> str:
    if call.status == "denied" and call.cause != Cause.PERSON:
        return "Denied by policy" if call.cause == Cause.POLICY else "Run stopped"
    return {"pending": "Waiting", "unknown": "Outcome unknown"}.get(call.status, call.status.capitalize())


@register.filter
def as_text(value: Any) -> SafeString:
    """Anything from an agent goes through here on a page, so that no character stays hidden."""
    return code.as_text(value if isinstance(value, str) else exactjson.pretty(value))


@register.filter
def risk_badge(call: Call) -> SafeString:
    if call.is_question:
        return SafeString('<span class="badge">Question</span>')
    return badge_of_risk(call.risk)


@register.filter
def badge_of_risk(risk: str) -> SafeString:
    return format_html('<span class="badge risk-{}">{}</span>', risk, RISK_LABELS[risk])


@register.filter
def status_badge(call: Call) -> SafeString:
    label = status_label(call)
    if call.parked and call.status != Status.PENDING:
        label += ", not resumed"
    return format_html('<span class="badge status-{}">{}</span>', call.status, label)


@register.filter
def goal_line(row: Any) -> str:
    """For a row from `listing.rows`."""
    return one_line(row.goal_start, 200)


@register.filter
def decision_of(row: Any) -> dict[str, Any]:
    """For a row from `listing.rows`."""
    decision: dict[str, Any] = exactjson.loads(row.shown_decision or "{}")
    return decision


@register.filter
def decision_words(row: Any) -> str:
    decision = decision_of(row)
    return one_line(decision.get("reason") or decision.get("instruction") or "", 200)


@register.filter
def decided(action: str) -> str:
    return DECIDED[action]


@register.filter
def exactly(moment: datetime) -> str:
    """For a record, which must read the same to everyone and on paper."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def span(seconds: float) -> str:
    """As in static/js/times.js, which keeps it current."""
    for unit, length, least in (("d", 86400, 2), ("h", 3600, 1), ("m", 60, 1)):
        if seconds >= least * length:
            return f"{int(seconds / length + 0.5)}{unit}"
    return "<1m"


def time_words(moment: datetime, style: str) -> str:
    if style == "clock":
        return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    ago = (timezone.now() - moment).total_seconds()
    return f"{span(-ago)} left" if style == "left" else f"{span(ago)} ago" if ago >= 60 else "just now"


@register.filter
def time_as(moment: datetime, style: str) -> SafeString:
    """An `age`, the time `left`, or by the `clock`, which a script then turns to the viewer's zone."""
    text = time_words(moment, style)
    return format_html('<time datetime="{}" data-as="{}">{}</time>', moment.isoformat(), style, text)
