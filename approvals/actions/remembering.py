"""Grants: what can be remembered of a call, and making, listing, revoking and erasing them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from accounts.access import require_role
from accounts.models import Role
from approvals import selectors
from approvals.actions import judging
from approvals.evidence.findings import facts_in
from approvals.models import ERASED, Call, Status
from approvals.requests import Remember
from audit.actors import Actor
from audit.log import Entry, append
from common.errors import Conflict, Forbidden, Invalid, NotFound
from common.steps import Action, Query, compute, transactional
from policy import grants, verdicts
from policy.facts import Facts
from policy.grants import Offer

# Each is tried on every call of its agent.
MOST_LIVE = 200
SMALL_CALL = 64 * 1024

_LIVE = "revoked_at IS NULL AND expires_at > now()"
_LISTED = f"""SELECT * FROM (SELECT given.id, agent.name, run_key, words, author.email, call_id,
  given.created_at, expires_at, revoked_at, uses,
  CASE WHEN revoked_at IS NOT NULL THEN 'revoked' WHEN NOT ({_LIVE}) THEN 'expired'
    WHEN author.is_active AND 'reviewer' = ANY(roles) THEN 'live' ELSE 'suspended' END AS state
FROM policy_grant given JOIN accounts_agent agent ON agent.id = agent_id
JOIN accounts_user author ON author.id = author_id
LEFT JOIN accounts_membership member ON user_id = author_id AND member.workspace_id = given.workspace_id
WHERE given.workspace_id = %(workspace)s) listed"""
_BLANK = f"words = '{ERASED}', scope_json = '', outlives_call = false"


class Listed(NamedTuple):
    id: int
    agent: str
    run: str | None
    words: str
    author: str
    call: UUID
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None
    uses: int
    # `live`, `expired`, `revoked`, or `suspended` while its author is no reviewer.
    state: str


def why_not(call: Call) -> str:
    """Why no grant could take effect, as far as the call's row tells."""
    if call.status != Status.PENDING or call.is_notice:
        return "This call is not waiting for a decision"
    if call.is_question:
        return "A question always goes to a person"
    if call.demands or call.grounds.get("insisted"):
        return "Policy wants a person for every such call"
    return "An edited call can't be remembered" if call.edited else ""


def offers_for(actor: Actor, call_id: UUID) -> Action[list[Offer]]:
    require_role(actor, Role.REVIEWER)
    return (yield from _offers((yield from selectors.get(Call, actor, call_id))))


def _offers(call: Call) -> Action[list[Offer]]:
    if why_not(call):
        return []
    held, analysis_json = (yield from judging.standing_of(call)), call.analysis_json
    if call.epoch != held.epoch:
        judgement = yield from judging.judged_again(call, call.input_json, call.masked_input_json)
        if judgement.verdict.insisted or judgement.verdict.then == "deny":
            return []
        analysis_json = judgement.assessment.analysis_json
    policy, origin = held.in_force.policy, judging.Origin(call.run_key, call.key, call.goal)
    run = (yield from judging.run_facts(held, origin)) if held.in_force.looks_at_runs else {}
    listing = held.catalogue.of(call.tool).listing
    facts = Facts(call.tool, call.input_json, call.cwd, analysis_json, held.agent, run, listing)
    facts = facts._replace(evidence=facts_in(call.findings_json))
    size = (len(call.input_json) + len(analysis_json)) * (1 + verdicts.effort(policy, call.tool))
    return (yield from compute(grants.offers, policy, facts, call.summary, small=size <= SMALL_CALL)) or []


def chosen(call: Call, wish: Remember) -> Action[Offer]:
    offers = {each.id: each for each in (yield from _offers(call))}
    if not offers:
        raise Invalid("remember", why_not(call) or "A remembered approval would have no effect on this call")
    if wish.scope not in offers:
        raise Invalid("remember.scope", f"It is not offered for this call. Choose from: {', '.join(offers)}")
    if wish.checksum not in (None, offers[wish.scope].checksum):
        raise Invalid("remember.scope", "What it would cover has changed. Read it again")
    return offers[wish.scope]


