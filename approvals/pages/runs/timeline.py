"""A stretch of a run's calls, with what happened to them and to the run meanwhile."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Case, Q, When
from django.http import QueryDict

from approvals.history.wording import worded
from approvals.messages import CHANNELS, DECIDED, DECISION_LABELS
from approvals.models import Call, Cause, Run, Status
from approvals.pages.listing import as_id, rows
from approvals.pages.progress import answers_in_words
from approvals.pages.runs.states import dollars
from approvals.templatetags.calls import decision_of
from audit.models import Event
from common import exactjson

LATEST_CALLS = 100
# More, so that an open page can grow at its end without its beginning moving.
CALLS_ONWARD = 200
MOST_RUN_EVENTS = 500

_NOTABLE = Q(asked=True) | ~Q(status__in=[Status.APPROVED, Status.RUNNING, Status.SUCCEEDED])
_DECISIONS = ("call.approved", "call.voted", "call.edited", "call.denied", "call.redirected", "call.answered")
# For a call that policy allowed, these would only repeat its badge.
_OUTCOMES = ("call.succeeded", "call.failed")
_MISHAPS = ("call.cancelled", "call.expired", "call.unknown", "call.settled")
_WITH_WORDS = ("call.cancelled", "call.settled", "run.stopped")
_WORDING = {
    "call.succeeded": "reported success",
    "call.failed": "reported failure",
    "call.cancelled": "cancelled the call",
    "call.expired": "marked the call expired",
    "call.unknown": "heard no more of the call",
    "call.settled": "recorded that the call {status}",
    "content.erased": "erased the run's content",
    "run.requested": "asked for this run {channel}",
    "run.started": "started the run",
    "run.parked": "exited to wait for a decision",
    "run.resumed": "resumed the run",
    "run.stopped": "stopped the run {channel}",
    "run.finished": "ended the run",
    "run.expired": "dropped the request, which no worker took",
}
_CAUSES: dict[str, str] = {
    Cause.RUN_STOPPED: "the run was stopped",
    Cause.RUN_FINISHED: "the run ended first",
    Cause.REVOKED: "its approval was taken back",
    Cause.PRECONDITIONS_CHANGED: "something that it depends on had changed",
    Cause.UNDECIDED: "nobody decided in time",
    Cause.UNCLAIMED: "its approval was not used in time",
}
_WORDS = DECISION_LABELS | {"note": "Note"}


@dataclass
class Moment:
    """A call, if nobody is named; otherwise something that they did, perhaps to `call`."""

    at: datetime
    call: Call | None = None
    who: str = ""
    what: str = ""
    detail: str = ""
    words: list[tuple[str, str]] = field(default_factory=list)
    by_person: bool = False
    # Whether another call has come between this moment and its own.
    is_apart: bool = False


def timeline(run: Run, query: QueryDict) -> dict[str, Any]:
    calls = Call.objects.filter(run=run.id)
    if "notable" in query:
        calls = calls.filter(_NOTABLE)
    listed = rows(calls, "asked", "verdict", "why")
    if since := query.get("since"):
        shown = list(listed.filter(id__gte=as_id(since, "since")).order_by("id")[:CALLS_ONWARD])
    else:
        if before := query.get("before"):
            listed = listed.filter(id__lt=as_id(before, "before"))
        shown = list(listed.order_by("-id")[:LATEST_CALLS])[::-1]
    has_earlier = bool(shown) and calls.filter(id__lt=shown[0].id).exists()
    following = calls.filter(id__gt=shown[-1].id).only("created_at").order_by("id").first() if shown else None

    events = Event.objects.filter(run_id=run.id).annotate(
        body=Case(When(kind__in=_WITH_WORDS, then="content__body_json"))
    )
    of_run = events.filter(call_id=None)
    if has_earlier:
        of_run = of_run.filter(at__gte=shown[0].created_at)
    if following:
        of_run = of_run.filter(at__lt=following.created_at)
    run_events = list(of_run.order_by("-id")[: MOST_RUN_EVENTS + 1])
    by_id = {call.id: call for call in shown}
    of_calls = events.filter(call_id__in=by_id).filter(
        Q(kind__in=_DECISIONS + _MISHAPS)
        | Q(kind__in=_OUTCOMES, call_id__in=[call.id for call in shown if call.asked])
    )

    moments = [Moment(call.created_at, call, detail=_by_policy(call)) for call in shown]
    moments += [_moment(event, by_id[event.call_id]) for event in of_calls if event.call_id]
    moments += [_moment(event, None) for event in run_events[:MOST_RUN_EVENTS]]
    moments.sort(key=lambda moment: moment.at)
    latest = None
    for moment in moments:
        moment.is_apart = bool(moment.who and moment.call and moment.call is not latest)
        latest = moment.call or latest
    return {
        "moments": moments,
        "first_call": shown[0].id if shown else None,
        "has_earlier": has_earlier,
        "later": following.id if following else None,
        "omits_events": len(run_events) > MOST_RUN_EVENTS,
    }


def _by_policy(call: Call) -> str:
    if call.cause == Cause.POLICY:
        return call.why
    return "Allowed by policy" if call.verdict == "allow" and call.status != Status.DENIED else ""


def _moment(event: Any, call: Call | None) -> Moment:
    data, channel = event.data, CHANNELS.get(event.channel, "")
    moment = Moment(event.at, call, event.actor_name, by_person=event.actor_kind == "person")
    if event.kind == "call.voted" or (event.kind == "call.edited" and "status" in data):
        said, moment.what = {}, worded(event.kind, event.channel, data, "the call")
    elif call and event.kind in _DECISIONS:
        said = decision_of(call)
        moment.what = worded(event.kind, event.channel, data, "the call")
        if said.get("by") == event.actor_name:
            moment.what = f"{DECIDED[said['action']]} the call {channel}"
        else:  # policy has since sent the call back to people, or denied it
            said = {}
    else:
        said = exactjson.loads(event.body or "{}")
        moment.what = _WORDING.get(event.kind, event.kind).format_map(data | {"channel": channel})
        moment.detail = _detail(data)
    moment.words = [(label, said[name]) for name, label in _WORDS.items() if said.get(name)]
    moment.words += answers_in_words(said)
    return moment


def _detail(data: dict[str, Any]) -> str:
    tokens = data.get("input_tokens", 0) + data.get("output_tokens", 0)
    parts = [
        _CAUSES.get(data.get("cause", "")),
        data.get("lease_lapsed") and "its last process had gone silent",
        data.get("stop_reason") and f"stop reason {data['stop_reason']}",
        data.get("model"),
        tokens and f"{tokens:,} tokens",
        dollars(float(data.get("cost_usd", 0))),
    ]
    return " · ".join(filter(None, parts))
