"""A backtest of a workspace's history, for the page and the command alike."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from approvals.autonomy import history
from common.executors import run
from common.ids import made_at
from policy import standing
from policy.backtest import Backtest, Calls, Report
from policy.loading import load
from policy.models import Suspension

NEWEST_CALLS = 100_000
SECONDS_PER_PROGRESS = 0.25


class Progress(NamedTuple):
    done: int
    total: int


class Result(NamedTuple):
    report: Report
    version: int
    since: datetime | None
    erased: int
    has_older: bool
    out_of_time: bool
    suspended: list[str]

    @property
    def changes(self) -> list[tuple[str, Calls]]:
        report = self.report
        return [
            ("Interruptions saved", report.saved),
            ("Interruptions added", report.added),
            ("Newly denied", report.denied),
            ("No longer denied", report.undenied),
            ("Need other approvals", report.rerouted),
        ]

    @property
    def scope(self) -> str:
        count, against = self.report.replayed, f"version {self.version}" if self.version else "the default"
        if not (count or self.erased):
            return "There are no calls to replay yet."
        since = f" since {self.since:%Y-%m-%d}" if self.since else ""
        sentences = [
            f"Replayed {count:,} call{'s' * (count != 1)}{since} under the draft"
            f" and under the policy in force ({against}).",
            self.out_of_time and "Time ran out before the older ones.",
            self.has_older
            and not self.out_of_time
            and "These are the newest; older calls were not replayed.",
            self.erased and f"Left out because their content was erased: {self.erased:,}.",
            self.report.with_secrets
            and f"Replayed with placeholders for their secrets: {self.report.with_secrets:,}.",
            self.suspended and f"Suspended, and so left out: {', '.join(self.suspended)}.",
        ]
        return " ".join(each for each in sentences if isinstance(each, str))


def replay(
    workspace_id: int, source: str, most: int = NEWEST_CALLS, seconds: float | None = None
) -> Iterator[Progress | Result]:
    """The last item is the result. After `seconds` it covers the calls that were reached."""
    started = told = time.monotonic()
    draft, in_force = load(source), run(standing.policy_in_force(workspace_id))
    names = set(Suspension.objects.filter(workspace=workspace_id).values_list("rule", flat=True))
    suspended = [rule for rule in draft.rules if rule.earned and rule.name in names]
    draft = replace(draft, rules=tuple(rule for rule in draft.rules if rule not in suspended))
    backtest, (sizes, erased, has_older) = (
        Backtest(in_force.policy, draft),
        history.window(workspace_id, most),
    )
    report, oldest, out_of_time = backtest.report, None, False
    yield Progress(0, len(sizes))
    for past in history.Reader(workspace_id).calls(sizes):
        if (now := time.monotonic()) > told + SECONDS_PER_PROGRESS:
            if out_of_time := seconds is not None and now > started + seconds:
                break
            told = now
            yield Progress(report.replayed, len(sizes))
        backtest.replay(past)
        oldest = past.id
    since = made_at(oldest) if oldest else None
    yield Result(
        report, in_force.version, since, erased, has_older, out_of_time, [rule.name for rule in suspended]
    )
