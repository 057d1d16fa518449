from django.db import migrations

# The layout of Django's DatabaseCache.
TABLE = """
CREATE TABLE signin_cache (cache_key varchar(255) PRIMARY KEY, value text NOT NULL, expires timestamptz NOT NULL);
CREATE INDEX ON signin_cache (expires);
"""


class Migration(migrations.Migration):
    dependencies = [("signin", "0001_initial")]
    operations = [migrations.RunSQL(TABLE, "DROP TABLE signin_cache")]
