"""What the history finds calls by."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models


class Terms(models.Model):
    """What a call is found by, apart from its row, which changes too often for a GIN index."""

    call_id = models.UUIDField(primary_key=True)
    period = ArrayField(models.TextField(db_collation="C"))
    facets = ArrayField(models.TextField(db_collation="C"))
    words = ArrayField(models.TextField(db_collation="C"))

    class Meta:
        # Every search reads the pending list, and one submit has to empty it, so it is kept short.
        indexes = [
            GinIndex(fields=["period", "facets", "words"], gin_pending_list_limit=256, name="call_terms")
        ]


class Target(models.Model):
    """One spelling of something that a call touches, or touched before it was edited."""

    pk = models.CompositePrimaryKey("call_id", "key")
    call_id = models.UUIDField()
    workspace_id = models.BigIntegerField()
    period = models.IntegerField()
    key = models.TextField(db_collation="C")

    class Meta:
        indexes = [models.Index(fields=["workspace_id", "period", "key", "call_id"], name="target_by_start")]
