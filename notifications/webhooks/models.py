from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.crypto import salted_hmac

from accounts.models import Workspace
from common.encryption import Undecryptable, decrypt, encrypt

URL_LOST = "Its address was saved under another secret key, so it can't be read. Enter the address again"


class Endpoint(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    # What everyone but admins sees of it, since a URL often holds a key.
    name = models.TextField()
    encrypted_url = models.TextField()
    url_fingerprint = models.TextField()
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
        constraints = [
            models.UniqueConstraint(fields=["workspace", "url_fingerprint"], name="endpoint_url_is_unique")
        ]

    @property
    def url(self) -> str:
        """Empty if the secret key has been replaced, which must not hold up other deliveries."""
        try:
            return decrypt(self.encrypted_url)
        except Undecryptable:
            return ""

    @url.setter
    def url(self, url: str) -> None:
        self.encrypted_url = encrypt(url)
        self.url_fingerprint = salted_hmac("webhook address", url, algorithm="sha256").hexdigest()
