from django.contrib.postgres.fields import ArrayField
from django.db import models

from accounts.models import Workspace


class Endpoint(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    # What everyone but admins sees of it, since a URL often holds a key.
    name = models.TextField()
    url = models.TextField()
    events = ArrayField(models.TextField())
    allows_private = models.BooleanField()
    # Why it gets nothing. Empty while it is on.
    off_because = models.TextField(default="")

    # A secret is derived from a salt and the server's key, which is not in the database.
    salt = models.TextField()
    old_salt = models.TextField(default="")
    old_salt_until = models.DateTimeField(null=True)

    workspace_id: int

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "url"], name="endpoint_url_is_unique")]
