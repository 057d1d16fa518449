"""A reviewer's word that a call which ran did harm. It takes back the trust that let the call pass."""

from contextlib import suppress
from uuid import UUID

from django.utils import timezone

from accounts.access import require_role
from accounts.models import Role
from approvals import selectors, showing, topics
from approvals.actions import remembering
from approvals.models import Call
from approvals.requests import Request, RequiredNote
from approvals.transitions import CallConflict
from audit.actors import Actor
from audit.log import Entry, append
from common.errors import Conflict
from common.steps import Action, Announce, Query, transactional
from policy.suspending import suspend

_REPORT = """INSERT INTO policy_incident (call_id, workspace_id, by, created_at)
VALUES (%(call)s, %(workspace)s, %(by)s, %(at)s) ON CONFLICT DO NOTHING RETURNING 1"""


class IncidentReport(Request):
    reason: RequiredNote


@transactional
def report(actor: Actor, call_id: UUID, request: IncidentReport) -> Action[Call]:
    require_role(actor, Role.REVIEWER)
    # Locked, so that the reason can't slip in behind an erasure.
    call = yield from selectors.get(Call, actor, call_id, lock=True)
    if not call.claimed_at:
        raise CallConflict(
            call, "not_run", f"This call is {call.status} and has not run, so it caused no incident."
        )
    params = {"call": call.id, "workspace": actor.workspace_id, "by": actor.name, "at": timezone.now()}
    if not (yield Query(_REPORT, params)):
        raise CallConflict(call, "already_reported", "An incident has been reported for this call already.")
    content = None if call.erased_at else (yield from showing.said_of(call, text=request.reason))
    yield from append(actor, Entry("call.incident_reported", {}, content), call.run_id, call.id)
    yield from suspend(actor, call.grounds.get("earned", ()), "incident", call.run_id, call.id)
    for grant_id in call.grounds.get("grants", ()):
        with suppress(Conflict):  # it has expired
            yield from remembering.revoke(actor, grant_id)
    yield Announce([topics.call(call.id), topics.run(call.run_id)])
    return call
