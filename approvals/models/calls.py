"""A tool call, with what was decided and what came of it."""

from functools import cached_property
from typing import Any

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Least

from accounts.models import Agent, Team, User, Workspace
from approvals.evidence.alarms import alarms
from approvals.evidence.findings import Findings, decoded_findings
from approvals.models.columns import key_to, parsed
from approvals.models.runs import Run
from approvals.models.states import DECISIONS, Cause, Status
from policy.demands import Demand, decoded
from policy.verdicts import QUESTION_TOOLS

MAY_HAVE_RUN = (
    "This call may already have run, or been refused: Signoff was restored from a backup in which it was "
    "still open. Check whether it took effect."
)


class Call(models.Model):
    id = models.UUIDField(primary_key=True)
    workspace = key_to(Workspace)
    agent = key_to(Agent)
    run = key_to(Run, related_name="calls")
    # Copies of names that never change, so that a reply needs no join.
    agent_name = models.TextField()
    run_key = models.TextField()
    key = models.TextField()
    tool = models.TextField()
    created_at = models.DateTimeField()
    # Those of `DECISIONS` that its adapter can carry out. Null for all.
    decisions = ArrayField(models.TextField(), null=True)

    # Each write names the version that it read, so of two racing writers only one changes the row.
    version = models.IntegerField(default=0, db_default=0)
    status = models.TextField(choices=Status.choices)
    cause = models.TextField(choices=Cause.choices, default="", db_default="")
    deadline = models.DateTimeField(null=True)
    deadline_is_agents = models.BooleanField(default=False, db_default=False)
    # Whether its run has exited and waits to be resumed at this call.
    parked = models.BooleanField(default=False, db_default=False)

    risk = models.TextField()
    # Equal for similar calls: see `likeness`.
    kind = models.TextField()
    warning_count = models.IntegerField()
    verdict = models.TextField()
    why = models.TextField()
    asked = models.BooleanField(default=False, db_default=False)
    # The policy's version, and the rules and grants behind the verdict. Null for the default's own.
    grounds_json = models.TextField(null=True)
    # The workspace's `policy.models.Epoch` when the verdict was reached.
    epoch = models.BigIntegerField(default=0, db_default=0)
    # Whose approvals rules demand, who has approved so far, and whom the rest must come from.
    demands_json = models.TextField(null=True)
    votes_json = models.TextField(null=True)
    audience = ArrayField(models.TextField(), null=True)
    remind_at = models.DateTimeField(null=True)
    escalate_at = models.DateTimeField(null=True)
    digest = models.TextField()
    first_digest = models.TextField()

    # Whom it was handed to. That only puts it in their view of the inbox.
    assignee = models.ForeignKey(User, models.PROTECT, null=True, db_index=False, related_name="+")
    team = models.ForeignKey(Team, models.PROTECT, null=True, db_index=False, related_name="+")
    decided_by = models.ForeignKey(User, models.PROTECT, null=True, db_index=False, related_name="+")
    decided_at = models.DateTimeField(null=True)
    # The channel of that person's decision.
    decided_through = models.TextField(null=True)
    claimed_at = models.DateTimeField(null=True)
    attempt = models.TextField(default="", db_default="")
    ended_at = models.DateTimeField(null=True)
    # When a backup in which it was open was restored.
    restored_at = models.DateTimeField(null=True)
    erased_at = models.DateTimeField(null=True)

    # Content, which `actions.erasing` removes. JSON is text, because jsonb refuses NUL and respells numbers.
    salt = models.TextField()
    summary = models.TextField()
    goal = models.TextField(default="", db_default="")
    reason = models.TextField(default="", db_default="")
    cwd = models.TextField(null=True)
    note = models.TextField(default="", db_default="")
    input_json = models.TextField()
    analysis_json = models.TextField()
    original_input_json = models.TextField(null=True)
    schema_json = models.TextField(null=True)
    preconditions_json = models.TextField(null=True)
    evidence_json = models.TextField(null=True)
    # What Signoff found in the evidence. It quotes no value, so it needs no twin.
    findings_json = models.TextField(null=True)
    decision_json = models.TextField(null=True)
    output_json = models.TextField(null=True)
    # Only for analysing an edit. People see what the analysis made of them.
    observed_json = models.TextField(null=True)
    annotations_json = models.TextField(null=True)

    # The fields that an admin had marked secret when the twins below were made.
    secret_fields = ArrayField(models.TextField(), null=True)
    # What people get instead, where the column holds a secret. See `showing`.
    masked_input_json = models.TextField(null=True)
    masked_original_input_json = models.TextField(null=True)
    masked_cwd = models.TextField(null=True)
    masked_goal = models.TextField(null=True)
    masked_reason = models.TextField(null=True)
    masked_preconditions_json = models.TextField(null=True)
    masked_evidence_json = models.TextField(null=True)
    masked_decision_json = models.TextField(null=True)
    masked_note = models.TextField(null=True)
    masked_output_json = models.TextField(null=True)

    workspace_id: int
    agent_id: int
    run_id: Any
    # The workspace's epoch when an action read this row.
    present_epoch: int | None = None

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "key"], name="call_key_is_unique"),
            models.UniqueConstraint(fields=["run"], condition=Q(parked=True), name="run_parks_on_one_call"),
        ]
        indexes = [
            models.Index(fields=["workspace", "id"], name="call_newest"),
            models.Index(
                fields=["workspace", "status", "id"],
                include=["agent", "assignee", "team", "audience"],
                name="call_by_status",
            ),
            models.Index(
                fields=["workspace", "kind", "decided_at"], condition=Q(asked=True), name="call_by_kind"
            ),
            models.Index(
                fields=["workspace", "decided_by", "id"],
                condition=~Q(decided_by=None),
                name="call_by_reviewer",
            ),
            models.Index(
                fields=["workspace", "decided_through", "id"],
                condition=~Q(decided_through=None),
                name="call_by_channel",
            ),
            models.Index(
                fields=["workspace", "cause", "id"], condition=Q(status=Status.DENIED), name="call_by_denial"
            ),
            models.Index(fields=["deadline"], condition=~Q(deadline=None), name="call_due"),
            models.Index(
                Least("remind_at", "escalate_at"),
                condition=Q(status=Status.PENDING) & (~Q(remind_at=None) | ~Q(escalate_at=None)),
                name="call_to_nudge",
            ),
            models.Index(
                fields=["run", "status", "ended_at"],
                condition=Q(status__in=[Status.DENIED, Status.REDIRECTED, Status.FAILED]),
                name="call_setbacks",
            ),
            models.Index(
                fields=["agent", "id"],
                condition=Q(parked=True) & ~Q(status=Status.PENDING),
                name="call_resumable",
            ),
            models.Index(
                fields=["workspace", "ended_at"],
                condition=Q(ended_at__isnull=False, erased_at=None),
                name="call_to_erase",
            ),
        ]

    @property
    def path(self) -> str:
        return f"/calls/{self.id}"

    @property
    def url(self) -> str:
        return f"{settings.PUBLIC_URL}{self.path}"

    @property
    def is_notice(self) -> bool:
        """It only tells people that the agent waits in its own terminal. Nothing here decides it."""
        return self.decisions == []

    @property
    def is_question(self) -> bool:
        return self.tool in QUESTION_TOOLS

    @property
    def offered(self) -> tuple[str, ...]:
        """The decisions that it takes."""
        supported = DECISIONS if self.decisions is None else tuple(self.decisions)
        if supported and self.is_question:
            return ("answer", *(each for each in supported if each not in ("approve", "edit")))
        return supported

    @property
    def may_have_run(self) -> bool:
        """On the server that was backed up, unknown to this one."""
        return self.restored_at is not None and self.status not in (Status.SUCCEEDED, Status.FAILED)

    @property
    def edited(self) -> bool:
        return self.original_input_json is not None

    @cached_property
    def input(self) -> Any:
        return parsed(self.input_json)

    @cached_property
    def original_input(self) -> Any:
        return parsed(self.original_input_json)

    @cached_property
    def analysis(self) -> Any:
        analysis = parsed(self.analysis_json)
        if self.may_have_run:  # Not stored with the others, which an edit replaces.
            analysis["warnings"].insert(0, MAY_HAVE_RUN)
        return analysis

    @cached_property
    def grounds(self) -> dict[str, Any]:
        return parsed(self.grounds_json) or {"version": 0}

    @cached_property
    def demands(self) -> list[Demand]:
        return decoded(self.demands_json or "[]")

    @cached_property
    def votes(self) -> list[dict[str, Any]]:
        return parsed(self.votes_json) or []

    @cached_property
    def schema(self) -> Any:
        return parsed(self.schema_json)

    @cached_property
    def preconditions(self) -> Any:
        return parsed(self.preconditions_json)

    @cached_property
    def evidence(self) -> Any:
        return parsed(self.evidence_json)

    @cached_property
    def findings(self) -> Findings | None:
        return decoded_findings(self.findings_json) if self.findings_json else None

    @property
    def alarms(self) -> list[str]:
        """Of a call that has been through `showing.for_people`."""
        return alarms(self.findings, self.evidence) if self.findings else []

    @cached_property
    def decision(self) -> Any:
        return parsed(self.decision_json)

    @cached_property
    def output(self) -> Any:
        return parsed(self.output_json)
