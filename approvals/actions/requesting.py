"""Runs that a person asks for. One worker that has opted in takes the request soon, or it lapses."""

import hashlib
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from accounts.access import require_agent, require_role
from accounts.models import Role
from approvals import showing, topics
from approvals.actions.runs import changed, holds, leased, never_started, starting
from approvals.models import Run
from approvals.requests import ReadyRuns, RunRequest, Taking
from approvals.transitions import locked_run, save
from audit.actors import Actor, system
from audit.log import Entry, appending
from common import exactjson
from common.errors import Conflict
from common.ids import new_id
from common.steps import Action, Announce, Query, select, transactional

START_WITHIN = timedelta(minutes=2)
NOT_TAKEN = "not_taken"
# The time that a worker may need between two waits.
GRACE_SECONDS = 10
SWEEP_BATCH = 200

_COME_ONLINE = """WITH gone AS (DELETE FROM approvals_worker WHERE id IN (SELECT id FROM approvals_worker
  WHERE agent_id = %(agent)s AND key <> %(key)s AND online_until < %(now)s FOR UPDATE SKIP LOCKED))
INSERT INTO approvals_worker (agent_id, key, profile, place, online_until)
VALUES (%(agent)s, %(key)s, %(profile)s, %(place)s, %(until)s)
ON CONFLICT (agent_id, key) DO UPDATE
SET profile = excluded.profile, place = excluded.place, online_until = excluded.online_until RETURNING 1"""
_ONLINE = """SELECT agent.id, agent.name, worker.profile, worker.place
FROM approvals_worker worker JOIN accounts_agent agent ON agent.id = worker.agent_id
WHERE worker.id = %(worker)s AND agent.workspace_id = %(workspace)s AND worker.online_until > %(now)s"""
_REQUEST = """WITH changed AS (
INSERT INTO approvals_run (id, workspace_id, agent_id, agent_name, key, created_at, status, goal, masked_goal,
  profile, place, requested_by, start_by)
VALUES (%(id)s, %(workspace)s, %(agent)s, %(agent_name)s, %(key)s, %(at)s, 'requested', %(goal)s,
  %(masked_goal)s, %(profile)s, %(place)s, %(actor_name)s, %(start_by)s)
ON CONFLICT (agent_id, key) DO NOTHING RETURNING id AS run_id, NULL::uuid AS call_id)"""


def come_online(actor: Actor, request: ReadyRuns) -> Action[None]:
    """A worker that doesn't wait would be gone before anybody could choose it."""
    if request.offer and request.wait:
        now = timezone.now()
        worker = {"key": request.offer.worker, "profile": request.profile, "place": request.offer.place}
        until = now + timedelta(seconds=request.wait + GRACE_SECONDS)
        yield Query(_COME_ONLINE, worker | {"agent": actor.id, "now": now, "until": until})


def go_offline(actor: Actor, request: ReadyRuns) -> Action[None]:
    if request.offer:
        leave = "DELETE FROM approvals_worker WHERE agent_id = %(agent)s AND key = %(key)s RETURNING 1"
        yield Query(leave, {"agent": actor.id, "key": request.offer.worker})


def request_run(actor: Actor, request: RunRequest) -> Action[Run]:
    require_role(actor, Role.REVIEWER)
    now = timezone.now()
    online = yield Query(_ONLINE, {"worker": request.worker, "workspace": actor.workspace_id, "now": now})
    if not online:
        raise Conflict("not_online", "That agent's worker is no longer online, so nothing was started.")
    agent_id, agent_name, profile, place = online[0]
    # A UUID, because the run's name becomes its session's id.
    key = str(UUID(bytes=hashlib.sha256(exactjson.encode(request.model_dump())).digest()[:16], version=4))
    texts = {"goal": request.goal}
    masks = yield from showing.masks(texts, agent_id)
    entry = Entry("run.requested", {"agent": agent_id}, {"place": place} | showing.logged(texts, masks))
    events, params = appending(actor, [entry])
    params |= {"id": new_id(), "agent": agent_id, "agent_name": agent_name, "key": key, "place": place}
    params |= texts | {"masked_goal": masks.get("goal"), "profile": profile, "start_by": now + START_WITHIN}
    yield Query(f"{_REQUEST}{events} SELECT 1", params)
    yield Announce([topics.resumable(agent_id)])
    found = yield from select(Run, "WHERE agent_id = %(agent)s AND key = %(key)s", agent=agent_id, key=key)
    return found[0]


@transactional
def take(actor: Actor, run_id: UUID, request: Taking) -> Action[Run]:
    require_agent(actor)
    run = yield from locked_run(actor, run_id)
    now = timezone.now()
    # A repeat after a long outage must not start the run either.
    if holds(run, request.lease) and run.lease_until and run.lease_until > now:
        return run
    if not (run.start_by and run.start_by > now):
        raise Conflict("not_ready", "This run is not waiting to be started.")
    entry, fields = starting(run, request)
    fields |= leased(request.lease) | {"state_json": exactjson.dumps(request.state)}
    yield changed(run)
    return (yield from save(actor, run, [entry], start_by=None, **fields))


def expire_requests() -> Action[int]:
    """Ends one batch of requests that nobody took. Returns how many there were."""
    overdue = "SELECT id, workspace_id FROM approvals_run WHERE start_by <= %(now)s LIMIT %(batch)s"
    rows = yield Query(overdue, {"now": timezone.now(), "batch": SWEEP_BATCH})
    for run_id, workspace_id in rows:
        yield from _expire(system(workspace_id, "timer"), run_id)
    return len(rows)


@transactional
def _expire(timer: Actor, run_id: UUID) -> Action[None]:
    run = yield from locked_run(timer, run_id)
    if run.start_by:
        yield from save(timer, run, [Entry("run.expired")], **never_started(NOT_TAKEN))
        yield changed(run)
