from typing import Any

from django.db import models
from django.db.models import Q

from approvals.models import Call, Status

# A call that reaches one of these needs a person, so people are told.
ANNOUNCED = (Status.PENDING, Status.UNKNOWN)


class State(models.TextChoices):
    WAITING = "waiting"
    SENT = "sent"
    SKIPPED = "skipped"  # by its turn, the call or the recipient had moved on
    FAILED = "failed"


class Delivery(models.Model):
    """One message to one recipient. A sent one that is due again is to be redrawn."""

    # A constraint would lock each busy call as its messages are planned.
    call = models.ForeignKey(Call, models.DO_NOTHING, db_constraint=False, related_name="+")
    about = models.TextField(choices=Status.choices)
    channel = models.TextField()
    # A key, which the channel turns into an address when it sends: a corrected address then loses nothing.
    recipient = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    # Goes up when the call changes, which tells a sender that what it has just sent is stale already.
    version = models.IntegerField(db_default=0)
    state = models.TextField(choices=State.choices, db_default=State.WAITING)
    due_at = models.DateTimeField(null=True)
    failures = models.IntegerField(db_default=0)
    error = models.TextField(db_default="")
    # What the channel needs to find the message again.
    receipt = models.JSONField(null=True)

    call_id: Any

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(state__in=State.values), name="delivery_state_is_known"),
            models.CheckConstraint(
                condition=Q(state=State.SENT) | (Q(state=State.WAITING) ^ Q(due_at=None)),
                name="waiting_deliveries_fall_due",
            ),
        ]
        indexes = [
            models.Index(fields=["channel", "due_at"], condition=~Q(due_at=None), name="delivery_due"),
        ]


class Lane(models.Model):
    """A channel's pace. Its messages go one at a time, so it never takes more than one worker thread."""

    channel = models.TextField(primary_key=True)
    # Celery has been asked to serve it. If nothing has come of that by then, it is asked again.
    handed_until = models.DateTimeField(null=True)
    paused_until = models.DateTimeField(null=True)
    outages = models.IntegerField(db_default=0)
