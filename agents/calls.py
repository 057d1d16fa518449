"""The endpoints for calls. A docstring here is the endpoint's description in OpenAPI."""

from uuid import UUID

from django.utils import timezone
from pydantic import Field

from agents.replies import CallPage, CallReply, Identity, Revealed, call_reply, call_with_evidence
from agents.routing import Exchange, endpoint
from agents.waiting import wait_for
from approvals import selectors, topics
from approvals.actions import deciding, erasing, executing, revealing, submitting
from approvals.history import finding
from approvals.history.filters import Filters
from approvals.models import Call, Status
from approvals.requests import (
    Claim,
    Decision,
    Explanation,
    Name,
    Outcome,
    Request,
    Reveal,
    Settlement,
    Submission,
    Wait,
)
from approvals.transitions import current


class Nothing(Request):
    pass


class Waiting(Request):
    wait: Wait = 0


class Listing(Request):
    run: Name | None = Field(None, description="The agent's own name for the run.")
    limit: int = Field(50, ge=1, le=500)
    cursor: UUID | None = Field(None, description="`next` of the page before.")


class CallListing(Listing, Filters):
    pass


@endpoint("GET", "me")
async def identify(exchange: Exchange, request: Nothing) -> Identity:
    """Whose token this is."""
    actor = exchange.actor
    return {
        "kind": actor.kind,
        "name": actor.name,
        "workspace": actor.workspace_id,
        "roles": sorted(actor.roles),
    }


@endpoint("POST", "calls", creates=True)
async def submit_call(exchange: Exchange, request: Submission) -> CallReply:
    """Submit a call (agent). The same `run` and `call_id` again return the same call."""
    call, created, claimed = await exchange.db.run(submitting.submit(exchange.actor, request))
    exchange.status = 201 if created else 200
    return call_reply(exchange.actor, call, claimed=claimed)


@endpoint("GET", "calls")
async def list_calls(exchange: Exchange, request: CallListing) -> CallPage:
    """List or search calls, newest first. An agent sees only its own. Only a null `next` marks the end."""
    found = await exchange.db.run(finding.newest(exchange.actor, request, request.limit, request.cursor))
    calls, following = await exchange.db.run(selectors.page_from(Call, found.ids, found.next))
    return {"items": [call_reply(exchange.actor, call) for call in calls], "next": following}


def _until_expiry(call: Call) -> float:
    if call.status != Status.PENDING or call.deadline is None:
        return 0
    return max((call.deadline - timezone.now()).total_seconds(), 0.001)


@endpoint("GET", "calls/{id}")
async def get_call(exchange: Exchange, request: Waiting) -> CallReply:
    """Read a call. With `wait`, the answer comes as soon as the call is no longer pending."""
    call = await wait_for(
        exchange,
        topics.call(exchange.id),
        request.wait,
        lambda: exchange.db.run(current(exchange.actor, exchange.id)),
        _until_expiry,
    )
    return (call_reply if request.wait else call_with_evidence)(exchange.actor, call)


@endpoint("POST", "calls/{id}/decision", tag="action")
async def decide_call(exchange: Exchange, request: Decision) -> CallReply:
    """Decide a pending call (reviewer). `digest` names what the reviewer saw."""
    return call_reply(
        exchange.actor, await exchange.db.run(deciding.decide(exchange.actor, exchange.id, request))
    )


@endpoint("POST", "calls/{id}/reveal")
async def reveal_secret(exchange: Exchange, request: Reveal) -> Revealed:
    """See the value behind one placeholder (reviewer). This is recorded in the audit log."""
    value = await exchange.db.run(revealing.reveal(exchange.actor, exchange.id, request.placeholder))
    return {"placeholder": request.placeholder, "value": value}


@endpoint("POST", "calls/{id}/claim")
async def claim_call(exchange: Exchange, request: Claim) -> CallReply:
    """Take the one right to run an approved call (agent). Run the `input` of the reply."""
    call = await exchange.db.run(executing.claim(exchange.actor, exchange.id, request))
    return call_reply(exchange.actor, call, claimed=True)


@endpoint("POST", "calls/{id}/heartbeat")
async def keep_claim(exchange: Exchange, request: Nothing) -> CallReply:
    """Renew a running call's deadline (agent), every `heartbeat_seconds`."""
    return call_reply(
        exchange.actor, await exchange.db.run(executing.keep_claim(exchange.actor, exchange.id))
    )


@endpoint("POST", "calls/{id}/outcome", largest_mib=16)
async def report_outcome(exchange: Exchange, request: Outcome) -> CallReply:
    """Say how a claimed call ended (agent). A late outcome settles an unknown call."""
    return call_reply(
        exchange.actor, await exchange.db.run(executing.report(exchange.actor, exchange.id, request))
    )


@endpoint("POST", "calls/{id}/cancel")
async def cancel_call(exchange: Exchange, request: Explanation) -> CallReply:
    """Withdraw a call that has not been claimed (agent)."""
    call = await exchange.db.run(executing.withdraw(exchange.actor, exchange.id, request.reason))
    return call_reply(exchange.actor, call)


@endpoint("POST", "calls/{id}/revoke")
async def revoke_approval(exchange: Exchange, request: Explanation) -> CallReply:
    """Take an approval back before the call is claimed (reviewer)."""
    return call_reply(
        exchange.actor, await exchange.db.run(executing.revoke(exchange.actor, exchange.id, request.reason))
    )


@endpoint("POST", "calls/{id}/erase")
async def erase_call(exchange: Exchange, request: Nothing) -> CallReply:
    """Erase the content of a call that has ended (admin). This can't be undone."""
    return call_reply(exchange.actor, await exchange.db.run(erasing.erase_call(exchange.actor, exchange.id)))


@endpoint("POST", "calls/{id}/settle")
async def settle_call(exchange: Exchange, request: Settlement) -> CallReply:
    """Record what became of a call whose outcome is unknown (reviewer)."""
    return call_reply(
        exchange.actor, await exchange.db.run(executing.settle(exchange.actor, exchange.id, request))
    )
