"""What policy stores. Migration 0002 makes every change that could alter a verdict advance the `Epoch`."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from accounts.models import Agent, User, Workspace


class Epoch(models.Model):
    """Processes remember a workspace's policy, and each statement that relies on it checks this number."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, related_name="+")
    number = models.BigIntegerField()


class Version(models.Model):
    """The one with the highest number is in force. Without any, the default is, as version 0."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False, related_name="+")
    number = models.IntegerField()
    source = models.TextField()
    author = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    # How far the calls that were waiting have been put through it. Null once all have.
    rejudged_to = models.UUIDField(null=True, db_default="00000000-0000-0000-0000-000000000000")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "number"], name="version_is_unique")]
        indexes = [models.Index(fields=["id"], condition=~Q(rejudged_to=None), name="version_to_apply")]


class Suspension(models.Model):
    """An earned rule that allows nothing, until an admin reinstates it by deleting this."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False, related_name="+")
    rule = models.TextField()
    # `denial` or `incident`, by whom, and of which call.
    cause = models.TextField()
    by = models.TextField()
    call_id = models.UUIDField()
    created_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "rule"], name="rule_is_suspended_once")]


class Grant(models.Model):
    """A remembered approval."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    agent = models.ForeignKey(Agent, models.PROTECT, db_index=False, related_name="+")
    # The agent's name for the one run that it covers. Null for all of the agent's runs.
    run_key = models.TextField(null=True)
    scope_json = models.TextField()
    words = models.TextField()
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    call_id = models.UUIDField(db_index=True)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
    uses = models.BigIntegerField(db_default=0)
    # Retention has erased its call, so its own words and scope go as soon as it ends.
    outlives_call = models.BooleanField(db_default=False)

    class Meta:
        indexes = [
            models.Index(fields=["agent", "expires_at"], name="grant_of_agent"),
            models.Index(fields=["id"], condition=Q(outlives_call=True), name="grant_to_erase"),
        ]


class Tool(models.Model):
    """An entry of the catalogue."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False, related_name="+")
    name = models.TextField()
    server = models.TextField(db_default="")
    first_seen_at = models.DateTimeField()
    # Its definition as agents last sent it, and a hash of each part. See `catalogue.definitions`.
    definition_json = models.TextField(db_default="{}")
    hashes_json = models.TextField(db_default="{}")
    defined_by = models.TextField()

    # What an admin has said of it, and of which definition.
    confirmed_at = models.DateTimeField(null=True)
    confirmed_by = models.TextField(db_default="")
    confirmed_json = models.TextField(null=True)
    risk = models.TextField(db_default="")
    sentence = models.TextField(db_default="")
    pinned_json = models.TextField(null=True)
    secret_fields = ArrayField(models.TextField(), db_default=[])

    # When it was first seen with another definition than the one that was confirmed, and with which.
    changed_at = models.DateTimeField(null=True)
    # Its latest change while confirmed, which no later confirmation clears. Earlier approvals are void.
    redefined_at = models.DateTimeField(null=True)
    changed_by = models.TextField(db_default="")
    changed_json = models.TextField(null=True)
    # How far its waiting calls have been brought into line with all this. Null once all have.
    reassessed_to = models.UUIDField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="tool_name_is_unique")]
        indexes = [models.Index(fields=["id"], condition=~Q(reassessed_to=None), name="tool_to_apply")]


class Pace(models.Model):
    """For an agent with a rate limit: when its allowance will be whole again."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="+")
    rested_at = models.DateTimeField()


class Incident(models.Model):
    """A call that ran and did harm. What the reviewer said of it is in its event, where it can be erased."""

    call_id = models.UUIDField(primary_key=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    by = models.TextField()
    created_at = models.DateTimeField()


class Dismissal(models.Model):
    """A kind of call that an admin wants no rule proposed for."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False, related_name="+")
    habit_id = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "habit_id"], name="dismissed_once")]
