"""The transcripts that agents keep here, to resume from."""

from django.db import models
from django.db.models import Q

from accounts.models import Agent, Workspace
from approvals.models.columns import key_to


class StoredSession(models.Model):
    """Holds an agent's transcripts. The row outlives their erasure, to refuse later appends."""

    workspace = key_to(Workspace)
    agent = key_to(Agent)
    name = models.TextField()
    size = models.BigIntegerField(db_default=0)
    updated_at = models.DateTimeField()
    erased_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="session_name_is_unique")]
        indexes = [
            models.Index(
                fields=["workspace", "updated_at"], condition=Q(erased_at=None), name="session_by_age"
            )
        ]


class TranscriptPiece(models.Model):
    session = models.ForeignKey(StoredSession, models.CASCADE, db_index=False, related_name="+")
    project = models.TextField(db_collation="C")
    subpath = models.TextField(db_collation="C")
    entry = models.TextField(db_collation="C")
    part = models.IntegerField()
    text = models.TextField()  # Not jsonb, which refuses the NUL that a tool's output may hold.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["session", "project", "subpath", "entry", "part"], name="piece_is_stored_once"
            )
        ]
        indexes = [models.Index(fields=["session", "project", "subpath", "id"], name="pieces_in_order")]