@transactional
def with_grant(actor: Actor, approving: Action[Call], wish: Remember, offer: Offer) -> Action[Call]:
    """The approval and its grant, or neither."""
    call = yield from approving
    now = timezone.now()
    row: dict[str, Any] = {
        "workspace_id": call.workspace_id,
        "agent_id": call.agent_id,
        "run_key": call.run_key if wish.reach == "run" else None,
        "scope_json": offer.scope_json,
        "words": offer.words,
        "author_id": actor.id,
        "call_id": call.id,
        "created_at": now,
        "expires_at": now + timedelta(seconds=wish.seconds),
    }
    # Not the agent's row: a submit locks that before it locks a call.
    yield Query(
        "SELECT 1 FROM pg_advisory_xact_lock(hashtextextended(%(name)s, 0))",
        {"name": f"grants {call.agent_id}"},
    )
    created = yield Query(
        f"""INSERT INTO policy_grant ({", ".join(row)}) SELECT {", ".join(f"%({name})s" for name in row)}
        WHERE (SELECT count(*) FROM policy_grant WHERE agent_id = %(agent_id)s AND {_LIVE}) < {MOST_LIVE}
        RETURNING id""",
        row,
    )
    if not created:
        raise Invalid(
            "remember",
            f"This agent has {MOST_LIVE} remembered approvals, which is the limit. Revoke one first",
        )
    data = {"grant": created[0][0], "scope": offer.id, "for": wish.reach, "seconds": wish.seconds}
    yield from append(actor, Entry("grant.created", data, {"text": offer.words}), call.run_id, call.id)
    return call


def _listed(actor: Actor, clauses: str, **params: Any) -> Action[list[Listed]]:
    if actor.kind == "agent":
        raise Forbidden("An agent's token can't see remembered approvals.")
    rows = yield Query(f"{_LISTED} {clauses}", params | {"workspace": actor.workspace_id})
    return [Listed(*row) for row in rows]


def newest(
    actor: Actor, *, ended: bool, limit: int, before: int | None
) -> Action[tuple[list[Listed], int | None]]:
    """A page of those that have ended, or of those that have not, and the cursor of the next."""
    clauses = f"WHERE {'NOT ' * ended}({_LIVE}) AND id < %(before)s ORDER BY id DESC LIMIT %(limit)s"
    found = yield from _listed(actor, clauses, before=before or 2**63 - 1, limit=limit + 1)
    return found[:limit], found[limit - 1].id if len(found) > limit else None


def one(actor: Actor, grant_id: int) -> Action[Listed]:
    if grant_id < 2**63 and (found := (yield from _listed(actor, "WHERE id = %(id)s", id=grant_id))):
        return found[0]
    raise NotFound("There is no such remembered approval.")


@transactional
def revoke(actor: Actor, grant_id: int) -> Action[Listed]:
    """It only takes something away, so an admin may too. A repeat changes nothing."""
    if Role.ADMIN not in actor.roles:
        require_role(actor, Role.REVIEWER)
    if (yield from one(actor, grant_id)).state == "expired":
        raise Conflict("expired", "This remembered approval has already expired.")
    yield from _revoke(actor, "given.id = %(id)s", {"id": grant_id}, {})
    return (yield from one(actor, grant_id))


def revoke_all(actor: Actor, cause: str) -> Action[int]:
    return _revoke(actor, "given.workspace_id = %(id)s", {"id": actor.workspace_id}, {"cause": cause})


def revoke_those_of(actor: Actor, author_id: int) -> Action[int]:
    params = {"id": actor.workspace_id, "author": author_id}
    which = "given.workspace_id = %(id)s AND given.author_id = %(author)s"
    return _revoke(actor, which, params, {"cause": "deactivated"})


def _revoke(actor: Actor, which: str, params: dict[str, Any], data: dict[str, str]) -> Action[int]:
    revoked = yield Query(
        f"""UPDATE policy_grant given SET revoked_at = now() FROM approvals_call call
        WHERE call.id = given.call_id AND {which} AND {_LIVE} RETURNING given.id, call.run_id, call.id""",
        params,
    )
    for grant_id, run_id, call_id in revoked:
        yield from append(actor, Entry("grant.revoked", data | {"grant": grant_id}), run_id, call_id)
    return len(revoked)


def erase(actor: Actor, column: str, row_id: UUID) -> Action[None]:
    """Inside the transaction of an erasure on request. `column` of the call is `id` or `run_id`."""
    which, params = f"call.{column} = %(id)s", {"id": row_id}
    yield from _revoke(actor, which, params, {"cause": "erased"})
    blank = f"UPDATE policy_grant SET {_BLANK} FROM approvals_call call WHERE call.id = call_id AND {which}"
    yield Query(f"{blank} RETURNING 1", params)


def outlive(call_ids: Sequence[UUID]) -> Action[None]:
    """Retention has erased these calls. A reviewer chose how long their grants last, so those run on."""
    mark = "UPDATE policy_grant SET outlives_call = true WHERE call_id = ANY(%(ids)s::uuid[]) RETURNING 1"
    yield Query(mark, {"ids": list(call_ids)})


def erase_outlived() -> Action[None]:
    yield Query(f"UPDATE policy_grant SET {_BLANK} WHERE outlives_call AND NOT ({_LIVE}) RETURNING 1", {})
