"""The states that calls and runs can be in."""

from django.db import models
from django.db.models import Case, F, Value, When


class Status(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"
    DENIED = "denied"
    REDIRECTED = "redirected"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


UNCLAIMED = (Status.PENDING, Status.APPROVED)
WITH_DEADLINE = (*UNCLAIMED, Status.RUNNING)
# An unknown call has an `ended_at`, but may still be running.
ENDED = tuple(status for status in Status if status not in (*WITH_DEADLINE, Status.UNKNOWN))


DECISIONS = ("approve", "edit", "deny", "redirect")

# Stands in for an erased call's summary and an erased run's goal, wherever those are shown.
ERASED = "Content erased"


class Cause(models.TextChoices):
    """Why a call was denied, cancelled or expired."""

    PERSON = "person"
    POLICY = "policy"
    RUN_STOPPED = "run_stopped"
    RUN_FINISHED = "run_finished"
    REVOKED = "revoked"
    WITHDRAWN = "withdrawn"
    PRECONDITIONS_CHANGED = "preconditions_changed"
    UNDECIDED = "undecided"
    UNCLAIMED = "unclaimed"


class RunStatus(models.TextChoices):
    OPEN = "open"  # known only through its calls; nobody holds or needs a lease
    REQUESTED = "requested"  # by a person, and no worker has taken it yet
    RUNNING = "running"
    PARKED = "parked"
    FINISHED = "finished"


# No other stop reason counts as success, whatever an agent or a newer model calls it.
SUCCESSFUL_STOPS = ("end_turn", "stop_sequence", "completed")
# A run's status, with its endings told apart.
STAGE = Case(
    When(stopped_at__isnull=False, then=Value("stopped")),
    When(status="finished", stop_reason__in=SUCCESSFUL_STOPS, then=Value("completed")),
    When(status="finished", then=Value("incomplete")),
    default=F("status"),
    output_field=models.TextField(),
)
