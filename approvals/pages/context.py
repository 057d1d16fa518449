"""What a reviewer should know around a call: its run so far, similar calls, and what has happened to it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Case, Q, When

from approvals.messages import CHANNELS
from approvals.models import Call, Status
from approvals.pages.listing import rows
from approvals.templatetags.calls import decision_of
from audit.models import Event
from common import exactjson

EARLIER_SHOWN = 5
SIMILAR_COUNTED = 50
REFUSALS_COMPARED = 20
EVENTS_SHOWN = 200
REFUSED = (Status.DENIED, Status.REDIRECTED)


def earlier_in_run(call: Call) -> dict[str, Any]:
    earlier = list(
        rows(Call.objects.filter(run=call.run_id, id__lt=call.id).order_by("-created_at"))[
            : EARLIER_SHOWN + 1
        ]
    )
    return {"calls": earlier[:EARLIER_SHOWN][::-1], "has_more": len(earlier) > EARLIER_SHOWN}


def _touched(call: Call) -> set[str]:
    return {effect["target"] for effect in call.analysis["effects"] if effect["verb"] != "read"}


def _overlap(now: set[str], refused: set[str]) -> bool:
    """The same target, or a path inside one that was refused, or a folder above one."""

    def with_folders(targets: set[str]) -> set[str]:
        return {
            target.rsplit("/", depth)[0]
            for target in targets
            for depth in range(min(target.count("/"), 20) + 1)
        }

    return bool(refused & with_folders(now) or now & with_folders(refused))


def refused_before(call: Call) -> Call | None:
    """A refused earlier call of this run that is like this one, or would have touched the same thing."""
    refused = Call.objects.filter(run=call.run_id, status__in=REFUSED, id__lt=call.id).order_by("-created_at")
    touched = _touched(call)
    for earlier in rows(refused, "kind", "analysis_json")[:REFUSALS_COMPARED]:
        if earlier.kind == call.kind or _overlap(touched, _touched(earlier)):
            return earlier
    return None


def similar_decisions(call: Call) -> dict[str, Any]:
    similar = Call.objects.filter(workspace=call.workspace_id, kind=call.kind, asked=True).exclude(pk=call.pk)
    decided = list(rows(similar.exclude(decided_at=None).order_by("-decided_at"))[:SIMILAR_COUNTED])
    counts = Counter(decision_of(each)["action"] for each in decided)
    words = {
        "approve": "approved",
        "edit": "edited",
        "deny": "denied",
        "redirect": "redirected",
        "answer": "answered",
    }
    return {
        "total": len(decided),
        "counts": [(counts[action], word) for action, word in words.items() if counts[action]],
        # The exceptions teach more than the rule.
        "examples": sorted(decided, key=lambda each: decision_of(each)["action"] == "approve")[:3],
        "any_waiting": similar.filter(decided_at=None, status=Status.PENDING).exists(),
    }


@dataclass
class Happening:
    kind: str
    at: datetime
    who: str
    what: str
    words: str


_WORDING = {
    "call.submitted": "submitted it",
    "call.approved": "approved it {channel}",
    "call.edited": "edited and approved it {channel}",
    "call.denied": "denied it {channel}",
    "call.redirected": "redirected the agent {channel}",
    "call.answered": "answered {channel}",
    "call.cancelled": "cancelled it",
    "call.expired": "marked it expired",
    "call.resumed": "resumed its run",
    "call.claimed": "started it",
    "call.succeeded": "reported success",
    "call.failed": "reported failure",
    "call.unknown": "heard no more of it",
    "call.settled": "recorded that it {status}",
    "call.commented": "commented",
    "call.handed_over": "handed it to {to}",
    "call.secret_revealed": "revealed a secret",
    "content.erased": "erased its content",
    "notification.sent": "told {recipient} by {means}",
    "notification.failed": "could not tell {recipient} by {means}",
}
_IF_ERASED = {"to": "someone", "recipient": "someone"}
# Their content can be megabytes, and is on the page already.
_BULKY = ("call.submitted", "call.edited", "call.succeeded", "call.failed")


def activity(call: Call) -> list[Happening]:
    body = Case(When(~Q(kind__in=_BULKY), then="content__body_json"))
    events = Event.objects.filter(run_id=call.run_id, call_id=call.id).annotate(body=body).order_by("-id")
    happenings = []
    for event in reversed(events[:EVENTS_SHOWN]):
        facts = defaultdict(str, _IF_ERASED | event.data | exactjson.loads(event.body or "{}"))
        facts["means"] = event.channel
        facts["channel"] = CHANNELS.get(event.channel, "")
        what = _WORDING.get(event.kind, event.kind).format_map(facts)
        happenings.append(Happening(event.kind, event.at, event.actor_name, what, facts["text"]))
    return happenings
