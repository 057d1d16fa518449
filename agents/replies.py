"""What the API answers. The TypedDicts are the source of the OpenAPI description."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, NotRequired, get_args
from uuid import UUID

import msgspec
from django.conf import settings
from pydantic import WithJsonSchema
from typing_extensions import TypedDict

from approvals.actions.submitting import NeedsApproval
from approvals.messages import for_model
from approvals.models import DECISIONS, Call, Cause, Run, RunStatus, Status
from approvals.showing import for_actor
from approvals.transitions import CallConflict
from audit.actors import Actor
from common.errors import FieldError, Refusal
from common.exactjson import Raw
from effects import Risk

# Stored JSON goes out as it is, without being parsed and written again.
Object = Annotated[Any, WithJsonSchema({"type": "object"})]
ObjectOrNull = Annotated[Any, WithJsonSchema({"type": ["object", "null"]})]
Array = Annotated[Any, WithJsonSchema({"type": "array"})]
Dollars = Annotated[Decimal, WithJsonSchema({"type": "number"})]
_fields_of = msgspec.json.Decoder(dict[str, Raw]).decode


def _one_of(*values: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "enum": list(values)})


class CallReply(TypedDict):
    id: UUID
    url: str
    run: str
    run_id: UUID
    call_id: str
    agent: str
    status: Annotated[str, _one_of(*Status.values)]
    cause: Annotated[str, _one_of("", *Cause.values)]
    digest: str
    tool: str
    input: Object
    cwd: str | None
    goal: str
    reason: str
    preconditions: ObjectOrNull
    risk: Annotated[str, _one_of(*get_args(Risk))]
    verdict: Annotated[str, _one_of("allow", "ask", "deny")]
    why: str
    policy: Object
    demands: Array
    approvals: Array
    summary: str
    parameters: Object
    effects: Array
    warnings: Array
    diff: Annotated[Any, WithJsonSchema({"type": ["string", "null"]})]
    reported: Array
    evidence: NotRequired[Object]
    findings: ObjectOrNull
    edited: bool
    decisions: tuple[Annotated[str, _one_of(*DECISIONS, "answer")], ...]
    decision: ObjectOrNull
    message: str | None
    run_stopped: bool
    claimed: bool
    heartbeat_seconds: float
    deadline: datetime | None
    created_at: datetime
    erased_at: datetime | None
    output: Any


class RunReply(TypedDict):
    id: UUID
    run: str
    agent: str
    status: Annotated[str, _one_of(*RunStatus.values)]
    goal: str
    requested_by: str | None
    profile: str
    state: Object
    stopped: bool
    stop_reason: str | None
    model: str | None
    api: str | None
    prompt_version: str | None
    toolset_version: str | None
    acts_for: str | None
    correlation_ids: dict[str, str]
    input_tokens: int
    output_tokens: int
    cost_usd: Dollars
    result: str | None
    heartbeat_seconds: float
    lease_seconds: float
    created_at: datetime
    erased_at: datetime | None
    call: NotRequired[CallReply | None]


class CallPage(TypedDict):
    items: list[CallReply]
    next: UUID | None


class RunPage(TypedDict):
    items: list[RunReply]
    next: UUID | None


class Identity(TypedDict):
    kind: str
    name: str
    workspace: int
    roles: list[str]


class Revealed(TypedDict):
    placeholder: str
    value: Any


class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    code: str
    errors: NotRequired[list[FieldError]]
    call: NotRequired[CallReply]
    inspect: NotRequired[dict[str, list[str]]]


def _raw(text: str | None) -> Raw | None:
    return None if text is None else Raw(text)


def call_reply(actor: Actor, call: Call, *, claimed: bool = False) -> CallReply:
    call = for_actor(actor, call)
    shown = _fields_of(call.analysis_json)
    return {
        "id": call.id,
        "url": call.url,
        "run": call.run_key,
        "run_id": call.run_id,
        "call_id": call.key,
        "agent": call.agent_name,
        "status": call.status,
        "cause": call.cause,
        "digest": call.digest,
        "tool": call.tool,
        "input": Raw(call.input_json),
        "cwd": call.cwd,
        "goal": call.goal,
        "reason": call.reason,
        "preconditions": _raw(call.preconditions_json),
        "risk": call.risk,
        "verdict": call.verdict,
        "why": call.why,
        "policy": Raw(call.grounds_json or '{"version":0}'),
        "demands": Raw(call.demands_json or "[]"),
        "approvals": Raw(call.votes_json or "[]"),
        "summary": call.summary,
        "parameters": shown["parameters"],
        "effects": shown["effects"],
        "warnings": call.analysis["warnings"] if call.may_have_run else shown["warnings"],
        "findings": _raw(call.findings_json),
        "diff": shown["diff"],
        "reported": shown["reported"],
        "edited": call.edited,
        "decisions": call.offered,
        "decision": _raw(call.decision_json),
        "message": for_model(call, claimed=claimed),
        "run_stopped": call.cause == Cause.RUN_STOPPED
        or (call.cause == Cause.PERSON and "stop" in call.decision),
        "claimed": claimed,
        "heartbeat_seconds": settings.CLAIM_SECONDS / 3,
        "deadline": call.deadline,
        "created_at": call.created_at,
        "erased_at": call.erased_at,
        "output": _raw(call.output_json),
    }


def call_with_evidence(actor: Actor, call: Call) -> CallReply:
    """Evidence can be megabytes, so it stays out of lists, waits and the replies to changes."""
    reply = call_reply(actor, call)
    if evidence := for_actor(actor, call).evidence_json:
        reply["evidence"] = Raw(evidence)
    return reply


def run_reply(actor: Actor, run: Run) -> RunReply:
    run = for_actor(actor, run)
    return {
        "id": run.id,
        "run": run.key,
        "agent": run.agent_name,
        "status": run.status,
        "goal": run.goal,
        "requested_by": run.requested_by or None,
        "profile": run.profile,
        "state": Raw(run.state_json if actor.kind == "agent" else "{}"),
        "stopped": run.stopped_at is not None,
        "stop_reason": run.stop_reason or None,
        "model": run.model or None,
        "api": run.api or None,
        "prompt_version": run.prompt_version or None,
        "toolset_version": run.toolset_version or None,
        "acts_for": run.requested_by or run.acts_for or None,
        "correlation_ids": run.correlation_ids,
        "input_tokens": run.input_tokens,
        "output_tokens": run.output_tokens,
        "cost_usd": run.cost_usd,
        "result": run.result or None,
        "heartbeat_seconds": settings.LEASE_SECONDS / 3,
        "lease_seconds": settings.LEASE_SECONDS,
        "created_at": run.created_at,
        "erased_at": run.erased_at,
    }


def problem(actor: Actor | None, refusal: Refusal) -> Problem:
    document: Problem = {
        "type": "about:blank",
        "title": refusal.title,
        "status": refusal.status,
        "detail": refusal.detail,
        "code": refusal.code,
    }
    if refusal.errors:
        document["errors"] = list(refusal.errors)
    if actor and isinstance(refusal, CallConflict):
        document["call"] = call_reply(actor, refusal.call)
    if isinstance(refusal, NeedsApproval):
        document["inspect"] = refusal.inspect
    return document
