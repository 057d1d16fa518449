"""A new call: analysed, judged and stored together with its run, events and outbox row in one statement."""

import math
import secrets
import time
from datetime import timedelta
from functools import cache
from typing import Any, NamedTuple

from django.utils import timezone

from accounts.access import require_agent
from approvals import showing, topics
from approvals.actions import braking, executing, judging
from approvals.actions.assessing import as_shown, findings_of
from approvals.assessment import Content, Subject
from approvals.evidence.shape import KNOWN_KEYS
from approvals.history import search
from approvals.messages import IN_TERMINAL
from approvals.models import Call, Cause, Status
from approvals.placeholders import Marked
from approvals.questions import require_answerable
from approvals.requests import Claim, Submission
from approvals.transitions import CallConflict, current, to_outbox
from audit.actors import Actor
from audit.log import appending
from common import exactjson
from common.errors import Conflict, NotNow
from common.ids import new_id
from common.steps import Action, Announce, Query, atomic, built
from policy import standing
from policy.catalogue.definitions import sighting
from policy.catalogue.noticing import notice
from policy.demands import decoded
from policy.rules import NO_LIMITS
from policy.standing import Standing
from policy.verdicts import Verdict

# Counting an agent's pending calls on every submit would cost more than the submit. While it is this far
# from its cap, each process counts only once in a while; nearer, every submit counts under a lock.
FAR_FROM_CAP = 10_000
SECONDS_PER_COUNT = 1
AT_CAP_RETRY_SECONDS = 10
MOST_TRIES = 20
_far_until: dict[tuple[int | None, int], float] = {}

_COUNT_PENDING = """SELECT count(*) FROM approvals_call
WHERE workspace_id = %(workspace)s AND status = 'pending' AND agent_id = %(agent)s"""
_EARLIER = """SELECT run.stopped_at IS NOT NULL, run.stop_note, call.id
FROM approvals_run run LEFT JOIN approvals_call call ON call.run_id = run.id AND call.key = %(key)s
WHERE run.agent_id = %(agent)s AND run.key = %(run)s"""
_RUNS_GOAL = """SELECT goal, coalesce(masked_goal, goal) FROM approvals_run
WHERE agent_id = %(agent)s AND key = %(run)s AND goal <> ''"""
_COUNT_USES = """, uses AS (
UPDATE policy_grant SET uses = uses + 1
WHERE id = ANY(%(grants)s::bigint[]) AND EXISTS (SELECT FROM changed))"""


class NeedsApproval(Conflict):
    def __init__(self, inspect: dict[str, list[str]]) -> None:
        super().__init__("needs_approval", "This call needs a person, and `queue` is false.")
        self.inspect = inspect


class _Draft(NamedTuple):
    """A submission with all that can be worked out before the database is asked."""

    submission: Submission
    salt: str
    # The agent's words by column, and the masked form of those that hold a secret.
    texts: dict[str, str]
    masks: dict[str, str]
    judgement: judging.Judgement
    findings_json: str | None


def submit(actor: Actor, submission: Submission) -> Action[tuple[Call, bool, bool]]:
    """Returns the call, whether it is new, and whether this request claimed it."""
    require_agent(actor)
    yield from require_answerable(submission.tool, submission.input)
    seen = sighting(submission.tool, submission.input_schema, submission.annotations)
    noticed = False  # once only, or two agents with different definitions would keep outdating each other
    for _ in range(MOST_TRIES):
        held = yield from standing.remembered(actor.workspace_id, actor.id or 0)
        try:
            if not noticed and (noticed := (yield from notice(actor, held.catalogue, seen))):
                yield from standing.confirm(held)
            return (yield from _submit(actor, (yield from _drafted(actor, held, submission))))
        except standing.Outdated:
            continue
    raise NotNow(503, "unavailable", "Policy kept changing while this call was judged. Try again.", 1)


def _submit(actor: Actor, draft: _Draft) -> Action[tuple[Call, bool, bool]]:
    submission, (assessment, verdict, held, _) = draft.submission, draft.judgement

    # Nearly every call is new and its run is live, so write first and ask questions only if that fails.
    call = None
    braked = not submission.is_notice  # a notice starts nothing
    if not (braked and held.paused) and (verdict.then != "ask" or submission.queue):
        storing = _insert(actor, draft)
        if braked and held.limits != NO_LIMITS:
            storing = braking.within_limits(actor, held, submission, storing)
        call = yield from (_within_cap(actor, storing) if verdict.then == "ask" else storing)
    while call is None:
        yield from standing.confirm(held)
        rows = yield Query(_EARLIER, {"agent": actor.id, "run": submission.run, "key": submission.call_id})
        stopped, stop_note, earlier_id = rows[0] if rows else (False, "", None)
        if earlier_id:
            call, claimed = yield from _repeat(actor, submission, (yield from current(actor, earlier_id)))
            return call, False, claimed
        if braked:
            braking.require_unpaused(held)
        if stopped:
            call = yield from _insert(actor, draft, stop_note)
        elif submission.queue:
            detail = f"This agent is at its limit of {actor.max_pending:,} pending calls."
            raise NotNow(429, "too_many_pending", detail, AT_CAP_RETRY_SECONDS)
        else:
            raise NeedsApproval(assessment.inspect)
    yield Announce([topics.run(call.run_id), *([topics.inbox(call.workspace_id)] if call.asked else [])])
    return call, True, call.status == Status.RUNNING


