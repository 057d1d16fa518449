"""A new call: analysed, judged and stored together with its run, events and outbox row in one statement."""

import secrets
from datetime import timedelta
from functools import cache
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone

from accounts.access import require_agent
from approvals import showing, topics
from approvals.actions import executing
from approvals.actions.assessing import as_shown, assessed
from approvals.assessment import Assessment, Content, Subject
from approvals.history import search
from approvals.models import Call, Cause, Status
from approvals.questions import QUESTION_TOOL, questions_in
from approvals.requests import Claim, Submission
from approvals.transitions import TO_OUTBOX, CallConflict, current
from audit.actors import Actor
from audit.log import appending
from common import exactjson
from common.errors import Conflict, Refusal
from common.ids import new_id
from common.steps import Action, Announce, Query, atomic

# Counting an agent's pending calls on every submit would cost more than the submit. While it is this far
# from its cap, each process counts only once in a while; nearer, every submit counts under a lock.
FAR_FROM_CAP = 10_000
SUBMITS_PER_COUNT = 200
_uncounted: dict[tuple[int | None, int], int] = {}

_COUNT_PENDING = """SELECT count(*) FROM approvals_call
WHERE workspace_id = %(workspace)s AND status = 'pending' AND agent_id = %(agent)s"""
_EARLIER = """SELECT run.stopped_at IS NOT NULL, run.stop_note, call.id
FROM approvals_run run LEFT JOIN approvals_call call ON call.run_id = run.id AND call.key = %(key)s
WHERE run.agent_id = %(agent)s AND run.key = %(run)s"""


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
    assessment: Assessment


def submit(actor: Actor, submission: Submission) -> Action[tuple[Call, bool, bool]]:
    """Returns the call, whether it is new, and whether this request claimed it."""
    require_agent(actor)
    if submission.tool == QUESTION_TOOL:
        questions_in(submission.input)
    draft = yield from _drafted(actor, submission)
    assessment = draft.assessment

    # Nearly every call is new and its run is live, so write first and ask questions only if that fails.
    call = None
    if assessment.verdict != "ask":
        call = yield from _insert(actor, draft)
    elif submission.queue:
        call = yield from _within_cap(actor, _insert(actor, draft))
    while call is None:
        rows = yield Query(_EARLIER, {"agent": actor.id, "run": submission.run, "key": submission.call_id})
        stopped, stop_note, earlier_id = rows[0] if rows else (False, "", None)
        if earlier_id:
            call, claimed = yield from _repeat(actor, submission, (yield from current(actor, earlier_id)))
            return call, False, claimed
        if stopped:
            call = yield from _insert(actor, draft, stop_note)
        elif submission.queue:
            detail = f"This agent is at its limit of {actor.max_pending:,} pending calls."
            raise Refusal(429, "too_many_pending", detail)
        else:
            raise NeedsApproval(assessment.inspect)
    yield Announce([topics.run(call.run_id), *([topics.inbox(call.workspace_id)] if call.asked else [])])
    return call, True, call.status == Status.RUNNING


def _drafted(actor: Actor, submission: Submission) -> Action[_Draft]:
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
    salt = secrets.token_hex(16)
    masks = yield from showing.masks(texts, actor.id, salt)
    subject = Subject(submission.tool, **{name: texts[name] for name in Subject._fields if name in texts})
    return _Draft(submission, salt, texts, masks, (yield from assessed(subject, masks.get("input_json"))))


def _first_digest(submission: Submission, salt: str) -> str:
    return Content(submission.tool, submission.input, submission.cwd).digest(salt)


def _repeat(actor: Actor, submission: Submission, call: Call) -> Action[tuple[Call, bool]]:
    if call.erased_at and submission.tool == call.tool:
        return call, False  # there is no input left to compare, and it has ended for good
    if _first_digest(submission, call.salt) != call.first_digest:
        detail = "This run and call_id were already used with another tool, input or cwd."
        raise CallConflict(call, "call_mismatch", detail)
    if not submission.claim or call.asked:
        return call, False
    claim = Claim(digest=call.digest, preconditions=submission.preconditions, attempt=submission.attempt)
    try:
        return (yield from executing.claim(actor, call.id, claim)), True
    except CallConflict as conflict:
        return conflict.call, False


