"""One page of matching calls, newest first, in bounded time.

What is common is found by walking back through the calls. What is rare is found by asking each index for its
entries in a stretch of time, and checking the shortest answer. The stretch grows while answers are short.
"""

import time
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from approvals.history import search
from approvals.history.filters import (
    AGENT,
    APPROVED_BY,
    DECIDED_BY,
    DENIAL,
    EACH,
    PLAIN_STATUS,
    TARGET_STARTS,
    TARGET_SWEPT,
    WORDS,
    Filters,
    conditions,
)
from audit.actors import Actor
from common.ids import first_id_at
from common.steps import Action, Query, atomic

LOOK_SECONDS = 0.07
# After a step as quick as this, a longer one still won't overrun by much.
QUICK_SECONDS = 0.008
FIRST_WALK = 1000
MOST_AT_ONCE = 2000
GROWTH = 4
# A call's id is made just after its `created_at`.
CLOCK_GAP = timedelta(seconds=5)

# Each statement here is written for one index, and a LIMIT tempts Postgres to scan the table instead.
ON_INDEXES = Query(
    """SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
    set_config('plan_cache_mode', 'force_custom_plan', true)""",
    {},
)
_ENDS = """SELECT (SELECT id FROM approvals_call WHERE workspace_id = %(workspace)s ORDER BY id LIMIT 1),
  (SELECT id FROM approvals_call WHERE workspace_id = %(workspace)s ORDER BY id DESC LIMIT 1)"""
_WALK = """SELECT id, matches, n FROM (
  SELECT id, {matches} AS matches, row_number() OVER (ORDER BY id DESC ROWS UNBOUNDED PRECEDING) AS n
  FROM approvals_call call WHERE workspace_id = %(workspace)s AND id >= %(floor)s AND id < %(before)s {along}
  ORDER BY id DESC LIMIT %(most)s) walked WHERE matches OR n = %(most)s LIMIT %(wanted)s"""
_ANSWER = """SELECT count(*), CASE WHEN count(*) < %(most)s THEN string_agg(id::text, ',') END
FROM ({source} LIMIT %(most)s) entries (id)"""
_CHECK = """SELECT listed.id FROM (
  SELECT DISTINCT id FROM unnest(string_to_array(%(ids)s, ',')::uuid[]) id
  WHERE id >= %(floor)s AND id < %(before)s ORDER BY id DESC) listed
WHERE (SELECT {matches} FROM approvals_call call WHERE id = listed.id) ORDER BY id DESC LIMIT %(wanted)s"""
_OF_CALLS = """SELECT id FROM approvals_call
WHERE workspace_id = %(workspace)s AND id >= %(floor)s AND id < %(before)s AND """
_OF_TERMS = "SELECT call_id FROM approvals_terms WHERE period && %(period_terms)s::text[] AND "
_OF_TARGETS = """SELECT call_id FROM approvals_target
WHERE workspace_id = %(workspace)s AND period = ANY(%(periods)s::int[]) AND """


class Found(NamedTuple):
    ids: list[UUID]
    # Where the next page starts, unless there is nothing more to look at.
    next: UUID | None
    # Whether time ran out before the page was full. Every call back to `next` has been looked at.
    cut_short: bool = False


def newest(actor: Actor, filters: Filters, limit: int, before: UUID | None = None) -> Action[Found]:
    return atomic(_Search(actor, filters, limit).page(before))


