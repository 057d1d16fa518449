"""A run's life. A lease makes one process at a time its driver; parking gives the lease up."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from accounts.access import require_agent, require_role
from accounts.models import Role
from approvals import showing, topics
from approvals.models import UNCLAIMED, Call, Cause, Run, RunStatus, Status
from approvals.requests import Parking, Provenance, RunEnd, RunStart, Usage
from approvals.transitions import current, end, locked_run, on_call, save
from audit.actors import Actor
from audit.log import Entry
from common import exactjson
from common.errors import Conflict, Invalid
from common.ids import new_id
from common.steps import Action, Announce, Query, select, transactional

_FIND_OR_CREATE = """
INSERT INTO approvals_run AS run (id, workspace_id, agent_id, agent_name, key, created_at)
VALUES (%(id)s, %(workspace)s, %(agent)s, %(agent_name)s, %(key)s, %(now)s)
ON CONFLICT (agent_id, key) DO UPDATE SET goal = run.goal RETURNING id"""


def _lease_deadline() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


def leased(lease: str) -> dict[str, Any]:
    return {"status": RunStatus.RUNNING.value, "lease": lease, "lease_until": _lease_deadline()}


def never_started(stop_reason: str) -> dict[str, Any]:
    ended = {"status": RunStatus.FINISHED.value, "finished_at": timezone.now()}
    return ended | {"start_by": None, "stop_reason": stop_reason}


def starting(run: Run, told: Provenance, **content: str) -> tuple[Entry, dict[str, Any]]:
    """The event of a run's start, and the columns for what the agent runs it on."""
    fields = {name: value for name, value in told.versions().items() if not getattr(run, name)}
    if told.correlation_ids and not run.correlation_ids:
        fields["correlation_ids_json"] = exactjson.dumps(told.correlation_ids)
    ids = {"correlation_ids": told.correlation_ids} if told.correlation_ids else {}
    return Entry("run.started", told.versions(), {"run": run.key, **content, **ids}), fields


def holds(run: Run, lease: str) -> bool:
    # A lapsed lease still counts until someone else takes the run, so that our downtime doesn't end it.
    return run.status == RunStatus.RUNNING and run.lease == lease


def require_lease(run: Run, lease: str) -> None:
    if not holds(run, lease):
        raise Conflict("lease_lost", "This process no longer holds the run's lease.")


def changed(run: Run) -> Announce:
    return Announce([topics.run(run.id)])


def find_or_create(actor: Actor, key: str) -> Action[Run]:
    """Inside a transaction. The run is locked."""
    params = {"id": new_id(), "workspace": actor.workspace_id, "agent": actor.id, "agent_name": actor.name}
    rows = yield Query(_FIND_OR_CREATE, params | {"key": key, "now": timezone.now()})
    return (yield from locked_run(actor, rows[0][0]))


@transactional
def start(actor: Actor, request: RunStart) -> Action[Run]:
    require_agent(actor)
    run = yield from find_or_create(actor, request.run)
    if holds(run, request.lease):
        return run
    if run.status != RunStatus.OPEN:
        raise Conflict("run_exists", f"This agent already has a run of that name, and it is {run.status}.")
    goal = request.goal or run.goal
    entry, fields = starting(run, request, goal=goal)
    fields |= {"goal": goal, "profile": request.profile, "state_json": exactjson.dumps(request.state)}
    fields["erased_at"] = None  # it has content again
    yield changed(run)
    return (yield from save(actor, run, [entry], **fields, **leased(request.lease)))


@transactional
def take_lease(actor: Actor, run_id: UUID, lease: str) -> Action[tuple[Run, Call | None]]:
    """Become the driver of a resumable run. Returns the call that it was parked on too, if any."""
    require_agent(actor)
    run = yield from locked_run(actor, run_id)
    if holds(run, lease):
        return run, None
    call = None
    for parked in (yield from select(Call, "WHERE run_id = %(run)s AND parked", run=run.id)):
        call = yield from current(actor, parked.id)
    if call and call.status != Status.PENDING:
        call = yield from on_call(actor, call.id, partial(_set_parked, actor, False))
    elif not (run.lease_until and run.lease_until < timezone.now()):
        raise Conflict("not_ready", f"This run is {run.status} and can't be resumed now.")
    entry = Entry("run.resumed", {"call": call and call.id, "lease_lapsed": call is None})
    run = yield from save(actor, run, [entry], **leased(lease))
    yield changed(run)
    return run, call