def _drafted(actor: Actor, held: Standing, submission: Submission) -> Action[_Draft]:
    objects = {
        "input_json": submission.input,
        "schema_json": submission.input_schema,
        "preconditions_json": submission.preconditions or None,
        "evidence_json": submission.evidence,
        "observed_json": submission.observed,
        "annotations_json": submission.annotations,
        "correlation_ids_json": submission.correlation_ids or None,
    }
    prose = {"goal": submission.goal, "reason": submission.reason, "cwd": submission.cwd}
    texts = {name: exactjson.dumps(value) for name, value in objects.items() if value is not None}
    texts |= {name: text for name, text in prose.items() if text is not None}
    findings_json = None
    if submission.evidence and not KNOWN_KEYS.isdisjoint(submission.evidence):
        findings_json = yield from findings_of(texts["evidence_json"], submission.tool, texts["input_json"])
    salt = secrets.token_hex(16)
    marked = Marked(held.catalogue.of(submission.tool).secret_fields, (texts["input_json"],))
    masks = yield from showing.masks(texts, actor.id, salt, marked)
    if marked.fields and not submission.goal:
        # It takes the run's goal. That is masked further, as it may hide what an earlier call had marked.
        for goal, shown in (yield Query(_RUNS_GOAL, {"agent": actor.id, "run": submission.run})):
            if further := (yield from showing.masks({"goal": shown}, actor.id, salt, marked)):
                texts, masks = texts | {"goal": goal}, masks | further
    analysed: dict[str, Any] = {name: texts[name] for name in Subject._fields if name in texts}
    subject = Subject(submission.tool, **analysed)
    told = (submission.goal, submission.model, submission.acts_for)
    origin = judging.Origin(submission.run, submission.call_id, *(each or "" for each in told))
    judgement = yield from judging.judged(held, subject, origin, masks.get("input_json"), findings_json)
    if submission.is_notice:
        judgement = judgement._replace(verdict=Verdict("ask", IN_TERMINAL), misfits=())
    return _Draft(submission, salt, texts, masks, judgement, findings_json)


def _first_digest(submission: Submission, salt: str) -> str:
    return Content(submission.tool, submission.input, submission.cwd).digest(salt)


def _repeat(actor: Actor, submission: Submission, call: Call) -> Action[tuple[Call, bool]]:
    if call.erased_at and submission.tool == call.tool:
        return call, False  # there is no input left to compare, and it has ended for good
    if _first_digest(submission, call.salt) != call.first_digest:
        detail = "This run and call_id were already used with another tool, input or cwd."
        raise CallConflict(call, "call_mismatch", detail)
    if submission.decisions != call.decisions:  # or an edit could reach an adapter that can't carry it out
        detail = "This run and call_id were already used with other decisions."
        raise CallConflict(call, "call_mismatch", detail)
    if not submission.claim or call.asked:
        return call, False
    claim = Claim(
        digest=call.digest,
        preconditions=submission.preconditions,
        attempt=submission.attempt,
        claim_seconds=submission.claim_seconds,
    )
    try:
        return (yield from executing.claim(actor, call.id, claim)), True
    except CallConflict as conflict:
        return conflict.call, False


def _within_cap(actor: Actor, insert: Action[Call | None]) -> Action[Call | None]:
    agent = (actor.id, actor.max_pending)
    params = {"workspace": actor.workspace_id, "agent": actor.id}

    def room() -> Action[int]:
        left: int = actor.max_pending - (yield Query(_COUNT_PENDING, params))[0][0]
        if left > FAR_FROM_CAP:
            _far_until[agent] = time.monotonic() + SECONDS_PER_COUNT
        else:
            _far_until.pop(agent, None)
        return left

    def under_a_lock() -> Action[Call | None]:
        yield Query("SELECT 1 FROM accounts_agent WHERE id = %(agent)s FOR NO KEY UPDATE", params)
        return (yield from insert) if (yield from room()) > 0 else None

    if _far_until.get(agent, math.inf) < time.monotonic():
        _far_until[agent] = time.monotonic() + SECONDS_PER_COUNT  # the others go on while this one counts
        yield from room()
    return (yield from insert if agent in _far_until else atomic(under_a_lock()))


