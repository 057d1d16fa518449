from django.db import migrations

# Web processes cache who holds a token. However access changes, they hear of it.
NOTICES = """
CREATE FUNCTION accounts_announce_access() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('signoff', '- access');
  RETURN NULL;
END $$;

CREATE TRIGGER announce AFTER UPDATE OR DELETE ON accounts_token EXECUTE FUNCTION accounts_announce_access();
CREATE TRIGGER announce AFTER UPDATE OR DELETE ON accounts_agent EXECUTE FUNCTION accounts_announce_access();
CREATE TRIGGER announce AFTER UPDATE OR DELETE ON accounts_membership EXECUTE FUNCTION accounts_announce_access();
CREATE TRIGGER announce AFTER UPDATE OF is_active, email, password OR DELETE ON accounts_user
  EXECUTE FUNCTION accounts_announce_access();
CREATE TRIGGER announce AFTER DELETE ON django_session EXECUTE FUNCTION accounts_announce_access();
"""


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("sessions", "0001_initial")]
    operations = [
        migrations.RunSQL(
            "INSERT INTO accounts_workspace (name, created_at) VALUES ('default', now())",
            migrations.RunSQL.noop,
        ),
        migrations.RunSQL(NOTICES, "DROP FUNCTION accounts_announce_access CASCADE"),
    ]