@transactional
def keep_lease(actor: Actor, run_id: UUID, lease: str) -> Action[Run]:
    require_agent(actor)
    run = yield from locked_run(actor, run_id)
    require_lease(run, lease)
    return (yield from save(actor, run, [], lease_until=_lease_deadline()))


@transactional
def park(actor: Actor, run_id: UUID, request: Parking) -> Action[Run]:
    require_agent(actor)
    run = yield from locked_run(actor, run_id)
    if run.status == RunStatus.PARKED and run.lease == request.lease:
        return run
    require_lease(run, request.lease)
    if (yield from current(actor, request.call)).run_id != run.id:
        raise Invalid("call", "That call belongs to another run")
    yield from on_call(actor, request.call, partial(_set_parked, actor, True))
    entry = Entry("run.parked", {"call": request.call} | _used(request))
    yield Announce([topics.resumable(run.agent_id)])  # the call may have been decided already
    return (yield from _release(actor, run, RunStatus.PARKED, request, entry))


def finish(actor: Actor, run_id: UUID, request: RunEnd) -> Action[Run]:
    require_agent(actor)
    masks = yield from showing.masks({"result": request.result}, actor.id)  # before anything is locked
    return (yield from _finish(actor, run_id, request, masks))


@transactional
def _finish(actor: Actor, run_id: UUID, request: RunEnd, masks: dict[str, str]) -> Action[Run]:
    run = yield from locked_run(actor, run_id)
    if run.status == RunStatus.FINISHED and run.lease == request.lease:
        return run
    if run.status != RunStatus.OPEN:  # nobody holds a run that only its calls have made known
        require_lease(run, request.lease)
    yield from _cancel_unclaimed(actor, run, Cause.RUN_FINISHED)
    texts = {"result": request.result or ""}
    data = {"stop_reason": request.stop_reason} | _used(request)
    entry = Entry("run.finished", data, showing.logged(texts, masks))
    fields = {"finished_at": timezone.now(), "stop_reason": request.stop_reason, **texts}
    fields |= {"masked_result": masks.get("result"), "lease": request.lease}
    return (yield from _release(actor, run, RunStatus.FINISHED, request, entry, **fields))


@transactional
def stop(actor: Actor, run_id: UUID, reason: str | None) -> Action[Run]:
    require_role(actor, Role.REVIEWER)
    return (yield from stop_locked(actor, (yield from locked_run(actor, run_id)), reason or ""))


def stop_locked(actor: Actor, run: Run, reason: str, *, cancelling: bool = True) -> Action[Run]:
    """Without `cancelling`, the calls that it has already made can still be decided and claimed."""
    if cancelling and run.stopped_at:
        yield from _cancel_unclaimed(actor, run, Cause.RUN_STOPPED, reason)
    if run.stopped_at:
        return run
    entry = Entry("run.stopped", {}, {"reason": reason})
    ending = never_started("stopped") if run.status == RunStatus.REQUESTED else {}
    ending["erased_at"] = None  # the reason is new content
    run = yield from save(actor, run, [entry], stopped_at=timezone.now(), stop_note=reason, **ending)
    if cancelling:
        yield from _cancel_unclaimed(actor, run, Cause.RUN_STOPPED, reason)
    yield Announce([topics.inbox(run.workspace_id)])  # a stopped run no longer needs attention
    yield changed(run)
    return run


def _set_parked(actor: Actor, parked: bool, call: Call) -> Action[Call]:
    yield Announce([topics.call(call.id), topics.inbox(call.workspace_id)])
    return (yield from save(actor, call, [] if parked else [Entry("call.resumed")], parked=parked))


def _used(usage: Usage) -> dict[str, Any]:
    return usage.model_dump(include={"model", "input_tokens", "output_tokens", "cost_usd"}, exclude_none=True)


def _release(
    actor: Actor, run: Run, status: RunStatus, usage: Usage, entry: Entry, **fields: Any
) -> Action[Run]:
    for name, value in _used(usage).items():
        fields[name] = value if name == "model" else getattr(run, name) + value
    yield changed(run)
    return (yield from save(actor, run, [entry], status=status.value, lease_until=None, **fields))


def _cancel_unclaimed(actor: Actor, run: Run, cause: Cause, note: str = "") -> Action[None]:
    def cancel(call: Call) -> Action[None]:
        if call.status in UNCLAIMED:
            yield from end(actor, call, Status.CANCELLED, cause, note)

    unclaimed = "SELECT id FROM approvals_call WHERE run_id = %(run)s AND status IN ('pending', 'approved')"
    for (call_id,) in (yield Query(unclaimed, {"run": run.id})):
        yield from on_call(actor, call_id, cancel)
