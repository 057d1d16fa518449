import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Viewing",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("call_id", models.UUIDField(db_index=True)),
                ("name", models.TextField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("agent_name", models.TextField()),
                ("run_key", models.TextField()),
                ("key", models.TextField()),
                ("tool", models.TextField()),
                ("created_at", models.DateTimeField()),
                (
                    "decisions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None
                    ),
                ),
                ("version", models.IntegerField(db_default=0, default=0)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                            ("denied", "Denied"),
                            ("redirected", "Redirected"),
                            ("answered", "Answered"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ]
                    ),
                ),
                (
                    "cause",
                    models.TextField(
                        choices=[
                            ("person", "Person"),
                            ("policy", "Policy"),
                            ("run_stopped", "Run Stopped"),
                            ("run_finished", "Run Finished"),
                            ("revoked", "Revoked"),
                            ("withdrawn", "Withdrawn"),
                            ("preconditions_changed", "Preconditions Changed"),
                            ("undecided", "Undecided"),
                            ("unclaimed", "Unclaimed"),
                        ],
                        db_default="",
                        default="",
                    ),
                ),
                ("deadline", models.DateTimeField(null=True)),
                ("deadline_is_agents", models.BooleanField(db_default=False, default=False)),
                ("parked", models.BooleanField(db_default=False, default=False)),
                ("risk", models.TextField()),
                ("kind", models.TextField()),
                ("warning_count", models.IntegerField()),
                ("verdict", models.TextField()),
                ("why", models.TextField()),
                ("asked", models.BooleanField(db_default=False, default=False)),
                ("grounds_json", models.TextField(null=True)),
                ("epoch", models.BigIntegerField(db_default=0, default=0)),
                ("demands_json", models.TextField(null=True)),
                ("votes_json", models.TextField(null=True)),
                (
                    "audience",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None
                    ),
                ),
                ("remind_at", models.DateTimeField(null=True)),
                ("escalate_at", models.DateTimeField(null=True)),
                ("digest", models.TextField()),
                ("first_digest", models.TextField()),
                ("decided_at", models.DateTimeField(null=True)),
                ("decided_through", models.TextField(null=True)),
                ("claimed_at", models.DateTimeField(null=True)),
                ("attempt", models.TextField(db_default="", default="")),
                ("ended_at", models.DateTimeField(null=True)),
                ("restored_at", models.DateTimeField(null=True)),
                ("erased_at", models.DateTimeField(null=True)),
                ("salt", models.TextField()),
                ("summary", models.TextField()),
                ("goal", models.TextField(db_default="", default="")),
                ("reason", models.TextField(db_default="", default="")),
                ("cwd", models.TextField(null=True)),
                ("note", models.TextField(db_default="", default="")),
                ("input_json", models.TextField()),
                ("analysis_json", models.TextField()),
                ("original_input_json", models.TextField(null=True)),
                ("schema_json", models.TextField(null=True)),
                ("preconditions_json", models.TextField(null=True)),
                ("evidence_json", models.TextField(null=True)),
                ("findings_json", models.TextField(null=True)),
                ("decision_json", models.TextField(null=True)),
                ("output_json", models.TextField(null=True)),
                ("observed_json", models.TextField(null=True)),
                ("annotations_json", models.TextField(null=True)),
                (
                    "secret_fields",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), null=True, size=None
                    ),
                ),
                ("masked_input_json", models.TextField(null=True)),
                ("masked_original_input_json", models.TextField(null=True)),
                ("masked_cwd", models.TextField(null=True)),
                ("masked_goal", models.TextField(null=True)),
                ("masked_reason", models.TextField(null=True)),
                ("masked_preconditions_json", models.TextField(null=True)),
                ("masked_evidence_json", models.TextField(null=True)),
                ("masked_decision_json", models.TextField(null=True)),
                ("masked_note", models.TextField(null=True)),
                ("masked_output_json", models.TextField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="accounts.agent",
                    ),
                ),
                (
                    "assignee",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "decided_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.team",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="accounts.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Outbox",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("about", models.TextField()),
                ("created_at", models.DateTimeField()),
                (
                    "call",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="approvals.call",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Retention",
            fields=[
                (
                    "workspace",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="accounts.workspace",
                    ),
                ),
                ("days", models.IntegerField()),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("days__gte", 1)), name="retention_is_a_day_or_more"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("agent_name", models.TextField()),
                ("key", models.TextField()),
                ("version", models.IntegerField(db_default=0)),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("open", "Open"),
                            ("requested", "Requested"),
                            ("running", "Running"),
                            ("parked", "Parked"),
                            ("finished", "Finished"),
                        ],
                        db_default="open",
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("goal", models.TextField(db_default="")),
                ("profile", models.TextField(db_default="")),
                ("state_json", models.TextField(db_default="{}")),
                ("lease", models.TextField(db_default="")),
                ("lease_until", models.DateTimeField(null=True)),
                ("requested_by", models.TextField(db_default="")),
                ("place", models.TextField(db_default="")),
                ("start_by", models.DateTimeField(null=True)),
                ("stopped_at", models.DateTimeField(null=True)),
                ("stop_note", models.TextField(db_default="")),
                ("finished_at", models.DateTimeField(null=True)),
                ("stop_reason", models.TextField(db_default="")),
                ("result", models.TextField(db_default="")),
                ("model", models.TextField(db_default="")),
                ("input_tokens", models.BigIntegerField(db_default=0)),
                ("output_tokens", models.BigIntegerField(db_default=0)),
                ("cost_usd", models.DecimalField(db_default=0, decimal_places=6, max_digits=20)),
                ("api", models.TextField(db_default="")),
                ("prompt_version", models.TextField(db_default="")),
                ("toolset_version", models.TextField(db_default="")),
                ("acts_for", models.TextField(db_default="")),
                ("correlation_ids_json", models.TextField(null=True)),
                ("erased_at", models.DateTimeField(null=True)),
                ("masked_goal", models.TextField(null=True)),
                ("masked_result", models.TextField(null=True)),
                ("masked_stop_note", models.TextField(null=True)),
                ("masked_correlation_ids_json", models.TextField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="accounts.agent",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="accounts.workspace",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="call",
            name="run",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="calls",
                to="approvals.run",
            ),
        ),
        migrations.CreateModel(
            name="StoredSession",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("size", models.BigIntegerField(db_default=0)),
                ("updated_at", models.DateTimeField()),
                ("erased_at", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="accounts.agent",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="accounts.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Target",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "call_id", "key", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("call_id", models.UUIDField()),
                ("workspace_id", models.BigIntegerField()),
                ("period", models.IntegerField()),
                ("key", models.TextField(db_collation="C")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["workspace_id", "period", "key", "call_id"], name="target_by_start")
                ],
            },
        ),
        migrations.CreateModel(
            name="Terms",
            fields=[
                ("call_id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "period",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(db_collation="C"), size=None
                    ),
                ),
                (
                    "facets",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(db_collation="C"), size=None
                    ),
                ),
                (
                    "words",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(db_collation="C"), size=None
                    ),
                ),
            ],
            options={
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(
                        fields=["period", "facets", "words"], gin_pending_list_limit=256, name="call_terms"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TranscriptPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("project", models.TextField(db_collation="C")),
                ("subpath", models.TextField(db_collation="C")),
                ("entry", models.TextField(db_collation="C")),
                ("part", models.IntegerField()),
                ("text", models.TextField()),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.storedsession",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("profile", models.TextField()),
                ("place", models.TextField()),
                ("online_until", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.agent",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workspace", "id"], name="run_newest"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("lease_until", None), _negated=True),
                fields=["agent", "lease_until"],
                name="run_leased",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("start_by", None), _negated=True),
                fields=["start_by"],
                name="run_requested",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["agent", "id"], name="run_by_agent"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                models.F("workspace"),
                models.Case(
                    models.When(stopped_at__isnull=False, then=models.Value("stopped")),
                    models.When(
                        status="finished",
                        stop_reason__in=("end_turn", "stop_sequence", "completed"),
                        then=models.Value("completed"),
                    ),
                    models.When(status="finished", then=models.Value("incomplete")),
                    default=models.F("status"),
                    output_field=models.TextField(),
                ),
                models.F("id"),
                name="run_by_stage",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("erased_at", None)),
                fields=["workspace", "created_at"],
                name="run_to_erase",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("agent", "key"), name="run_key_is_unique"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("id", "agent", "workspace"), name="run_of_agent"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["workspace", "id"], name="call_newest"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                fields=["workspace", "status", "id"],
                include=("agent", "assignee", "team", "audience"),
                name="call_by_status",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("asked", True)),
                fields=["workspace", "kind", "decided_at"],
                name="call_by_kind",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("decided_by", None), _negated=True),
                fields=["workspace", "decided_by", "id"],
                name="call_by_reviewer",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("decided_through", None), _negated=True),
                fields=["workspace", "decided_through", "id"],
                name="call_by_channel",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("status", "denied")),
                fields=["workspace", "cause", "id"],
                name="call_by_denial",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("deadline", None), _negated=True), fields=["deadline"], name="call_due"
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                django.db.models.functions.comparison.Least("remind_at", "escalate_at"),
                condition=models.Q(
                    ("status", "pending"),
                    models.Q(
                        models.Q(("remind_at", None), _negated=True),
                        models.Q(("escalate_at", None), _negated=True),
                        _connector="OR",
                    ),
                ),
                name="call_to_nudge",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("status__in", ["denied", "redirected", "failed"])),
                fields=["run", "status", "ended_at"],
                name="call_setbacks",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("parked", True), models.Q(("status", "pending"), _negated=True)),
                fields=["agent", "id"],
                name="call_resumable",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("ended_at__isnull", False), ("erased_at", None)),
                fields=["workspace", "ended_at"],
                name="call_to_erase",
            ),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(fields=("run", "key"), name="call_key_is_unique"),
        ),
        migrations.AddConstraint(
            model_name="call",
            constraint=models.UniqueConstraint(
                condition=models.Q(("parked", True)), fields=("run",), name="run_parks_on_one_call"
            ),
        ),
        migrations.AddIndex(
            model_name="storedsession",
            index=models.Index(
                condition=models.Q(("erased_at", None)),
                fields=["workspace", "updated_at"],
                name="session_by_age",
            ),
        ),
        migrations.AddConstraint(
            model_name="storedsession",
            constraint=models.UniqueConstraint(fields=("agent", "name"), name="session_name_is_unique"),
        ),
        migrations.AddIndex(
            model_name="transcriptpiece",
            index=models.Index(fields=["session", "project", "subpath", "id"], name="pieces_in_order"),
        ),
        migrations.AddConstraint(
            model_name="transcriptpiece",
            constraint=models.UniqueConstraint(
                fields=("session", "project", "subpath", "entry", "part"), name="piece_is_stored_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="worker",
            constraint=models.UniqueConstraint(fields=("agent", "key"), name="worker_key_is_unique"),
        ),
    ]
