"""The history's lists of calls and of events."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.models import Agent, Membership, Role
from accounts.pages import PageRequest, signed_in
from approvals.history import events, finding
from approvals.history.filters import During, Filters
from approvals.models import Call
from approvals.pages.listing import PAGE_SIZE, as_id, rows
from approvals.templatetags.calls import RISK_LABELS
from common.errors import Invalid
from common.executors import run
from common.ids import made_at

F = TypeVar("F", bound=During)
MOST_SUGGESTED = 500
STATUSES = {
    "pending": "Waiting",
    "approved": "Approved, not started",
    "running": "Running",
    "succeeded": "Succeeded",
    "failed": "Failed",
    "unknown": "Outcome unknown",
    "denied": "Denied, for any cause",
    "denied_by_person": "Denied by a person",
    "denied_by_rule": "Denied by policy",
    "denied_by_stop": "Denied: run stopped",
    "redirected": "Redirected",
    "answered": "Answered",
    "expired": "Expired",
    "cancelled": "Cancelled",
}
CHANNELS = {"browser": "Browser", "slack": "Slack", "api": "API"}


@require_safe
@signed_in
def history(request: PageRequest) -> HttpResponse:
    def listed(filters: Filters, before: str) -> dict[str, Any]:
        found = run(
            finding.newest(request.actor, filters, PAGE_SIZE, as_id(before, "before") if before else None)
        )
        return {
            "rows": rows(Call.objects.filter(id__in=found.ids)).order_by("-id"),
            "older": found.next,
            "looked_back_to": found.cut_short and found.next and made_at(found.next),
        }

    agents = Agent.objects.filter(workspace=request.actor.workspace_id).order_by("name")
    fields = [
        _field(request, "q", "Words", wide=True, hint="In summaries, goals and reasons"),
        _field(request, "target", "Touched", wide=True, hint="The start of a path, table or address"),
        *_time_fields(request),
        _field(request, "agent", "Agent", suggested=agents.values_list("name", flat=True)[:MOST_SUGGESTED]),
        _field(request, "tool", "Tool"),
        _field(request, "risk", "Risk", choices=RISK_LABELS),
        _field(request, "status", "Status", choices=STATUSES),
        _field(request, "reviewer", "Decided by", suggested=_people(request)),
        _field(request, "channel", "Decided in", choices=CHANNELS),
    ]
    if request.GET.get("run"):
        fields.append(_field(request, "run", "Run"))
    return _page(request, "calls", Filters, fields, listed)


@require_safe
@signed_in
def all_events(request: PageRequest) -> HttpResponse:
    def listed(filters: events.EventFilters, before: str) -> dict[str, Any]:
        if before and not (before.isdecimal() and len(before) < 19):
            raise Invalid("before", "This is not an event's number")
        found, older = run(events.newest(request.actor, filters, PAGE_SIZE, int(before) if before else None))
        calls = Call.objects.filter(id__in={each.call_id for each in found if each.call_id})
        summaries = dict(calls.values_list("id", "summary"))
        return {
            "rows": [(each, each.call_id and summaries.get(each.call_id)) for each in found],
            "older": older,
        }

    fields = [
        _field(request, "kind", "Kind", choices={name: label for name, (label, _) in events.TOPICS.items()}),
        _field(request, "person", "Done by", suggested=_people(request)),
        *_time_fields(request),
    ]
    return _page(request, "events", events.EventFilters, fields, listed)


def _page(
    request: PageRequest,
    name: str,
    kind: type[F],
    fields: list[dict[str, Any]],
    listed: Callable[[F, str], dict[str, Any]],
) -> HttpResponse:
    context: dict[str, Any] = {
        "fields": fields,
        "audits": bool(request.actor.roles & {Role.AUDITOR, Role.ADMIN}),
    }
    errors = {}
    try:
        filters = kind.parse(request.GET)
        context |= listed(filters, request.GET.get("before", ""))
        context |= {"query": urlencode(filters.given()), "period": _period(filters)}
    except Invalid as invalid:
        errors = {error["field"].partition(".")[0]: error["cause"] for error in invalid.errors}
        context["refused"] = True
    for field in fields:
        field["error"] = errors.pop(field["name"], "")
    context |= {"other_errors": errors, "zone": "" if "zone" in errors else request.GET.get("zone", "")}
    status = 422 if "refused" in context else 200
    return render(request, f"approvals/history/{name}.html", context, status=status)


def _field(request: PageRequest, name: str, label: str, **options: Any) -> dict[str, Any]:
    value = ",".join(filter(None, request.GET.getlist(name)))
    if value and (choices := options.get("choices")) and value not in choices:  # several, from a link
        options["choices"] = choices | {
            value: " or ".join(choices.get(each, each) for each in value.split(","))
        }
    return {"name": name, "label": label, "value": value, **options}


def _time_fields(request: PageRequest) -> list[dict[str, Any]]:
    return [
        _field(request, "since", "From", hint="e.g. 7 days ago"),
        _field(request, "until", "To", hint="e.g. 31 Jan 14:00"),
    ]


def _people(request: PageRequest) -> Any:
    members = Membership.objects.filter(workspace=request.actor.workspace_id).order_by("user__email")
    return members.values_list("user__email", flat=True)[:MOST_SUGGESTED]


def _period(filters: During) -> str:
    """How the dates were understood."""
    ends = {"From": filters.start, "until just before" if filters.since else "Before": filters.end}
    zone = ZoneInfo(filters.zone)
    said = [f"{word} {moment.astimezone(zone):%d %b %Y, %H:%M}" for word, moment in ends.items() if moment]
    return f"{' '.join(said)} ({zone})" if said else ""
