from django.db import migrations

SQL = """
CREATE FUNCTION audit_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION 'the audit log is append-only: % on % is refused', TG_OP, TG_TABLE_NAME
    USING ERRCODE = 'integrity_constraint_violation';
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_event
  FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
-- Deleting content is how it is erased. Rewriting it has no honest use.
CREATE TRIGGER never_rewritten BEFORE UPDATE OR TRUNCATE ON audit_content
  FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_seal
  FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse_change();
"""

QUEUE = """
CREATE FUNCTION audit_queue_for_sealing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO audit_unsealed (workspace_id, event_id) VALUES (NEW.workspace_id, NEW.id);
  RETURN NULL;
END $$;

CREATE TRIGGER queue_for_sealing AFTER INSERT ON audit_event
  FOR EACH ROW EXECUTE FUNCTION audit_queue_for_sealing();
-- Shrinking the file would lock writers out.
ALTER TABLE audit_unsealed SET (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0,
  autovacuum_vacuum_threshold = 1000);
"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]
    operations = [
        migrations.RunSQL(SQL, "DROP FUNCTION audit_refuse_change CASCADE"),
        migrations.RunSQL(QUEUE, "DROP FUNCTION audit_queue_for_sealing CASCADE"),
    ]
