"""Counts are kept up as events are sealed, so that a chart costs the same however long the history is.

The sealed order has no gaps, which makes a position in it a safe cursor. Event ids would not be.
"""

from django.db import transaction

from common.executors import query

BATCH = 5000
# In seconds. A wait is tallied under the number of these that it has reached.
WAIT_EDGES = (5, 15, 30, 60, 120, 300, 900, 1800, 3600, 4 * 3600, 12 * 3600, 24 * 3600)
HASTY_SECONDS = 2

# OFFSET 0 keeps it a lookup: as a join, Postgres may read every seal.
_BEHIND = """SELECT workspace.id FROM accounts_workspace workspace
LEFT JOIN insights_progress progress ON workspace_id = workspace.id
WHERE EXISTS (SELECT FROM audit_seal
  WHERE workspace_id = workspace.id AND position = coalesce(progress.position, 0) OFFSET 0)"""

# The row stays locked, so a second scheduler waits and then takes the batch after this one.
_START = """INSERT INTO insights_progress AS progress VALUES (%(workspace)s, 0)
ON CONFLICT (workspace_id) DO UPDATE SET position = progress.position RETURNING position"""

# `what` counts for the reviewer, at each decision. `of_call` counts for the call: once when it arrives, and
# once when its wait first ends. A call that was allowed and then sent to people moves to "asked".
_TALLY = """WITH sealed AS (
  SELECT event_id FROM audit_seal
  WHERE workspace_id = %(workspace)s AND position >= %(start)s AND position < %(start)s + %(batch)s
), happened AS (
  SELECT at, created_at, actor_name, tool, risk, agent_name, at - created_at AS waited,
    actor_kind = 'person' AS is_decision,
    CASE kind WHEN 'call.voted' THEN 'approved' ELSE substr(kind, 6) END AS what,
    CASE WHEN kind = 'call.submitted' THEN CASE status
        WHEN 'pending' THEN 'asked' WHEN 'denied' THEN 'refused' ELSE 'allowed' END
      WHEN kind = 'call.reopened' THEN CASE WHEN was_asked IS NOT TRUE THEN 'asked' END
      WHEN kind = 'call.expired' AND cause = 'unclaimed' THEN cause
      WHEN kind = 'call.voted' OR status = 'pending' OR was_decided THEN NULL
      WHEN kind = 'call.expired' THEN cause
      WHEN kind = 'call.approved' AND was_edited THEN 'edited'
      ELSE substr(kind, 6) END AS of_call
  FROM sealed,
    LATERAL (SELECT *, data_json::json->>'status' AS status, data_json::json->>'cause' AS cause
      FROM audit_event WHERE id = event_id AND (kind IN ('call.submitted', 'call.expired', 'call.reopened')
        OR (actor_kind = 'person' AND kind IN
          ('call.approved', 'call.voted', 'call.edited', 'call.denied', 'call.redirected', 'call.answered')))
      OFFSET 0) event,
    LATERAL (SELECT tool, risk, agent_name, created_at FROM approvals_call
      WHERE id = call_id AND decisions IS DISTINCT FROM '{}' OFFSET 0) call,
    LATERAL (SELECT bool_or(kind = 'call.edited') AS was_edited,
        bool_or(kind = 'call.reopened' OR data_json::json->>'status' = 'pending') AS was_asked,
        bool_or(kind IN ('call.approved', 'call.edited')
          AND data_json::json->>'status' IS NULL) AS was_decided
      FROM audit_event WHERE event.kind <> 'call.submitted'
        AND run_id = event.run_id AND call_id = event.call_id AND id < event.id) earlier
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
  SELECT %(workspace)s, (moment AT TIME ZONE 'UTC')::date, facet, name, counted, sum(step), max(moment)
  FROM paced, LATERAL (
    SELECT facet, name, counted, step, CASE what WHEN 'reopened' THEN created_at ELSE at END
    FROM (VALUES ('risk', risk), ('tool', tool), ('agent', agent_name)) facets (facet, name),
      (VALUES (of_call, 1), (CASE what WHEN 'reopened' THEN 'allowed' END, -1)) steps (counted, step)
    WHERE of_call IS NOT NULL AND counted IS NOT NULL
    UNION ALL
    SELECT facet, name, counted, 1, at FROM (VALUES
      ('reviewer', actor_name, what, true),
      ('reviewer', actor_name, 'hasty', what = 'approved' AND abs(extract(epoch FROM pace)) < %(hasty)s),
      ('wait', width_bucket(extract(epoch FROM waited), %(edges)s::numeric[])::text, 'decided',
        of_call IS NOT NULL)
    ) decisions (facet, name, counted, applies) WHERE is_decision AND applies
  ) AS each (facet, name, counted, step, moment)
  GROUP BY 2, 3, 4, 5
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
