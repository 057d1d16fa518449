"""What holds an agent back, whatever its calls are: the pause switches, and the limits of the policy."""

import math
from decimal import Decimal

from approvals.actions.runs import find_or_create, stop_locked
from approvals.models import Call
from approvals.requests import Submission
from audit.actors import Actor, system
from common.errors import NotNow
from common.steps import Action, Query, transactional
from policy import standing
from policy.rules import Limits
from policy.standing import Standing

PAUSED_RETRY_SECONDS = 2
_WORDS = {
    "calls_per_run": "{n} call{s} a run",
    "cost_per_run": "${n} a run",
    "denials_per_run": "{n} refused call{s} a run",
    "errors_in_a_row": "{n} failed call{s} in a row",
    "calls_per_minute": "{n} call{s} a minute",
}

# Each count stops at its limit, so that a long run costs no more than a short one.
_COUNTS = """SELECT EXISTS (SELECT FROM approvals_call WHERE run_id = %(run)s AND key = %(key)s),
  (SELECT count(*) FROM (SELECT FROM approvals_call
    WHERE run_id = %(run)s AND decisions IS DISTINCT FROM '{}' LIMIT %(calls)s) calls),
  (SELECT count(*) FROM (SELECT FROM approvals_call
    WHERE run_id = %(run)s AND status IN ('denied', 'redirected') LIMIT %(denials)s) denials),
  (SELECT CASE WHEN count(*) < %(errors)s OR EXISTS (SELECT FROM approvals_call
      WHERE run_id = %(run)s AND status = 'succeeded' AND ended_at > min(failures.ended_at))
    THEN 0 ELSE count(*) END
  FROM (SELECT ended_at FROM approvals_call WHERE run_id = %(run)s AND status = 'failed'
    ORDER BY ended_at DESC LIMIT %(errors)s) failures)"""
# The allowance refills evenly, and up to a minute's worth can be used at once.
_SPEND = """INSERT INTO policy_pace AS pace VALUES (%(agent)s, clock_timestamp() + %(each)s * interval '1 s')
ON CONFLICT (agent_id) DO UPDATE
SET rested_at = greatest(pace.rested_at, clock_timestamp()) + %(each)s * interval '1 s'
RETURNING extract(epoch FROM rested_at - clock_timestamp()) - 60"""


def require_unpaused(held: Standing) -> None:
    if held.paused:
        detail = f"A person has paused this {held.paused}. Nothing new starts until it is resumed."
        raise NotNow(423, "paused", detail, PAUSED_RETRY_SECONDS)


@transactional
def within_limits(
    actor: Actor, held: Standing, submission: Submission, insert: Action[Call | None]
) -> Action[Call | None]:
    """Stores a new call, unless its run has reached a limit: then the run is stopped instead."""
    yield from standing.confirm(held)
    run, limits = (yield from find_or_create(actor, submission.run)), held.limits
    most = {
        "calls": limits.calls_per_run,
        "denials": limits.denials_per_run,
        "errors": limits.errors_in_a_row,
    }
    params = {"run": run.id, "key": submission.call_id} | {name: n or 0 for name, n in most.items()}
    [(is_repeat, calls, denials, errors)] = yield Query(_COUNTS, params)
    if is_repeat or run.stopped_at:
        return None
    trouble = _reached(limits, denials_per_run=denials, errors_in_a_row=errors)
    cost = max(run.cost_usd, submission.run_cost_usd or 0)
    if reached := trouble or _reached(limits, calls_per_run=calls, cost_per_run=cost):
        # A spent budget says nothing against the calls that were within it. A run in trouble loses them.
        reason = f"It reached the policy's limit of {_in_words(limits, reached)}."
        yield from stop_locked(system(actor.workspace_id, "policy"), run, reason, cancelling=bool(trouble))
        return None
    call = yield from insert
    if call and (rate := limits.calls_per_minute):
        [(too_early,)] = yield Query(_SPEND, {"agent": actor.id, "each": 60 / rate})
        if too_early > 0:
            detail = f"This agent is at its limit of {_in_words(limits, 'calls_per_minute')}."
            raise NotNow(429, "rate_limited", detail, math.ceil(too_early))
    return call


def _reached(limits: Limits, **counts: Decimal | int) -> str:
    """The name of the first limit that its count has reached."""
    for name, count in counts.items():
        if (limit := getattr(limits, name)) is not None and count >= limit:
            return name
    return ""


def _in_words(limits: Limits, name: str) -> str:
    limit = getattr(limits, name)
    return _WORDS[name].format(
        n=f"{limit:,}" if limit % 1 == 0 or limit * 100 % 1 else f"{limit:,.2f}", s="s" * (limit != 1)
    )


def limits_in_words(limits: Limits) -> list[str]:
    return [_in_words(limits, name) for name in _WORDS if getattr(limits, name) is not None]
