from django.db import models
from django.db.models import Q

from accounts.models import Membership, Team


class GivenByGroup(models.Model):
    """A role or a seat in a team that the provider's groups gave, and so may take away."""

    membership = models.ForeignKey(Membership, models.CASCADE, related_name="given_by_groups")
    role = models.TextField(default="")
    team = models.ForeignKey(Team, models.CASCADE, null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(role="") ^ Q(team=None), name="group_gives_role_or_team")
        ]


class ResetRequest(models.Model):
    """An address typed into the reset form, known or not. While its row lasts, asking again sends nothing."""

    email = models.TextField(primary_key=True)
    asked_at = models.DateTimeField(auto_now_add=True)
    send_at = models.DateTimeField(null=True)
