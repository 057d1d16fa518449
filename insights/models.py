from django.db import models


class Tally(models.Model):
    """How often `what` happened on one day (UTC), for one risk, tool, agent, reviewer or length of wait."""

    pk = models.CompositePrimaryKey("workspace_id", "day", "facet", "name", "what")
    workspace_id = models.BigIntegerField()
    day = models.DateField()
    facet = models.TextField()
    name = models.TextField()
    what = models.TextField()
    count = models.BigIntegerField()
    last_at = models.DateTimeField()


class Progress(models.Model):
    """How many of a workspace's sealed events have been tallied."""

    workspace_id = models.BigIntegerField(primary_key=True)
    position = models.BigIntegerField()
