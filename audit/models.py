from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models

from common import exactjson


class Event(models.Model):
    """Metadata only, with plain ids, so that nothing cascades into it. Postgres refuses any change."""

    workspace_id = models.BigIntegerField()
    at = models.DateTimeField()
    kind = models.TextField()
    actor_kind = models.TextField()
    actor_id = models.BigIntegerField(null=True)
    actor_name = models.TextField()
    channel = models.TextField()
    run_id = models.UUIDField(null=True)
    call_id = models.UUIDField(null=True)
    # Text, not jsonb: these exact bytes get sealed.
    data_json = models.TextField()
    # SHA-256 of the content's salt followed by its body.
    content_hash = models.BinaryField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["run_id", "call_id"], name="event_by_run_and_call"),
            models.Index(fields=["workspace_id", "kind", "at", "id"], name="event_by_kind"),
            models.Index(
                fields=["workspace_id", "actor_id", "kind", "at", "id"],
                condition=models.Q(actor_kind="person"),
                name="event_by_person",
            ),
        ]

    @property
    def data(self) -> Any:
        return exactjson.loads(self.data_json)


class Content(models.Model):
    """What people and agents wrote. Deleting a row erases it, salt and all, and leaves its event whole."""

    event = models.OneToOneField(Event, models.DO_NOTHING, primary_key=True, db_constraint=False)
    salt = models.BinaryField()
    body_json = models.TextField()

    @property
    def body(self) -> Any:
        return exactjson.loads(self.body_json)


class Unsealed(models.Model):
    """The sealer's queue, which a trigger fills. No cursor could do this job: ids commit out of order."""

    pk = models.CompositePrimaryKey("workspace_id", "event_id")
    workspace_id = models.BigIntegerField()
    event_id = models.BigIntegerField()


class Seal(models.Model):
    """An event's place in its workspace's tree. Positions count from 0 without gaps, and commit in order."""

    pk = models.CompositePrimaryKey("workspace_id", "position")
    workspace_id = models.BigIntegerField()
    position = models.BigIntegerField()
    event = models.OneToOneField(Event, models.DO_NOTHING, db_constraint=False)
    # The leaf's hash, then that of each larger subtree which ends with it: two hashes on average.
    hashes = models.BinaryField()


class Log(models.Model):
    """How far a workspace is sealed. What counts as signed is in the data folder: see `keyring`."""

    workspace_id = models.BigIntegerField(primary_key=True)
    size = models.BigIntegerField(default=0)
    signed_size = models.BigIntegerField(default=0)
    signed_at = models.DateTimeField(null=True)
    # Only the latest. The seals can prove any earlier one.
    checkpoint = models.TextField(default="")
    # Why the sealer refuses to go on, if it does.
    problem = models.TextField(default="")

    # Sending checkpoints off the server.
    send_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    sent_sizes = ArrayField(models.BigIntegerField(), default=list)
    send_error = models.TextField(default="")
