from django.db import migrations

# A server that refuses a message may quote it. The lock is that of `locks.before_changing_many`.
SQL = """
CREATE FUNCTION notifications_erase() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (SELECT FROM notifications_delivery WHERE call_id = NEW.id AND error <> '') THEN
    PERFORM pg_advisory_xact_lock(hashtextextended('notifications:changing', 0));
    UPDATE notifications_delivery SET error = 'The cause was erased with the content of its call.'
    WHERE call_id = NEW.id AND error <> '';
  END IF;
  RETURN NULL;
END $$;

CREATE TRIGGER erase_deliveries AFTER UPDATE OF erased_at ON approvals_call FOR EACH ROW
EXECUTE FUNCTION notifications_erase();
"""


class Migration(migrations.Migration):
    dependencies = [("notifications", "0001_initial")]
    operations = [migrations.RunSQL(SQL, "DROP FUNCTION notifications_erase CASCADE")]
