from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("signoff", "0002_installation")]
    operations = [
        migrations.RunSQL(
            # Unlogged, so that an idle installation writes nothing to disk or to its replicas.
            """CREATE UNLOGGED TABLE signoff_heartbeat (
              id uuid PRIMARY KEY, kind text NOT NULL, host text NOT NULL, pid integer NOT NULL,
              seen_at timestamptz NOT NULL, worked_at timestamptz, failing text[] NOT NULL)""",
            "DROP TABLE signoff_heartbeat",
        )
    ]
