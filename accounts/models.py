from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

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
    # False if the account was opened with an invitation's link that an admin also had.
    address_is_proven = models.BooleanField(default=True, db_default=True)
    # A session or Slack link bears the generation that it began in. It counts only from the first generation
    # on, of the account and of each membership, so raising those ends it for good.
    generation = models.IntegerField(default=0, db_default=0)
    first_generation = models.IntegerField(default=0, db_default=0)
    # Not stored: that of the session or Slack link that this object was loaded for.
    proven_in_generation: int | None = None

    USERNAME_FIELD = "email"
    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(email=Lower("email")), name="email_is_lower_case")]


class Membership(models.Model):
    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    roles = ArrayField(models.TextField(choices=Role.choices))
    deactivated_at = models.DateTimeField(null=True)
    former_roles = ArrayField(models.TextField(), default=list, db_default=[])
    first_generation = models.IntegerField(default=0, db_default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workspace", "user"], name="one_membership_each"),
            models.CheckConstraint(condition=Q(roles__contained_by=Role.values), name="roles_are_known"),
            # So whatever checks a role need not know of deactivation.
            models.CheckConstraint(
                condition=Q(deactivated_at=None) | Q(roles=[]), name="deactivated_has_no_role"
            ),
        ]


class Invitation(models.Model):
    """Either of its two links accepts it, which deletes it."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="invitations")
    email = models.TextField()
    roles = ArrayField(models.TextField(choices=Role.choices))
    sender = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    shown_hash = models.TextField(unique=True)
    mailed_hash = models.TextField(unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "email"], name="one_invitation_each")]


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
    expires_at = models.DateTimeField(null=True)
    is_replaced = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(agent=None) ^ Q(user=None), name="token_has_one_holder")
        ]

    @property
    def state(self) -> str:
        """A `replaced` token still works, until its overlap is over."""
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        return "replaced" if self.is_replaced else "live"


class TokenUse(models.Model):
    """A token's last use, to the minute. Not in its own row, where a change empties the token caches."""

    token = models.OneToOneField(Token, models.CASCADE, primary_key=True, related_name="last_use")
    at = models.DateTimeField()


class SlackIdentity(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="slack_identities")
    team_id = models.TextField()
    slack_user_id = models.TextField()
    generation = models.IntegerField(default=0, db_default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["team_id", "slack_user_id"], name="slack_user_is_one_person")
        ]


class OneTimeLink(models.Model):
    """A link that signs `user` in or, without a user, creates the first admin. Using it deletes it."""

    hash = models.TextField(unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True)
    expires_at = models.DateTimeField()
