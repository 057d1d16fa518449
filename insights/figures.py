"""From tallies to what the page says. Counts only: nothing here is an estimate."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate
from typing import Any

from django.db.models import Sum

from insights.models import Tally
from insights.tallying import WAIT_EDGES

SUBMITTED = ("asked", "allowed", "refused")
DECIDED = ("approved", "edited", "denied", "redirected", "answered")
MOST_ROWS = 15
# Below this many decisions, a reviewer's record says too little to be remarked on.
ENOUGH_DECISIONS = 20


@dataclass
class Share:
    count: int
    of: int

    @property
    def percent(self) -> float:
        return 100 * self.count / self.of if self.of else 0

    def __str__(self) -> str:
        """Rounding never turns "nearly all" into all, or "a few" into none."""
        if not self.of:
            return "–"
        rounded = round(self.percent)
        return (
            "<1%"
            if self.count and not rounded
            else ">99%"
            if rounded == 100 and self.count < self.of
            else f"{rounded}%"
        )


def _total(counts: Counter[str], names: tuple[str, ...]) -> int:
    return sum(counts[name] for name in names)


def _duration(seconds: int) -> str:
    return (
        f"{seconds} s"
        if seconds < 60
        else f"{seconds // 60} min"
        if seconds < 3600
        else f"{seconds // 3600} h"
    )


def figures(workspace_id: int, first: date, last: date) -> dict[str, Any]:
    tallies = Tally.objects.filter(workspace_id=workspace_id, day__range=(first, last))
    by: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for facet, name, what, count in tallies.values_list("facet", "name", "what").annotate(Sum("count")):
        by[facet][name][what] = count
    everything = sum(by["risk"].values(), Counter[str]())
    calls, decided = _total(everything, SUBMITTED), _total(everything, DECIDED)
    daily: dict[date, Counter[str]] = {
        first + timedelta(n): Counter() for n in range((last - first).days + 1)
    }
    for day, risk, what, count in tallies.filter(facet="risk").values_list("day", "name", "what", "count"):
        daily[day][what] += count
        daily[day][risk] += count if what in SUBMITTED else 0
    waits = [by["wait"][str(bucket)]["decided"] for bucket in range(len(WAIT_EDGES) + 1)]
    return {
        "calls": calls,
        "decided": decided,
        "unasked": Share(calls - everything["asked"], calls),
        "expired": Share(everything["undecided"], everything["undecided"] + decided),
        "unclaimed": everything["unclaimed"],
        "half_within": _within(waits, 0.5),
        "most_within": _within(waits, 0.9),
        "daily": daily,
        "waits": [
            (label, Share(count, sum(waits))) for label, count in zip(_WAIT_LABELS, waits, strict=True)
        ],
        "breakdowns": [(facet, _rates(by[facet]), len(by[facet])) for facet in ("tool", "agent")],
        "reviewers": _habits(by["reviewer"]),
    }


_WAIT_LABELS = [*(f"under {_duration(edge)}" for edge in WAIT_EDGES), f"{_duration(WAIT_EDGES[-1])} or more"]


def _within(waits: list[int], share: float) -> str:
    reached = (
        label
        for label, count in zip(_WAIT_LABELS, accumulate(waits), strict=True)
        if count >= share * sum(waits)
    )
    return next(reached) if any(waits) else "–"


def _rates(counts: dict[str, Counter[str]]) -> list[dict[str, Any]]:
    """Those that take the most attention first."""
    rows = []
    for name, each in sorted(counts.items(), key=lambda pair: (-pair[1]["asked"], pair[0]))[:MOST_ROWS]:
        decided = _total(each, DECIDED)
        shares = [Share(each["edited"], decided), Share(each["denied"] + each["redirected"], decided)]
        shares.append(Share(each["undecided"], decided + each["undecided"]))
        rows.append(
            {"name": name, "calls": _total(each, SUBMITTED), "asked": each["asked"], "shares": shares}
        )
    return rows


def _habits(counts: dict[str, Counter[str]]) -> list[dict[str, Any]]:
    rows = []
    for name, each in sorted(counts.items(), key=lambda pair: (-_total(pair[1], DECIDED), pair[0])):
        decided = _total(each, DECIDED) - each["answered"]
        unchanged, hasty = Share(each["approved"], decided), Share(each["hasty"], each["approved"])
        signs = [
            ("Approves nearly everything", unchanged.percent >= 98),
            ("Mostly in haste", hasty.percent > 50),
        ]
        noted = [sign for sign, holds in signs if holds and decided >= ENOUGH_DECISIONS]
        rows.append({"name": name, "decided": decided, "shares": [unchanged, hasty], "signs": noted})
    return rows