class _Search:
    def __init__(self, actor: Actor, filters: Filters, limit: int) -> None:
        self.filters, self.limit = filters, limit
        self.used, self.params = conditions(actor, filters)
        self.matches = " AND ".join(self.used.values()).replace(EACH, "OFFSET 0")
        self.found: list[UUID] = []
        # Calls from `floor` up to, but not with, `before` are still to be looked at.
        self.floor = self.before = UUID(int=0)

    def page(self, before: UUID | None) -> Action[Found]:
        yield ON_INDEXES
        [(oldest, latest)] = yield Query(_ENDS, self.params)
        if oldest is None:
            return Found([], None)
        start: datetime | None = self.params["start"]
        end: datetime | None = self.params["end"]
        self.floor = max(oldest, first_id_at(start - CLOCK_GAP)) if start else oldest
        ceilings = [UUID(int=latest.int + 1), before, first_id_at(end + CLOCK_GAP) if end else None]
        self.before = min(filter(None, ceilings))

        stop_at, periods, sources = time.monotonic() + LOOK_SECONDS, 1, self._sources()
        yield from self._walk(FIRST_WALK)
        while len(self.found) <= self.limit and self.before > self.floor:
            if (started := time.monotonic()) > stop_at:
                return Found(self.found, self.before, cut_short=len(self.found) < self.limit)
            count = yield from self._look_up(sources, periods)
            if count is None and periods == 1:
                yield from self._walk(MOST_AT_ONCE)
            elif count is None:
                periods //= GROWTH
            elif count * GROWTH < MOST_AT_ONCE and time.monotonic() - started < QUICK_SECONDS:
                periods *= GROWTH
        ids = self.found[: self.limit]
        return Found(ids, ids[-1] if len(self.found) > self.limit else None)

    def _query(self, sql: str, **params: Any) -> Query:
        place = {"floor": self.floor, "before": self.before, "wanted": self.limit + 1 - len(self.found)}
        return Query(sql, self.params | place | params)

    def _walk(self, most: int) -> Action[None]:
        """Along the narrowest index that has the calls in order."""
        statuses, channels = self.filters.statuses, self.filters.channel
        ordered = [
            self.used.get("run"),
            len(statuses) == 1 and "status = %(one_status)s",
            len(channels) == 1 and "decided_through = %(one_channel)s",
        ]
        along = next((f"AND {sql}" for sql in ordered if sql), "")
        one = {"one_status": min(statuses, default=""), "one_channel": min(channels, default="")}
        rows = yield self._query(_WALK.format(matches=self.matches, along=along), most=most, **one)
        self.found += [call_id for call_id, matches, _ in rows if matches]
        self.before = rows[-1][0] if rows and rows[-1][2] == most else self.floor

    def _sources(self) -> list[str]:
        """Queries that each give at least the matches of a stretch of time, the likely shortest first."""
        filters = self.filters
        self.params |= {
            "own_facet": [search.facet("agent", self.params["own"])],
            "tool_facet": [search.facet("tool", filters.tool.lower())],
            "risk_facets": [search.facet("risk", risk) for risk in filters.risk],
        }
        terms = {
            "q": WORDS,
            "own": "facets @> %(own_facet)s::text[]",
            "agent": f"facets @> ARRAY['{search.facet('agent', '')}' || {AGENT}]",
            "tool": "facets @> %(tool_facet)s::text[]",
            "risk": "facets && %(risk_facets)s::text[]",
        }
        sources = []
        if filters.target:
            sources.append(f"{_OF_TARGETS}{TARGET_STARTS} UNION ALL {_OF_TARGETS}{TARGET_SWEPT}")
        if wanted := " AND ".join(sql for name, sql in terms.items() if name in self.used):
            sources.append(_OF_TERMS + wanted)
        if filters.status:
            sources.append(f"{_OF_CALLS}{PLAIN_STATUS} UNION ALL {_OF_CALLS}{DENIAL}")
        if filters.reviewer:
            sources.append(f"{_OF_CALLS}{DECIDED_BY} UNION ALL {_OF_TERMS}{APPROVED_BY}")
        if filters.channel:
            sources.append(_OF_CALLS + self.used["channel"])
        return sources

    def _look_up(self, sources: list[str], periods: int) -> Action[int | None]:
        """Covers that many periods and says how many entries it took, or None if there are too many."""
        last = search.period_of(UUID(int=self.before.int - 1))
        first = max(last - periods + 1, search.period_of(self.floor))
        numbers = list(range(first, last + 1))
        stretch: dict[str, Any] = {
            "floor": max(self.floor, UUID(int=first << search.PERIOD_BITS)),
            "periods": numbers,
            "period_terms": [search.period_term(self.params["workspace"], each) for each in numbers],
        }
        fewest, ids = MOST_AT_ONCE, None
        for source in list(sources):
            [(count, listed)] = yield self._query(_ANSWER.format(source=source), most=fewest, **stretch)
            if count < fewest:
                fewest, ids = count, listed
                sources.insert(0, sources.pop(sources.index(source)))
            if fewest <= self.limit:
                break
        if fewest == MOST_AT_ONCE:
            return None
        if ids:
            rows = yield self._query(_CHECK.format(matches=self.matches), ids=ids, **stretch)
            self.found += [call_id for (call_id,) in rows]
        self.before = stretch["floor"]
        return fewest
