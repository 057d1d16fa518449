"""Stored calls as policy is given them.

Only masked columns are read. On the real ones, a rule such as `input.token.startsWith("a")` would spell a
secret out through its count of matches, and leave no record of that.
"""

import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.utils import timezone

from accounts.models import Agent
from approvals.assessment import UNREAD, Subject, assess, unread
from approvals.evidence.findings import facts_in
from approvals.models import Status
from common import exactjson, offload
from common.executors import query, run
from common.ids import first_id_at
from policy import catalogue
from policy.backtest import Past
from policy.catalogue.entries import catalogue_at
from policy.facts import Facts
from policy.proposals.proposing import Decided
from policy.standing import epoch_of

BATCH_CALLS = 2000
BATCH_BYTES = 8 * 1024 * 1024
RECORD_DAYS = 90
RECORD_CALLS = 5000
RECORD_BYTES = 64 * 1024 * 1024

_SIZE = "octet_length(coalesce(original_input_json, input_json)) + octet_length(analysis_json)"
_SIZE += " + coalesce(octet_length(findings_json), 0)"
_NEWEST = f"""SELECT id, {_SIZE}, erased_at IS NOT NULL FROM approvals_call
WHERE workspace_id = %(workspace)s AND decisions IS DISTINCT FROM '{{}}' ORDER BY id DESC LIMIT %(most)s"""
_CALLS = """SELECT call.id, call.agent_id, tool, summary,
  CASE WHEN original_input_json IS NULL THEN coalesce(masked_input_json, input_json)
    ELSE coalesce(masked_original_input_json, original_input_json) END,
  coalesce(masked_cwd, cwd), analysis_json,
  CASE WHEN original_input_json IS NOT NULL THEN ARRAY[schema_json, annotations_json] END,
  CASE WHEN original_input_json IS NOT NULL THEN 'edited'
    WHEN call.id = ANY(%(incidents)s::uuid[]) THEN 'incident'
    WHEN call.status = 'denied' AND cause = 'person' THEN 'denied'
    WHEN call.status = 'redirected' THEN 'redirected'
    WHEN cause = 'revoked' THEN 'revoked' ELSE '' END,
  verdict = 'allow' AND coalesce(grounds_json LIKE '%%"grants":[%%', false),
  coalesce(masked_input_json, masked_original_input_json, masked_cwd) IS NOT NULL,
  coalesce(grounds_json LIKE '%%"misfit":true%%', false), findings_json, run_key,
  coalesce(call.masked_goal, nullif(call.goal, ''), run.masked_goal, run.goal), model,
  coalesce(nullif(requested_by, ''), acts_for)
FROM approvals_call call, LATERAL (SELECT goal, masked_goal, model, requested_by, acts_for
  FROM approvals_run WHERE id = call.run_id OFFSET 0) run
WHERE call.id = ANY(%(ids)s::text::uuid[]) AND call.erased_at IS NULL ORDER BY call.id DESC"""
# Each channel's decisions have an index, so the calls that policy decided are never read past.
_DECIDED = f"""SELECT id, size, run_id, status, votes_json
FROM unnest(%(channels)s::text[]) channel, LATERAL (
  SELECT id, {_SIZE} AS size, run_id, status, votes_json FROM approvals_call
  WHERE workspace_id = %(workspace)s AND decided_through = channel AND id > %(since)s
  ORDER BY id DESC LIMIT %(most)s) decided ORDER BY id DESC LIMIT %(most)s"""
_CHANNELS = """WITH RECURSIVE found (channel) AS (SELECT '' UNION ALL
  SELECT (SELECT min(decided_through) FROM approvals_call
    WHERE workspace_id = %(workspace)s AND decided_through > channel) FROM found WHERE channel IS NOT NULL)
SELECT channel FROM found WHERE channel <> ''"""
_INCIDENTS = f"""SELECT id, {_SIZE}, incident.created_at, erased_at IS NOT NULL, agent_name, tool
FROM policy_incident incident JOIN approvals_call ON id = call_id
WHERE incident.workspace_id = %(workspace)s"""


class Window(NamedTuple):
    """The newest calls, newest first, without those whose content is gone."""

    sizes: list[tuple[UUID, int]]
    erased: int
    has_older: bool


