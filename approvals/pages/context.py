"""What a reviewer should know around a call: its run so far, similar calls, and what has happened to it."""

from collections import Counter
from typing import Any

from approvals.history import events
from approvals.models import Call, Status
from approvals.pages.listing import rows
from approvals.templatetags.calls import decision_of
from common.executors import run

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
    for earlier in rows(refused, "kind", "analysis_json", "grounds_json")[:REFUSALS_COMPARED]:
        if '"wants_evidence":true' in (earlier.grounds_json or ""):
            continue  # it was invited to try again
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
        "any_waiting": similar.filter(decided_at=None, status=Status.PENDING).exclude(decisions=[]).exists(),
    }


def activity(call: Call) -> list[events.Happening]:
    return run(events.of_call(call, whole=False, latest=EVENTS_SHOWN))
