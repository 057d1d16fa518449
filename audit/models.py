from typing import Any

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
        indexes = [models.Index(fields=["run_id", "call_id"], name="event_by_run_and_call")]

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
