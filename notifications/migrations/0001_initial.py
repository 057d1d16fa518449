import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("approvals", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Lane",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("handed_until", models.DateTimeField(null=True)),
                ("paused_until", models.DateTimeField(null=True)),
                ("outages", models.IntegerField(db_default=0)),
                ("paced_until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Preference",
            fields=[
                (
                    "membership",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="accounts.membership",
                    ),
                ),
                (
                    "email",
                    models.TextField(
                        choices=[
                            ("immediate", "As calls arrive"),
                            ("digest", "One digest an hour"),
                            ("off", "Off"),
                        ],
                        default="immediate",
                    ),
                ),
                ("direct_messages", models.BooleanField(default=False)),
                ("lowest_risk", models.TextField(default="read")),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workspace_id", models.BigIntegerField()),
                ("about", models.TextField()),
                ("channel", models.TextField()),
                ("recipient", models.TextField()),
                ("lane", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("version", models.IntegerField(db_default=0)),
                ("revision", models.IntegerField(db_default=0)),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("gathered", "Gathered"),
                            ("skipped", "Skipped"),
                            ("failed", "Failed"),
                        ],
                        db_default="waiting",
                    ),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("sent_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(db_default=0)),
                ("error", models.TextField(db_default="")),
                ("receipt", models.JSONField(null=True)),
                (
                    "call",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="approvals.call",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("due_at", None), _negated=True),
                        fields=["lane", "due_at"],
                        name="delivery_due",
                    ),
                    models.Index(
                        condition=models.Q(("version", 0)),
                        fields=["workspace_id", "channel", "recipient", "about", "sent_at"],
                        name="delivery_current",
                    ),
                    models.Index(
                        condition=models.Q(("error", ""), _negated=True),
                        fields=["workspace_id", "id"],
                        name="delivery_in_trouble",
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state__in", ["waiting", "sent", "gathered", "skipped", "failed"])
                        ),
                        name="delivery_state_is_known",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("state", "sent"),
                            models.Q(("state", "waiting"), ("due_at", None), _connector="XOR"),
                            _connector="OR",
                        ),
                        name="waiting_deliveries_fall_due",
                    ),
                ],
            },
        ),
    ]
