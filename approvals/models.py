"""Runs and their calls. Migration 0002 adds legal states and moves, and composite keys."""

from functools import cached_property
from typing import Any

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Case, F, Q, Value, When
from django.db.models.functions import Least

from accounts.models import Agent, Team, User, Workspace
from approvals.evidence.alarms import alarms
from approvals.evidence.findings import Findings, decoded_findings
from common import exactjson
from policy.demands import Demand, decoded
from policy.verdicts import QUESTION_TOOLS


class Status(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNKNOWN = "unknown"
    DENIED = "denied"
    REDIRECTED = "redirected"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


UNCLAIMED = (Status.PENDING, Status.APPROVED)
CLAIMED = (Status.RUNNING, Status.SUCCEEDED, Status.FAILED, Status.UNKNOWN)
WITH_DEADLINE = (*UNCLAIMED, Status.RUNNING)
# An unknown call has an `ended_at`, but may still be running.
ENDED = tuple(status for status in Status if status not in (*WITH_DEADLINE, Status.UNKNOWN))


DECISIONS = ("approve", "edit", "deny", "redirect")

# Stands in for an erased call's summary and an erased run's goal, wherever those are shown.
ERASED = "Content erased"
MAY_HAVE_RUN = (
    "This call may already have run, or been refused: Signoff was restored from a backup in which it was "
    "still open. Check whether it took effect."
)


class Cause(models.TextChoices):
    """Why a call was denied, cancelled or expired."""

    PERSON = "person"
    POLICY = "policy"
    RUN_STOPPED = "run_stopped"
    RUN_FINISHED = "run_finished"
    REVOKED = "revoked"
    WITHDRAWN = "withdrawn"
    PRECONDITIONS_CHANGED = "preconditions_changed"
    UNDECIDED = "undecided"
    UNCLAIMED = "unclaimed"


class RunStatus(models.TextChoices):
    OPEN = "open"  # known only through its calls; nobody holds or needs a lease
    REQUESTED = "requested"  # by a person, and no worker has taken it yet
    RUNNING = "running"
    PARKED = "parked"
    FINISHED = "finished"


# No other stop reason counts as success, whatever an agent or a newer model calls it.
SUCCESSFUL_STOPS = ("end_turn", "stop_sequence", "completed")
# A run's status, with its endings told apart.
STAGE = Case(
    When(stopped_at__isnull=False, then=Value("stopped")),
    When(status="finished", stop_reason__in=SUCCESSFUL_STOPS, then=Value("completed")),
    When(status="finished", then=Value("incomplete")),
    default=F("status"),
    output_field=models.TextField(),
)


def _key_to(model: type[models.Model], **options: Any) -> Any:
    # A composite key guards these columns. A second constraint each would lock busy parent rows.
    return models.ForeignKey(model, models.DO_NOTHING, db_constraint=False, db_index=False, **options)


def _parsed(text: str | None) -> Any:
    return None if text is None else exactjson.loads(text)


class Run(models.Model):
    id = models.UUIDField(primary_key=True)
    workspace = _key_to(Workspace)
    agent = _key_to(Agent)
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
        return _parsed(self.correlation_ids_json) or {}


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


class Call(models.Model):
    id = models.UUIDField(primary_key=True)
    workspace = _key_to(Workspace)
    agent = _key_to(Agent)
    run = _key_to(Run, related_name="calls")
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
        return _parsed(self.input_json)

    @cached_property
    def original_input(self) -> Any:
        return _parsed(self.original_input_json)

    @cached_property
    def analysis(self) -> Any:
        analysis = _parsed(self.analysis_json)
        if self.may_have_run:  # Not stored with the others, which an edit replaces.
            analysis["warnings"].insert(0, MAY_HAVE_RUN)
        return analysis

    @cached_property
    def grounds(self) -> dict[str, Any]:
        return _parsed(self.grounds_json) or {"version": 0}

    @cached_property
    def demands(self) -> list[Demand]:
        return decoded(self.demands_json or "[]")

    @cached_property
    def votes(self) -> list[dict[str, Any]]:
        return _parsed(self.votes_json) or []

    @cached_property
    def schema(self) -> Any:
        return _parsed(self.schema_json)

    @cached_property
    def preconditions(self) -> Any:
        return _parsed(self.preconditions_json)

    @cached_property
    def evidence(self) -> Any:
        return _parsed(self.evidence_json)

    @cached_property
    def findings(self) -> Findings | None:
        return decoded_findings(self.findings_json) if self.findings_json else None

    @property
    def alarms(self) -> list[str]:
        """Of a call that has been through `showing.for_people`."""
        return alarms(self.findings, self.evidence) if self.findings else []

    @cached_property
    def decision(self) -> Any:
        return _parsed(self.decision_json)

    @cached_property
    def output(self) -> Any:
        return _parsed(self.output_json)


class Terms(models.Model):
    """What a call is found by, apart from its row, which changes too often for a GIN index."""

    call_id = models.UUIDField(primary_key=True)
    period = ArrayField(models.TextField(db_collation="C"))
    facets = ArrayField(models.TextField(db_collation="C"))
    words = ArrayField(models.TextField(db_collation="C"))

    class Meta:
        # Every search reads the pending list, and one submit has to empty it, so it is kept short.
        indexes = [
            GinIndex(fields=["period", "facets", "words"], gin_pending_list_limit=256, name="call_terms")
        ]


class Target(models.Model):
    """One spelling of something that a call touches, or touched before it was edited."""

    pk = models.CompositePrimaryKey("call_id", "key")
    call_id = models.UUIDField()
    workspace_id = models.BigIntegerField()
    period = models.IntegerField()
    key = models.TextField(db_collation="C")

    class Meta:
        indexes = [models.Index(fields=["workspace_id", "period", "key", "call_id"], name="target_by_start")]


class Retention(models.Model):
    """How long a workspace keeps the content of what has ended. Without a row, for ever."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, related_name="+")
    days = models.IntegerField()

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(days__gte=1), name="retention_is_a_day_or_more")]


class StoredSession(models.Model):
    """Holds an agent's transcripts. The row outlives their erasure, to refuse later appends."""

    workspace = _key_to(Workspace)
    agent = _key_to(Agent)
    name = models.TextField()
    size = models.BigIntegerField(db_default=0)
    updated_at = models.DateTimeField()
    erased_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "name"], name="session_name_is_unique")]
        indexes = [
            models.Index(
                fields=["workspace", "updated_at"], condition=Q(erased_at=None), name="session_by_age"
            )
        ]


