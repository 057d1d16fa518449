"""Small tables beside the calls: news to send, who is looking, and how long content is kept."""

from django.db import models
from django.db.models import Q

from accounts.models import Workspace
from approvals.models.calls import Call
from approvals.models.columns import key_to

HANDED_OVER = "handed_over"
REMINDER = "reminder"
ESCALATED = "escalated"
# A pending call has gained an approval or has new demands. It is news only to those not yet told.
PROGRESS = "progress"


class Outbox(models.Model):
    """News of a call that concerns people. `notifications` deletes the row once deliveries are planned."""

    call = key_to(Call, related_name="+")
    # The status that the call has reached, or one of the four above. An edit makes it `pending` anew.
    about = models.TextField()
    created_at = models.DateTimeField()


class Viewing(models.Model):
    """A page that has a call open."""

    id = models.UUIDField(primary_key=True)
    call_id = models.UUIDField(db_index=True)
    name = models.TextField()
    seen_at = models.DateTimeField()


class Retention(models.Model):
    """How long a workspace keeps the content of what has ended. Without a row, for ever."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, related_name="+")
    days = models.IntegerField()

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(days__gte=1), name="retention_is_a_day_or_more")]
