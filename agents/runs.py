"""The endpoints for runs that exit while they wait and are resumed later."""

from accounts.access import require_agent
from agents.calls import Listing, Nothing
from agents.replies import RunPage, RunReply, call_reply, run_reply
from agents.routing import Exchange, endpoint
from agents.waiting import wait_for
from approvals import selectors, topics
from approvals.actions import erasing, requesting, runs
from approvals.models import Run
from approvals.requests import Explanation, Lease, Parking, ReadyRuns, RunEnd, RunStart, Taking
from common.bodies import HungUp

# Nothing announces that a lease has lapsed.
LAPSED_LEASE_POLL_SECONDS = 3


@endpoint("POST", "runs")
async def start_run(exchange: Exchange, request: RunStart) -> RunReply:
    """Start a run and hold its lease (agent)."""
    return run_reply(exchange.actor, await exchange.db.run(runs.start(exchange.actor, request)))


@endpoint("GET", "runs")
async def list_runs(exchange: Exchange, request: Listing) -> RunPage:
    """List runs, newest first. An agent sees only its own."""
    found, following = await exchange.db.run(
        selectors.newest_runs(exchange.actor, request.limit, request.cursor, request.run)
    )
    return {"items": [run_reply(exchange.actor, run) for run in found], "next": following}


@endpoint("POST", "runs/ready")
async def list_ready_runs(exchange: Exchange, request: ReadyRuns) -> RunPage:
    """Up to 100 runs that can be resumed now (agent): their call has left `pending`, or their driver died.

    With an `offer`, also the `requested` runs for its place. None while the agent is paused.
    """
    require_agent(exchange.actor)
    await exchange.db.run(requesting.come_online(exchange.actor, request))
    try:
        ready = await wait_for(
            exchange,
            topics.resumable(exchange.actor.id or 0),
            request.wait,
            lambda: exchange.db.run(selectors.ready_runs(exchange.actor, request)),
            lambda found: 0 if found else LAPSED_LEASE_POLL_SECONDS,
        )
    except HungUp:
        await exchange.db.run(requesting.go_offline(exchange.actor, request))
        raise
    return {"items": [run_reply(exchange.actor, run) for run in ready], "next": None}


@endpoint("GET", "runs/{id}")
async def get_run(exchange: Exchange, request: Nothing) -> RunReply:
    """Read a run."""
    return run_reply(exchange.actor, await exchange.db.run(selectors.get(Run, exchange.actor, exchange.id)))


@endpoint("POST", "runs/{id}/lease")
async def take_lease(exchange: Exchange, request: Lease) -> RunReply:
    """Become the one driver of a resumable run (agent). `call` is the call that it was parked on."""
    run, call = await exchange.db.run(runs.take_lease(exchange.actor, exchange.id, request.lease))
    reply = run_reply(exchange.actor, run)
    reply["call"] = call_reply(exchange.actor, call) if call else None
    return reply


@endpoint("POST", "runs/{id}/take")
async def take_request(exchange: Exchange, request: Taking) -> RunReply:
    """Become the one driver of a `requested` run (agent), and start it from its goal."""
    run = await exchange.db.run(requesting.take(exchange.actor, exchange.id, request))
    return run_reply(exchange.actor, run)


@endpoint("POST", "runs/{id}/heartbeat")
async def keep_lease(exchange: Exchange, request: Lease) -> RunReply:
    """Renew the lease (agent), every `heartbeat_seconds`."""
    run = await exchange.db.run(runs.keep_lease(exchange.actor, exchange.id, request.lease))
    return run_reply(exchange.actor, run)


@endpoint("POST", "runs/{id}/park")
async def park_run(exchange: Exchange, request: Parking) -> RunReply:
    """Give up the lease until `call` has left `pending` (agent)."""
    return run_reply(exchange.actor, await exchange.db.run(runs.park(exchange.actor, exchange.id, request)))


@endpoint("POST", "runs/{id}/finish")
async def finish_run(exchange: Exchange, request: RunEnd) -> RunReply:
    """End the run (agent). Its unclaimed calls are cancelled."""
    return run_reply(exchange.actor, await exchange.db.run(runs.finish(exchange.actor, exchange.id, request)))


@endpoint("POST", "runs/{id}/erase")
async def erase_run(exchange: Exchange, request: Nothing) -> RunReply:
    """Erase the content of a run that can't go on, and of all its calls (admin). This can't be undone."""
    return run_reply(exchange.actor, await exchange.db.run(erasing.erase_run(exchange.actor, exchange.id)))


@endpoint("POST", "runs/{id}/stop")
async def stop_run(exchange: Exchange, request: Explanation) -> RunReply:
    """Cancel the run's unclaimed calls and deny its later ones (reviewer)."""
    return run_reply(
        exchange.actor, await exchange.db.run(runs.stop(exchange.actor, exchange.id, request.reason))
    )