def window(workspace_id: int, most: int) -> Window:
    rows = query(_NEWEST, workspace=workspace_id, most=most + 1)
    sizes = [(id, size) for id, size, is_erased in rows[:most] if not is_erased]
    return Window(sizes, len(rows[:most]) - len(sizes), len(rows) > most)


class Reader:
    def __init__(self, workspace_id: int) -> None:
        agents = Agent.objects.filter(workspace=workspace_id).values_list(
            "id", "name", "team__name", "owner__email"
        )
        self._agents = {
            id: {"name": name, "team": team or "", "owner": owner or ""} for id, name, team, owner in agents
        }
        self._listing = run(catalogue.listings(workspace_id))
        self.incidents = query(_INCIDENTS, workspace=workspace_id)
        [(epoch,)] = query(f"SELECT {epoch_of('%(workspace)s')}", workspace=workspace_id)
        self._catalogue = run(catalogue_at(workspace_id, epoch))

    def calls(self, sizes: list[tuple[UUID, int]]) -> Iterator[Past]:
        """A thread asks for the next batch while this one is replayed."""
        batches, total = [list[str]()], 0
        for id, size in sizes:
            if total > BATCH_BYTES or len(batches[-1]) == BATCH_CALLS:
                batches.append([])
                total = 0
            batches[-1].append(id.hex)
            total += size
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self._rows, batches[0])
            for following in [*batches[1:], []]:
                rows, coming = coming.result(), thread.submit(self._rows, following)
                yield from (self._past(*row) for row in rows)

    def _rows(self, ids: list[str]) -> list[Any]:
        incidents = [id for id, *_ in self.incidents]
        with closing(connection):
            return query(_CALLS, ids=f"{{{','.join(ids)}}}", incidents=incidents) if ids else []

    def _past(self, id: UUID, agent_id: int, tool: str, summary: str, input_json: str, *rest: Any) -> Past:
        cwd, analysis_json, before_edit, objection, granted, holds_secrets, misfit, findings, *of_run = rest
        if before_edit:  # the stored analysis is of the edit
            (schema_json, annotations_json), entry = before_edit, self._catalogue.of(tool)
            subject = Subject(tool, input_json, cwd, schema_json, None, annotations_json, entry.confirmed)
            first = offload.inline(assess, (subject, settings.PRIVATE_FOLDERS)) or unread(tool, input_json)
            summary, analysis_json = first.summary, first.analysis_json
        facts = Facts(
            tool,
            input_json,
            cwd,
            analysis_json,
            self._agents[agent_id],
            dict(zip(("id", "goal", "model", "acts_for"), of_run, strict=True)),
            listing=self._listing(tool),
            misfit="It did not fit at the time." if misfit else "",
            analysed=UNREAD not in analysis_json,
            # Not the call's real draw, which stays unknown to everyone.
            luck=zlib.crc32(id.bytes) / 2**32,
            evidence=facts_in(findings, as_submitted=True),
        )
        return Past(id, summary, facts, objection, granted, holds_secrets)


def record(workspace_id: int) -> list[Decided]:
    """The latest calls that people decided, and those with a recent incident."""
    reader, since = Reader(workspace_id), timezone.now() - timedelta(days=RECORD_DAYS)
    channels = [channel for (channel,) in query(_CHANNELS, workspace=workspace_id)]
    decided = query(
        _DECIDED, workspace=workspace_id, channels=channels, since=first_id_at(since), most=RECORD_CALLS
    )
    connection.close()  # back to the pool, since the reader's thread needs one
    sizes, about, total = {}, {}, 0
    for id, size, run_id, status, votes_json in decided:
        if (total := total + size) > RECORD_BYTES:
            break
        approvers = tuple(vote["by"] for vote in exactjson.loads(votes_json or "[]"))
        sizes[id], about[id] = size, (str(run_id), approvers, status in (Status.FAILED, Status.UNKNOWN))
    recent = [(id, size, *rest) for id, size, at, *rest in reader.incidents if at > since]
    sizes |= {id: size for id, size, *_ in recent}
    # With its content erased, an incident may have been of any use of that tool.
    barred = {(agent, tool) for _, _, is_erased, agent, tool in recent if is_erased}
    return [
        Decided(past, *about.get(past.id, ("", (), False)))
        for past in reader.calls(list(sizes.items()))
        if (past.facts.agent["name"], past.facts.tool) not in barred
    ]