class TranscriptPiece(models.Model):
    session = models.ForeignKey(StoredSession, models.CASCADE, db_index=False, related_name="+")
    project = models.TextField(db_collation="C")
    subpath = models.TextField(db_collation="C")
    entry = models.TextField(db_collation="C")
    part = models.IntegerField()
    text = models.TextField()  # Not jsonb, which refuses the NUL that a tool's output may hold.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["session", "project", "subpath", "entry", "part"], name="piece_is_stored_once"
            )
        ]
        indexes = [models.Index(fields=["session", "project", "subpath", "id"], name="pieces_in_order")]


HANDED_OVER = "handed_over"
REMINDER = "reminder"
ESCALATED = "escalated"
# A pending call has gained an approval or has new demands. It is news only to those not yet told.
PROGRESS = "progress"


class Outbox(models.Model):
    """News of a call that concerns people. `notifications` deletes the row once deliveries are planned."""

    call = _key_to(Call, related_name="+")
    # The status that the call has reached, or one of the four above. An edit makes it `pending` anew.
    about = models.TextField()
    created_at = models.DateTimeField()


class Viewing(models.Model):
    """A page that has a call open."""

    id = models.UUIDField(primary_key=True)
    call_id = models.UUIDField(db_index=True)
    name = models.TextField()
    seen_at = models.DateTimeField()
