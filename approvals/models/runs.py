"""Runs, and the workers that start them."""

from functools import cached_property

from django.db import models
from django.db.models import F, Q

from accounts.models import Agent, Workspace
from approvals.models.columns import key_to, parsed
from approvals.models.states import STAGE, RunStatus


class Run(models.Model):
    id = models.UUIDField(primary_key=True)
    workspace = key_to(Workspace)
    agent = key_to(Agent)
    agent_name = models.TextField()
    key = models.TextField()
    version = models.IntegerField(db_default=0)
    status = models.TextField(choices=RunStatus.choices, db_default=RunStatus.OPEN)
    created_at = models.DateTimeField()
    goal = models.TextField(db_default="")

    profile = models.TextField(db_default="")
    state_json = models.TextField(db_default="{}")
    lease = models.TextField(db_default="")
    lease_until = models.DateTimeField(null=True)

    # For a run that a person asked for: who, the `Worker.place` that they chose, and when the request lapses.
    requested_by = models.TextField(db_default="")
    place = models.TextField(db_default="")
    start_by = models.DateTimeField(null=True)

    stopped_at = models.DateTimeField(null=True)
    stop_note = models.TextField(db_default="")

    finished_at = models.DateTimeField(null=True)
    stop_reason = models.TextField(db_default="")
    result = models.TextField(db_default="")
    model = models.TextField(db_default="")
    input_tokens = models.BigIntegerField(db_default=0)
    output_tokens = models.BigIntegerField(db_default=0)
    cost_usd = models.DecimalField(max_digits=20, decimal_places=6, db_default=0)

    # With `model`, what the agent said that it runs on. See `requests.Provenance`.
    api = models.TextField(db_default="")
    prompt_version = models.TextField(db_default="")
    toolset_version = models.TextField(db_default="")
    acts_for = models.TextField(db_default="")
    correlation_ids_json = models.TextField(null=True)

    erased_at = models.DateTimeField(null=True)

    # What people get instead, where the column holds a secret. See `showing`.
    masked_goal = models.TextField(null=True)
    masked_result = models.TextField(null=True)
    masked_stop_note = models.TextField(null=True)
    masked_correlation_ids_json = models.TextField(null=True)

    workspace_id: int
    agent_id: int

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "key"], name="run_key_is_unique"),
            models.UniqueConstraint(fields=["id", "agent", "workspace"], name="run_of_agent"),
        ]
        indexes = [
            models.Index(fields=["workspace", "id"], name="run_newest"),
            models.Index(fields=["agent", "lease_until"], condition=~Q(lease_until=None), name="run_leased"),
            models.Index(fields=["start_by"], condition=~Q(start_by=None), name="run_requested"),
            models.Index(fields=["agent", "id"], name="run_by_agent"),
            models.Index(F("workspace"), STAGE, F("id"), name="run_by_stage"),
            models.Index(
                fields=["workspace", "created_at"], condition=Q(erased_at=None), name="run_to_erase"
            ),
        ]

    @property
    def path(self) -> str:
        return f"/runs/{self.id}"

    @cached_property
    def correlation_ids(self) -> dict[str, str]:
        return parsed(self.correlation_ids_json) or {}


class Worker(models.Model):
    """A waiting `signoff-agent work` that has opted in to starting the runs that people ask for."""

    agent = models.ForeignKey(Agent, models.CASCADE, db_index=False, related_name="+")
    key = models.TextField()
    profile = models.TextField()
    # Its machine and folder, in its own words.
    place = models.TextField()
    online_until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "key"], name="worker_key_is_unique")]
