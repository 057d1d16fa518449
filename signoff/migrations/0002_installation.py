from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("signoff", "0001_broker")]
    operations = [
        migrations.RunSQL(
            """CREATE TABLE signoff_installation (
              only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row), key_fingerprint text NOT NULL)""",
            "DROP TABLE signoff_installation",
        )
    ]
