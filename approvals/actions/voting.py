"""Counting approvals. They are on the call's row, so its version lets only one be added at a time."""

from typing import Any, NamedTuple

from django.utils import timezone

from approvals.actions.judging import ballots_of
from approvals.models import Call
from approvals.transitions import CallConflict
from audit.actors import Actor
from common.errors import Forbidden
from common.steps import Action
from policy import demands
from policy.demands import Demand

Vote = dict[str, Any]


class Count(NamedTuple):
    """Where a pending call stands, for one reviewer."""

    lacking: list[tuple[Demand, int]]
    # Why they can neither approve nor edit it.
    barred: str = ""
    # Why their approval would add nothing. They can still edit it.
    needless: str = ""


def _vote_of(actor: Actor) -> Vote:
    return {"id": actor.id, "by": actor.name, "channel": actor.channel, "at": timezone.now()}


def counted(actor: Actor, call: Call) -> Action[Count]:
    if not call.demands:
        return Count([])
    now = timezone.now().timestamp()
    ballots = yield from ballots_of(call.workspace_id, call.votes)
    own = yield from ballots_of(call.workspace_id, [_vote_of(actor)])
    before = demands.unmet(call.demands, ballots.values(), now)
    if not own:
        return Count(before, "Only a reviewer can approve.")
    if barred := demands.barred(call.demands, own[actor.id or 0], now):
        return Count(before, barred)
    if before and before == demands.unmet(call.demands, (ballots | own).values(), now):
        already = "Your approval is recorded. " if actor.id in ballots else ""
        return Count(before, "", f"{already}This call waits for {demands.in_words(before, now)}.")
    return Count(before)


def require_eligible(actor: Actor, call: Call) -> Action[None]:
    if barred := (yield from counted(actor, call)).barred:
        raise Forbidden(barred)


def cast(actor: Actor, call: Call, edit: dict[str, Any]) -> Action[tuple[list[Vote], list[Demand]]]:
    """The votes with the actor's, and the demands that are still unmet. An edit discards earlier votes."""
    if not edit and (needless := (yield from counted(actor, call)).needless):
        raise CallConflict(call, "waits_for_others", needless)
    votes = [*(vote for vote in call.votes if not edit and vote["id"] != actor.id), _vote_of(actor)]
    demanded = demands.decoded(edit["demands_json"] or "[]") if edit else call.demands
    return votes, (yield from lacking(call, demanded, votes))


def after_edit(actor: Actor, edited: Call) -> Action[str]:
    """For a preview: whom the call, as it would be, would still wait for. Empty if it would be approved."""
    if not edited.demands:
        return ""
    now, own = timezone.now().timestamp(), (yield from ballots_of(edited.workspace_id, [_vote_of(actor)]))
    if not (unmet := demands.unmet(edited.demands, own.values(), now)):
        return ""
    discarded = " Earlier approvals are discarded." * any(vote["id"] != actor.id for vote in edited.votes)
    return f"The edited call will not run yet: it will wait for {demands.in_words(unmet, now)}.{discarded}"


def lacking(call: Call, demanded: list[Demand], votes: list[Vote]) -> Action[list[Demand]]:
    if not demanded:
        return []
    ballots = yield from ballots_of(call.workspace_id, votes)
    return [demand for demand, _ in demands.unmet(demanded, ballots.values(), timezone.now().timestamp())]
