from django.db import migrations

# A call can only belong to a run of its own agent, and a run to an agent of its own workspace.
KEYS = """
ALTER TABLE approvals_run ADD CONSTRAINT run_belongs_to_agent
  FOREIGN KEY (agent_id, workspace_id) REFERENCES accounts_agent (id, workspace_id);
ALTER TABLE approvals_call ADD CONSTRAINT call_belongs_to_run
  FOREIGN KEY (run_id, agent_id, workspace_id) REFERENCES approvals_run (id, agent_id, workspace_id);
"""
DROP_KEYS = """
ALTER TABLE approvals_call DROP CONSTRAINT call_belongs_to_run;
ALTER TABLE approvals_run DROP CONSTRAINT run_belongs_to_agent;
"""

# Postgres parses a table's checks and its triggers' conditions anew for each statement. Spelled out there,
# these took a quarter of a submit's time in the database.
STATES = """
CREATE FUNCTION approvals_call_is_sound(status text, has_deadline bool, claimed bool, verdict text, decided bool)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  broken text := CASE
    WHEN status <> ALL('{pending,approved,running,succeeded,failed,unknown,denied,redirected,answered,expired,cancelled}')
      THEN 'call_status_is_known'
    WHEN has_deadline <> (status = ANY('{pending,approved,running}')) THEN 'open_calls_have_deadlines'
    WHEN claimed <> (status = ANY('{running,succeeded,failed,unknown}')) THEN 'running_takes_a_claim'
    WHEN (claimed OR status = 'approved') AND verdict <> 'allow' AND NOT decided THEN 'approval_has_an_author' END;
BEGIN
  IF broken IS NULL THEN RETURN true; END IF;
  RAISE EXCEPTION 'a call breaks the rule %', broken USING ERRCODE = 'check_violation';
END $$;
ALTER TABLE approvals_call ADD CONSTRAINT call_is_sound CHECK (
  approvals_call_is_sound(status, deadline IS NOT NULL, claimed_at IS NOT NULL, verdict, decided_by_id IS NOT NULL));

CREATE FUNCTION approvals_run_is_sound(status text, leased bool, has_deadline bool)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN status = ANY('{open,requested,running,parked,finished}')
    AND leased = (status = 'running') AND has_deadline = (status = 'requested');
END $$;
ALTER TABLE approvals_run ADD CONSTRAINT run_is_sound CHECK (
  approvals_run_is_sound(status, lease_until IS NOT NULL, start_by IS NOT NULL));

CREATE FUNCTION approvals_may_move(old text, new text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN new = old OR CASE old
    WHEN 'pending' THEN new = ANY('{approved,denied,redirected,answered,expired,cancelled}')
    WHEN 'approved' THEN new = ANY('{running,pending,denied,expired,cancelled}')
    WHEN 'running' THEN new = ANY('{succeeded,failed,unknown}')
    WHEN 'unknown' THEN new = ANY('{succeeded,failed}')
    ELSE false END;
END $$;
"""
DROP_STATES = "DROP FUNCTION approvals_call_is_sound, approvals_run_is_sound, approvals_may_move CASCADE"

MOVES = """
CREATE FUNCTION approvals_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION '% (% to %)', TG_ARGV[0], OLD.status, NEW.status USING ERRCODE = 'check_violation';
END $$;

CREATE TRIGGER legal_moves BEFORE UPDATE OF status ON approvals_call FOR EACH ROW
WHEN (NOT approvals_may_move(OLD.status, NEW.status))
EXECUTE FUNCTION approvals_refuse('a call can not move that way');

CREATE TRIGGER decided_content_is_fixed BEFORE UPDATE OF digest, tool, input_json, cwd ON approvals_call FOR EACH ROW
WHEN (OLD.status <> 'pending' AND (NEW.digest, NEW.tool, NEW.input_json, NEW.cwd)
  IS DISTINCT FROM (OLD.digest, OLD.tool, OLD.input_json, OLD.cwd) AND NEW.erased_at IS NOT DISTINCT FROM OLD.erased_at)
EXECUTE FUNCTION approvals_refuse('a decided call can not be changed');

-- The one exception: once, after its end, and leaving nothing that could pass for its input.
CREATE TRIGGER erased_wholly BEFORE UPDATE OF erased_at ON approvals_call FOR EACH ROW
WHEN (NEW.erased_at IS DISTINCT FROM OLD.erased_at AND NOT (OLD.erased_at IS NULL
  AND OLD.status NOT IN ('pending', 'approved', 'running', 'unknown')
  AND (NEW.digest, NEW.tool, NEW.input_json, NEW.salt) = (OLD.digest, OLD.tool, '{}', '')
  AND coalesce(NEW.original_input_json, '{}') = '{}'
  AND num_nonnulls(NEW.cwd, NEW.masked_cwd, NEW.masked_input_json, NEW.masked_original_input_json) = 0))
EXECUTE FUNCTION approvals_refuse('a call can not be erased that way');

CREATE TRIGGER claimed_once BEFORE UPDATE OF claimed_at, attempt ON approvals_call FOR EACH ROW
WHEN (OLD.claimed_at IS NOT NULL)
EXECUTE FUNCTION approvals_refuse('a call is claimed only once');
"""

# For both a call's text and a search of it. Case, accents and English endings are dropped, punctuation parts
# words, and each Chinese or Japanese character is a word.
WORDS = r"""
CREATE FUNCTION approvals_words(said text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
  IF octet_length(said) > length(said) THEN
    said := regexp_replace(normalize(said, NFKD), '[\u0300-\u036f]', '', 'g');
    said := regexp_replace(said, '[\u0080-\u00bf\u2000-\u2bff\u3000-\u3003\u3008-\u3020]', ' ', 'g');
    said := regexp_replace(said, '[\u3041-\u30ff\u3400-\u9fff\U0001f000-\U0001faff]', ' \& ', 'g');
    said := replace(replace(lower(said), 'ß', 'ss'), 'ς', 'σ');
  END IF;
  RETURN ARRAY(SELECT DISTINCT coalesce((ts_lexize('pg_catalog.english_stem', left(word, 100)))[1], word) COLLATE "C"
    FROM regexp_split_to_table(lower(said), '[\x01-/:-`{-\x7f]+') word WHERE word <> '');
END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("approvals", "0001_initial")]
    operations = [
        migrations.RunSQL(KEYS, DROP_KEYS),
        migrations.RunSQL([STATES], DROP_STATES),
        migrations.RunSQL(MOVES, "DROP FUNCTION approvals_refuse CASCADE"),
        migrations.RunSQL([WORDS], "DROP FUNCTION approvals_words"),
    ]
