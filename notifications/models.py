from typing import Any

from django.db import models
from django.db.models import Q

from accounts.models import Membership
from approvals.models import ESCALATED, HANDED_OVER, REMINDER, Call, Status

# News that asks for a decision, the most pressing first, and all that asks something of a person.
ASKING = (ESCALATED, Status.PENDING.value, REMINDER)
FOR_PEOPLE = frozenset([*ASKING, Status.UNKNOWN.value, HANDED_OVER])


def is_stale(about: str, status: str) -> bool:
    """Whether news for people has been overtaken by the call's present status."""
    if about in ASKING:
        return status != Status.PENDING
    return status not in FOR_PEOPLE or about not in (status, HANDED_OVER)


class State(models.TextChoices):
    WAITING = "waiting"
    SENT = "sent"
    GATHERED = "gathered"  # it went out in one message with others
    SKIPPED = "skipped"  # by its turn, the call or the recipient had moved on
    FAILED = "failed"


class Delivery(models.Model):
    """One message to one recipient. A sent one that is due again is to be redrawn."""

    # A constraint would lock each busy call as its messages are planned.
    call = models.ForeignKey(Call, models.DO_NOTHING, db_constraint=False, related_name="+")
    workspace_id = models.BigIntegerField()
    about = models.TextField()
    channel = models.TextField()
    # A key, which the channel turns into an address when it sends: a corrected address then loses nothing.
    recipient = models.TextField()
    lane = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    # Goes up when the call changes, which tells a sender that what it has just sent is stale already.
    version = models.IntegerField(db_default=0)
    # The same for a change that leaves the news true, such as a first approval of two.
    revision = models.IntegerField(db_default=0)
    state = models.TextField(choices=State.choices, db_default=State.WAITING)
    due_at = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(null=True)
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
            models.Index(fields=["lane", "due_at"], condition=~Q(due_at=None), name="delivery_due"),
            models.Index(
                fields=["workspace_id", "channel", "recipient", "about", "sent_at"],
                condition=Q(version=0),
                name="delivery_current",
            ),
            models.Index(fields=["workspace_id", "id"], condition=~Q(error=""), name="delivery_in_trouble"),
        ]


class Lane(models.Model):
    """Messages that share a fate, such as all through one mail server. They go one at a time."""

    # The channel's name, a colon, and the channel's own name for it.
    name = models.TextField(primary_key=True)
    # Celery has been asked to serve it. If nothing has come of that by then, it is asked again.
    handed_until = models.DateTimeField(null=True)
    paused_until = models.DateTimeField(null=True)
    outages = models.IntegerField(db_default=0)
    # When all that was sent would have gone out at the channel's lasting pace.
    paced_until = models.DateTimeField(null=True)


class EmailMode(models.TextChoices):
    IMMEDIATE = "immediate", "As calls arrive"
    DIGEST = "digest", "One digest an hour"
    OFF = "off", "Off"


class Preference(models.Model):
    """How one person wants to hear of one workspace's calls. Without a row, the defaults hold."""

    membership = models.OneToOneField(Membership, models.CASCADE, primary_key=True)
    email = models.TextField(choices=EmailMode.choices, default=EmailMode.IMMEDIATE)
    direct_messages = models.BooleanField(default=False)
    lowest_risk = models.TextField(default="read")
