from django.db import models

from accounts.models import Membership, Team, Workspace


class Destination(models.Model):
    """The Slack channel that an admin picked for a team or, without one, for the workspace."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    channel = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "team"], nulls_distinct=False, name="one_channel_each"
            )
        ]


class LinkRequest(models.Model):
    """A Slack member on the way to being linked: see `linking`. Only hashes of its secrets are kept."""

    team_id = models.TextField()
    slack_user_id = models.TextField()
    # Such as "@name in example.slack.com".
    name = models.TextField()
    link_hash = models.TextField(unique=True)
    expires_at = models.DateTimeField()

    # Who spent the link, and the code that they were shown.
    membership = models.ForeignKey(Membership, models.CASCADE, null=True, related_name="+")
    code_hash = models.TextField(default="")
    wrong_codes = models.IntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["team_id", "slack_user_id"], name="one_link_request_each")
        ]
