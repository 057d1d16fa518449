"""Runs and their calls. Migration 0002 adds legal states and moves, and composite keys."""

from approvals.models.calls import MAY_HAVE_RUN, Call
from approvals.models.runs import Run, Worker
from approvals.models.search import Target, Terms
from approvals.models.side_tables import (
    ESCALATED,
    HANDED_OVER,
    PROGRESS,
    REMINDER,
    Outbox,
    Retention,
    Viewing,
)
from approvals.models.states import (
    DECISIONS,
    ENDED,
    ERASED,
    STAGE,
    SUCCESSFUL_STOPS,
    UNCLAIMED,
    WITH_DEADLINE,
    Cause,
    RunStatus,
    Status,
)
from approvals.models.transcripts import StoredSession, TranscriptPiece

__all__ = [
    "DECISIONS",
    "ENDED",
    "ERASED",
    "ESCALATED",
    "HANDED_OVER",
    "MAY_HAVE_RUN",
    "PROGRESS",
    "REMINDER",
    "STAGE",
    "SUCCESSFUL_STOPS",
    "UNCLAIMED",
    "WITH_DEADLINE",
    "Call",
    "Cause",
    "Outbox",
    "Retention",
    "Run",
    "RunStatus",
    "Status",
    "StoredSession",
    "Target",
    "Terms",
    "TranscriptPiece",
    "Viewing",
    "Worker",
]
