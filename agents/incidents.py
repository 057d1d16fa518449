"""The endpoint for incidents."""

from agents.replies import CallReply, call_reply
from agents.routing import Exchange, endpoint
from approvals.autonomy import incidents
from approvals.autonomy.incidents import IncidentReport


@endpoint("POST", "calls/{id}/incident")
async def report_incident(exchange: Exchange, request: IncidentReport) -> CallReply:
    """Report that a call did harm (reviewer). It suspends earned rules and revokes grants that allowed it."""
    return call_reply(
        exchange.actor, await exchange.db.run(incidents.report(exchange.actor, exchange.id, request))
    )