def _within_cap(actor: Actor, insert: Action[Call | None]) -> Action[Call | None]:
    agent = (actor.id, actor.max_pending)
    params = {"workspace": actor.workspace_id, "agent": actor.id}

    def counted() -> Action[Call | None]:
        yield Query("SELECT 1 FROM accounts_agent WHERE id = %(agent)s FOR NO KEY UPDATE", params)
        room = actor.max_pending - (yield Query(_COUNT_PENDING, params))[0][0]
        if room > FAR_FROM_CAP:
            _uncounted[agent] = SUBMITS_PER_COUNT
        return (yield from insert) if room > 0 else None

    if _uncounted.get(agent, 0) <= 0:
        return (yield from atomic(counted()))
    _uncounted[agent] -= 1
    return (yield from insert)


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
VALUES (%(new_run)s, %(workspace_id)s, %(agent_id)s, %(agent_name)s, %(run_key)s, %(created_at)s,
  %(goal)s, %(masked_goal)s{"".join(f", %({name})s" for name in provenance)})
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
    """None if the call exists already or its run has been stopped. With a `stop_note` it is stored denied."""
    now = timezone.now()
    submission, salt, texts, masks, assessment = draft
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
        **assessment.columns(),
        **texts,
        **{showing.TWIN + name: masks[name] for name in showing.MASKED[Call] if name in masks},
    }
    goal = {"goal": fields.pop("goal", ""), "masked_goal": fields.pop("masked_goal", None)}
    versions = submission.versions()
    provenance: dict[str, str | None] = {**versions}
    if ids := fields.pop("correlation_ids_json", None):
        provenance["correlation_ids_json"] = ids
        provenance["masked_correlation_ids_json"] = masks.get("correlation_ids_json")
    entries = []
    if stop_note is not None:
        fields |= {"status": "denied", "cause": Cause.RUN_STOPPED.value, "note": stop_note, "ended_at": now}
        fields["masked_note"] = (yield from showing.masks({"note": stop_note}, actor.id, salt)).get("note")
    elif assessment.verdict == "deny":
        fields |= {"status": "denied", "cause": Cause.POLICY.value, "note": assessment.why, "ended_at": now}
    elif assessment.verdict == "allow" and submission.claim:
        entry, claim_fields = executing.claiming(fields["digest"], submission.attempt)
        fields |= {"status": "running", **claim_fields}
        entries.append(entry)
    else:
        fields["deadline"] = now + timedelta(seconds=submission.expires_in or settings.EXPIRY_SECONDS)
        if submission.expires_in:
            fields["deadline_is_agents"] = True
        fields |= (
            {"status": "approved"} if assessment.verdict == "allow" else {"status": "pending", "asked": True}
        )

    # The salt stays out of the log: with it, a digest or a placeholder would be a way to guess a secret.
    told = {"run": submission.run, "call_id": submission.call_id} | showing.logged(texts, masks)
    data = {"tool": submission.tool, "status": fields["status"], "cause": fields.get("cause", "")}
    told.pop("observed", None)  # up to a megabyte of a file, and what was shown of it is in the diff
    submitted = as_shown("call.submitted", fields, data | versions, told)
    events, params = appending(actor, [submitted, *entries])
    outbox = TO_OUTBOX if fields["status"] == "pending" else ""
    findable, terms = search.of_new_call(fields)
    params |= terms
    rows = yield Query(
        f"{_insertion(tuple(fields), tuple(provenance))}{events}{outbox}{findable} "
        "SELECT run_id, goal, masked_goal FROM changed",
        params | fields | goal | provenance | {"new_run": new_id()},
    )
    return Call(run_id=rows[0][0], goal=rows[0][1], masked_goal=rows[0][2], **fields) if rows else None