@cache
def _insertion(fields: tuple[str, ...], provenance: tuple[str, ...]) -> str:
    first_told = "".join(
        f", {name} = CASE coalesce(run.{name.removeprefix(showing.TWIN)}, '') "
        f"WHEN '' THEN excluded.{name} ELSE run.{name} END"
        for name in provenance
    )
    # Updating an existing run locks it, so a call can't slip in while the run is being stopped.
    return f"""WITH run AS (
INSERT INTO approvals_run AS run (id, workspace_id, agent_id, agent_name, key, created_at, goal, masked_goal
  {"".join(f", {name}" for name in provenance)})
SELECT %(new_run)s, %(workspace_id)s, %(agent_id)s, %(agent_name)s, %(run_key)s, %(created_at)s,
  %(goal)s, %(masked_goal)s{"".join(f", %({name})s" for name in provenance)}
WHERE %(epoch)s = {standing.epoch_of("%(workspace_id)s")}
ON CONFLICT (agent_id, key) DO UPDATE SET goal = CASE run.goal WHEN '' THEN excluded.goal ELSE run.goal END,
  masked_goal = CASE run.goal WHEN '' THEN excluded.masked_goal ELSE run.masked_goal END{first_told}
RETURNING id, goal, masked_goal, stopped_at), changed AS (
INSERT INTO approvals_call (run_id, goal, masked_goal, {", ".join(fields)})
SELECT id, coalesce(nullif(%(goal)s, ''), goal),
  CASE %(goal)s WHEN '' THEN masked_goal ELSE %(masked_goal)s END,
  {", ".join(f"%({field})s" for field in fields)}
FROM run WHERE stopped_at IS NULL OR %(status)s = 'denied'
ON CONFLICT (run_id, key) DO NOTHING RETURNING run_id, id AS call_id, goal, masked_goal)"""


def _insert(actor: Actor, draft: _Draft, stop_note: str | None = None) -> Action[Call | None]:
    """None if it exists, its run was stopped or policy changed. With a `stop_note` it is stored denied."""
    now = timezone.now()
    submission, salt, texts, masks, judgement, findings_json = draft
    verdict = judgement.verdict
    content = Content(
        submission.tool,
        submission.input,
        submission.cwd,
        submission.preconditions or None,
        submission.evidence,
    )
    fields: dict[str, Any] = {
        "id": new_id(),
        "workspace_id": actor.workspace_id,
        "agent_id": actor.id,
        "agent_name": actor.name,
        "run_key": submission.run,
        "key": submission.call_id,
        "tool": submission.tool,
        "created_at": now,
        "salt": salt,
        "first_digest": _first_digest(submission, salt),
        "digest": content.digest(salt),
        **judgement.assessment.columns(),
        **judgement.ruling(),
        **texts,
        **judgement.from_catalogue(submission.tool),
        **{showing.TWIN + name: masks[name] for name in showing.MASKED[Call] if name in masks},
    }
    if submission.decisions is not None:
        fields["decisions"] = submission.decisions
    if findings_json:
        fields["findings_json"] = findings_json
    goal = {"goal": fields.pop("goal", ""), "masked_goal": fields.pop("masked_goal", None)}
    versions = submission.versions()
    provenance: dict[str, str | None] = {**versions}
    if ids := fields.pop("correlation_ids_json", None):
        provenance["correlation_ids_json"] = ids
        provenance["masked_correlation_ids_json"] = masks.get("correlation_ids_json")
    entries, also = [], ""
    if stop_note is not None or verdict.then == "deny":
        cause, note = (
            (Cause.POLICY, judgement.refusal) if stop_note is None else (Cause.RUN_STOPPED, stop_note)
        )
        fields |= {"status": "denied", "cause": cause.value, "note": note, "ended_at": now}
        fields["masked_note"] = (yield from showing.masks({"note": note}, actor.id, salt)).get("note")
    elif verdict.then == "allow" and submission.claim:
        entry, claim_fields = executing.claiming(
            fields["digest"], submission.attempt, submission.claim_seconds
        )
        fields |= {"status": "running", **claim_fields}
        entries.append(entry)
    else:
        own_deadline = now + timedelta(seconds=submission.expires_in) if submission.expires_in else None
        fields["deadline"] = own_deadline or judging.usual_deadline(now)
        if own_deadline:
            fields["deadline_is_agents"] = True
        if verdict.demands:
            fields |= judging.waiting(decoded(fields["demands_json"]), own_deadline)
        fields |= {"status": "approved"} if verdict.then == "allow" else {"status": "pending", "asked": True}
    if fields["status"] == "pending":
        also = to_outbox(Status.PENDING)
    elif verdict.grants and stop_note is None:
        also = _COUNT_USES

    # The salt stays out of the log: with it, a digest or a placeholder would be a way to guess a secret.
    told = {"run": submission.run, "call_id": submission.call_id} | showing.logged(texts, masks)
    data = {"tool": submission.tool, "status": fields["status"], "cause": fields.get("cause", "")}
    if submission.decisions is not None:
        data["decisions"] = submission.decisions
    told.pop("observed", None)  # up to a megabyte of a file, and what was shown of it is in the diff
    submitted = as_shown("call.submitted", fields, data | versions, told)
    events, params = appending(actor, [submitted, *entries])
    findable, terms = search.of_new_call(fields)
    params |= terms | {"grants": list(verdict.grants)}
    rows = yield Query(
        f"{_insertion(tuple(fields), tuple(provenance))}{events}{also}{findable} "
        "SELECT run_id, goal, masked_goal FROM changed",
        params | fields | goal | provenance | {"new_run": new_id()},
        brief=True,
    )
    if not rows:
        return None
    return built(Call, fields | dict(zip(("run_id", "goal", "masked_goal"), rows[0], strict=True)))
