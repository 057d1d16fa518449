from django.db import migrations

# Deferred, so that a transaction takes the epoch's lock last, and two of them can't deadlock over it.
SQL = """
CREATE FUNCTION policy_advance_epoch() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  changed jsonb := to_jsonb(coalesce(NEW, OLD));
BEGIN
  INSERT INTO policy_epoch AS epoch (workspace_id, number)
  SELECT id, 1 FROM accounts_workspace WHERE CASE TG_TABLE_NAME
    WHEN 'accounts_workspace' THEN id = (changed->>'id')::bigint
    WHEN 'accounts_user' THEN id IN (
      SELECT workspace_id FROM accounts_membership WHERE user_id = (changed->>'id')::bigint)
    ELSE id = (changed->>'workspace_id')::bigint END
  ORDER BY id ON CONFLICT (workspace_id) DO UPDATE SET number = epoch.number + 1;
  RETURN NULL;
END $$;
"""
CHANGES = {
    "policy_version": "INSERT",
    "policy_suspension": "INSERT OR DELETE",
    "policy_grant": "INSERT OR UPDATE OF revoked_at, expires_at",
    "policy_tool": "UPDATE OF confirmed_json, changed_at, redefined_at OR DELETE",
    "accounts_workspace": "UPDATE",
    "accounts_agent": "UPDATE",
    "accounts_team": "UPDATE",
    "accounts_membership": "UPDATE OR DELETE",
    "accounts_user": "UPDATE OF is_active, email",
}
TRIGGERS = [
    f"""CREATE CONSTRAINT TRIGGER advance_epoch AFTER {changes} ON {table}
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION policy_advance_epoch()"""
    for table, changes in CHANGES.items()
]


class Migration(migrations.Migration):
    dependencies = [("policy", "0001_initial")]
    operations = [migrations.RunSQL([SQL, *TRIGGERS], "DROP FUNCTION policy_advance_epoch CASCADE")]
