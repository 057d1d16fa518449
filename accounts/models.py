from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower

DEFAULT_WORKSPACE = "default"


class Role(models.TextChoices):
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    ADMIN = "admin"


class Workspace(models.Model):
    name = models.TextField()
    paused_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(Lower("name"), name="workspace_name_is_unique")]

    def __str__(self) -> str:
        return self.name


class User(AbstractBaseUser):
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    USERNAME_FIELD = "email"
    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(email=Lower("email")), name="email_is_lower_case")]


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    roles = ArrayField(models.TextField(choices=Role.choices))

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "user"], name="one_membership_each"),
            models.CheckConstraint(condition=Q(roles__contained_by=Role.values), name="roles_are_known"),
        ]


class Team(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="teams")
    name = models.TextField()
    members = models.ManyToManyField(User, related_name="teams")

    class Meta:
        constraints = [models.UniqueConstraint("workspace", Lower("name"), name="team_name_is_unique")]

    def __str__(self) -> str:
        return self.name


class Agent(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="agents")
    name = models.TextField()
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="agents")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="agents")
    max_pending = models.PositiveIntegerField(default=50_000)
    paused_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("workspace", Lower("name"), name="agent_name_is_unique"),
            models.UniqueConstraint(fields=["id", "workspace"], name="agent_in_workspace"),
        ]


class Token(models.Model):
    """An API token of one agent or one person, in one workspace. Only its hash is kept."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="tokens")
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="tokens")
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="tokens")
    hash = models.TextField(unique=True)
    prefix = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(agent=None) ^ Q(user=None), name="token_has_one_holder")
        ]


class SlackIdentity(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="slack_identities")
    team_id = models.TextField()
    slack_user_id = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["team_id", "slack_user_id"], name="slack_user_is_one_person")
        ]


class OneTimeLink(models.Model):
    """A link that signs `user` in or, without a user, creates the first admin. Using it deletes it."""

    hash = models.TextField(unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True)
    expires_at = models.DateTimeField()
