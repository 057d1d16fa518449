from typing import Any

from django.db import models
from django.db.models import F, Q
from django.db.models.signals import m2m_changed, post_save
from django.dispatch import receiver

from accounts.models import Membership, Team, User


class GivenByGroup(models.Model):
    """A role or a seat in a team that the provider's groups gave, and so may take away."""

    membership = models.ForeignKey(Membership, models.CASCADE, related_name="given_by_groups")
    role = models.TextField(default="")
    team = models.ForeignKey(Team, models.CASCADE, null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(role="") ^ Q(team=None), name="group_gives_role_or_team")
        ]


# However a role or a seat is lost, its mark goes too. Given again by hand, it is then no longer a group's.
@receiver(post_save, sender=Membership)
def _unmark_lost_roles(instance: Membership, **details: Any) -> None:
    kept = [*instance.roles, *instance.former_roles]  # reactivation brings those back as they were
    instance.given_by_groups.filter(team=None).exclude(role__in=kept).delete()


@receiver(m2m_changed, sender=Team.members.through)
def _unmark_lost_seats(instance: Team | User, action: str, **details: Any) -> None:
    if action in ("post_remove", "post_clear"):
        about = Q(team=instance) if isinstance(instance, Team) else Q(membership__user=instance)
        marks = GivenByGroup.objects.filter(about, role="")
        marks.exclude(pk__in=marks.filter(team__members=F("membership__user"))).delete()


class ResetRequest(models.Model):
    """An address typed into the reset form, known or not. While its row lasts, asking again sends nothing."""

    email = models.TextField(primary_key=True)
    asked_at = models.DateTimeField(auto_now_add=True)
    send_at = models.DateTimeField(null=True)
