"""Filters for showing calls. They return plain text, which the templates escape."""

from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone

from approvals.models import Call, Cause
from common import exactjson
from effects.text import visible

register = template.Library()

RISK_LABELS = {
    "read": "Read",
    "write": "Write",
    "opaque": "Runs code",
    "external_message": "Sends out",
    "destructive": "Destructive",
}


@register.filter
def shown(value: Any) -> str:
    """Anything from an agent goes through here, so that no character stays hidden."""
    return visible(value if isinstance(value, str) else exactjson.pretty(value))


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """`mapping.items` would find an agent's field named "items" instead."""
    return list(mapping.items())


@register.filter
def risk_label(risk: str) -> str:
    return RISK_LABELS[risk]


@register.filter
def status_label(call: Call) -> str:
    if call.status == "denied" and call.cause != Cause.PERSON:
        return "Denied by policy" if call.cause == Cause.POLICY else "Run stopped"
    return {"pending": "Waiting", "unknown": "Outcome unknown"}.get(call.status, call.status.capitalize())


@register.filter
def span(moment: datetime) -> str:
    """How far from now, in one unit."""
    seconds = abs((timezone.now() - moment).total_seconds())
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{int(seconds // length)}{unit}"
    return f"{int(seconds)}s"
