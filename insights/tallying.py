"""Counts are kept up as events are sealed, so that a chart costs the same however long the history is.

The sealed order has no gaps, which makes a position in it a safe cursor. Event ids would not be.
"""

from django.db import transaction

from common.executors import query

BATCH = 5000
# In seconds. A wait is tallied under the number of these that it has reached.
WAIT_EDGES = (5, 15, 30, 60, 120, 300, 900, 1800, 3600, 4 * 3600, 12 * 3600, 24 * 3600)
HASTY_SECONDS = 2

_BEHIND = """SELECT workspace.id FROM accounts_workspace workspace
LEFT JOIN insights_progress progress ON workspace_id = workspace.id
WHERE EXISTS (
  SELECT FROM audit_seal WHERE workspace_id = workspace.id AND position = coalesce(progress.position, 0))"""

# The row stays locked, so a second scheduler waits and then takes the batch after this one.
_START = """INSERT INTO insights_progress AS progress VALUES (%(workspace)s, 0)
ON CONFLICT (workspace_id) DO UPDATE SET position = progress.position RETURNING position"""

_TALLY = """WITH sealed AS (
  SELECT event_id FROM audit_seal
  WHERE workspace_id = %(workspace)s AND position >= %(start)s AND position < %(start)s + %(batch)s
), happened AS (
  SELECT at, actor_name, tool, risk, agent_name, at - created_at AS waited,
    actor_kind = 'person' AS is_decision,
    CASE kind
      WHEN 'call.submitted' THEN CASE data_json::json->>'status'
        WHEN 'pending' THEN 'asked' WHEN 'denied' THEN 'refused' ELSE 'allowed' END
      WHEN 'call.expired' THEN data_json::json->>'cause'
      ELSE substr(kind, 6) END AS what
  FROM sealed,
    LATERAL (SELECT * FROM audit_event WHERE id = event_id OFFSET 0) event,
    LATERAL (SELECT tool, risk, agent_name, created_at FROM approvals_call WHERE id = call_id OFFSET 0) call
  WHERE kind IN ('call.submitted', 'call.expired') OR (actor_kind = 'person'
    AND kind IN ('call.approved', 'call.edited', 'call.denied', 'call.redirected', 'call.answered'))
), decided_before AS (
  SELECT name, max(last_at) AS at FROM insights_tally
  WHERE workspace_id = %(workspace)s AND facet = 'reviewer'
    AND day >= (SELECT min(at)::date - 1 FROM happened)
  GROUP BY name
), paced AS (
  SELECT happened.*, least(waited, happened.at - coalesce(
    lag(happened.at) OVER (PARTITION BY is_decision, actor_name ORDER BY happened.at),
    decided_before.at)) AS pace
  FROM happened LEFT JOIN decided_before ON name = actor_name
), tallied AS (
  INSERT INTO insights_tally AS tally (workspace_id, day, facet, name, what, count, last_at)
  SELECT %(workspace)s, (at AT TIME ZONE 'UTC')::date, facet, name, counted, count(*), max(at)
  FROM paced, LATERAL (VALUES
    ('risk', risk, what, true),
    ('tool', tool, what, true),
    ('agent', agent_name, what, true),
    ('reviewer', actor_name, what, is_decision),
    ('reviewer', actor_name, 'hasty', what = 'approved' AND abs(extract(epoch FROM pace)) < %(hasty)s),
    ('wait', width_bucket(extract(epoch FROM waited), %(edges)s::numeric[])::text, 'decided', is_decision)
  ) AS each (facet, name, counted, applies)
  WHERE applies GROUP BY 2, 3, 4, 5
  ON CONFLICT (workspace_id, day, facet, name, what)
  DO UPDATE SET count = tally.count + excluded.count, last_at = greatest(tally.last_at, excluded.last_at)
)
UPDATE insights_progress SET position = position + (SELECT count(*) FROM sealed)
WHERE workspace_id = %(workspace)s RETURNING position"""


def tally() -> bool:
    """Does one batch for each workspace that is behind. True if there may be more."""
    more = False
    for (workspace_id,) in query(_BEHIND):
        with transaction.atomic():
            [(start,)] = query(_START, workspace=workspace_id)
            rules = {"batch": BATCH, "hasty": HASTY_SECONDS, "edges": list(WAIT_EDGES)}
            [(end,)] = query(_TALLY, workspace=workspace_id, start=start, **rules)
        more = more or end - start == BATCH
    return more
