"""Where a run stands, for people. Part of that depends on the clock, so it is worked out when it is read."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, Q
from django.utils import timezone

from approvals.actions.requesting import NOT_TAKEN
from approvals.models import SUCCESSFUL_STOPS, Call, Run, RunStatus, Status

# All that `state_of` reads.
STATE_FIELDS = ("status", "stopped_at", "stop_reason", "lease_until", "start_by")


class State(NamedTuple):
    label: str
    tone: str
    meaning: str


class Tally(NamedTuple):
    calls: int = 0
    waiting: int = 0
    unknown: int = 0


STARTING = State("Starting", "now", "Waiting for a worker to take it.")
NOT_STARTED = State("Not started", "bad", "No worker took it in time, and none will start it later.")
RUNNING = State("Running", "now", "")
LOST = State(
    "Lost contact", "doubt", "Its process has gone silent. A worker (signoff-agent work) can resume it."
)
WAITING = State("Waiting", "", "It goes on once its call is decided.")
NOT_RESUMED = State("Not resumed", "doubt", "It goes on when a worker (signoff-agent work) resumes it.")
OPEN = State("Open", "", "This agent reports its calls, but not when a run starts or ends.")
STOPPED = State("Stopped", "bad", "Its unstarted calls were cancelled, and any later one is denied.")
COMPLETED = State("Completed", "good", "")
UNCLEAR = State(
    "Unclear ending", "doubt", "Signoff doesn't know its stop reason, so the work may not be done."
)
ENDINGS = dict.fromkeys(SUCCESSFUL_STOPS, COMPLETED) | {
    "max_tokens": State("Cut off", "bad", "The model reached its limit of tokens."),
    "error_max_turns": State("Cut off", "bad", "It reached its limit of turns."),
    "error_max_seconds": State("Cut off", "bad", "It reached its limit of time."),
    "model_context_window_exceeded": State("Cut off", "bad", "The conversation outgrew the model's context."),
    "schema_enforcement_failed": State("Failed", "bad", "The model's output did not fit its schema."),
    "error_malformed_reply": State("Failed", "bad", "The model's reply and its stop reason did not agree."),
    "error_max_budget_usd": State("Cut off", "bad", "It used up its budget."),
    "refusal": State("Refused", "bad", "The model declined to go on."),
    "error": State("Failed", "bad", "It ended with an error."),
    "error_during_execution": State("Failed", "bad", "It ended with an error."),
    "interrupted": State("Interrupted", "bad", "It was interrupted on the agent's machine."),
    NOT_TAKEN: NOT_STARTED,
}


def state_of(run: Run, tally: Tally) -> State:
    now = timezone.now()
    if run.stopped_at:
        return STOPPED
    if run.status == RunStatus.FINISHED:
        return ENDINGS.get(run.stop_reason, UNCLEAR)
    if run.start_by:
        return STARTING if run.start_by > now else NOT_STARTED
    if run.lease_until and run.lease_until <= now:
        return LOST
    if tally.waiting:
        return WAITING
    return RUNNING if run.lease_until else NOT_RESUMED if run.status == RunStatus.PARKED else OPEN


def tallies(run_ids: Iterable[UUID]) -> dict[UUID, Tally]:
    counted = (
        Call.objects.filter(run__in=run_ids)
        .values_list("run")
        .annotate(
            Count("run"),
            waiting=Count("run", filter=Q(status=Status.PENDING)),
            unknown=Count("run", filter=Q(status=Status.UNKNOWN)),
        )
    )
    return {run_id: Tally(*counts) for run_id, *counts in counted}


def dollars(amount: Decimal | float) -> str:
    """Empty if no cost was reported."""
    return "" if not amount else "<$0.01" if amount < 0.005 else f"${amount:,.2f}"
