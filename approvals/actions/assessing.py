"""Steps that submits and edits share. They change nothing, and no slow input holds up other requests."""

from typing import Any

import effects
from approvals import placeholders, schemas, showing
from approvals.actions.judging import SCHEMA_SECONDS, SMALL_SUBJECT, judged_again
from approvals.assessment import Content
from approvals.evidence.checking import check
from approvals.models import Call
from audit.log import Entry
from common import exactjson
from common.errors import Invalid
from common.steps import Action, compute


def policy_facts(fields: dict[str, Any]) -> dict[str, Any]:
    """For an event: the verdict in these columns, and which policy gave it. Version 0 is the default."""
    grounds = exactjson.loads(fields["grounds_json"]) if "grounds_json" in fields else {}
    policy = {"version": 0, "rules": []} | grounds
    return {"verdict": fields["verdict"], "why": fields["why"], "policy": policy}


def as_shown(kind: str, fields: dict[str, Any], data: dict[str, Any], content: dict[str, Any]) -> Entry:
    """An event that keeps a call with these columns as people saw it."""
    input_json = fields.get("masked_input_json") or fields["input_json"]
    if findings_json := fields.get("findings_json"):
        content = content | {"findings": exactjson.Raw(findings_json)}
    return Entry(
        kind,
        data | {"digest": fields["digest"], "risk": fields["risk"]} | policy_facts(fields),
        content | {"input": exactjson.Raw(input_json), "shown": exactjson.Raw(fields["analysis_json"])},
    )


def findings_of(evidence_json: str, tool: str, input_json: str, edit_json: str | None = None) -> Action[str]:
    """Refuses evidence that is malformed. Evidence that is merely false is a finding."""
    small = len(evidence_json) + len(input_json) + len(edit_json or "") <= SMALL_SUBJECT
    checked = yield from compute(check, evidence_json, tool, input_json, edit_json, small=small)
    if checked is None:
        raise Invalid("evidence", "It could not be checked in time")
    if faults := checked.faults:
        raise Invalid(faults[0]["field"], faults[0]["cause"], *faults[1:])
    return checked.findings_json


def assess_edit(call: Call, typed: dict[str, Any]) -> Action[dict[str, Any]]:
    """The columns that the call would have with this edit of its masked input, or a refusal."""
    restored = yield from _restored(call, exactjson.dumps(typed))
    input_json = restored.input_json
    yield from _check_schema(call, input_json)
    masks = yield from showing.masks({"input_json": input_json}, call.agent_id, call.salt, _marked(call))
    findings_json = None
    if call.evidence_json and call.findings_json:
        original = call.original_input_json or call.input_json
        findings_json = yield from findings_of(call.evidence_json, call.tool, original, input_json)
    judgement = yield from judged_again(call, input_json, masks.get("input_json"), findings_json)
    assessment = judgement.assessment
    if faults := judgement.misfits:
        raise Invalid(faults[0]["field"], faults[0]["cause"], *faults[1:])
    if judgement.verdict.then == "deny":
        raise Invalid("input", f"Policy denies the edited call: {judgement.refusal}")
    if restored.secrets:
        analyses = call.analysis_json, assessment.analysis_json
        small = sum(map(len, analyses)) <= SMALL_SUBJECT
        shown = yield from compute(placeholders.newly_shown, restored.secrets, *analyses, small=small)
        if shown != []:
            raise Invalid("input", placeholders.would_show(min(shown or restored.secrets)))
    content = Content(call.tool, exactjson.loads(input_json), call.cwd, call.preconditions, call.evidence)
    return (
        assessment.columns()
        | judgement.ruling(call)
        | {
            "digest": content.digest(call.salt),
            "input_json": input_json,
            "findings_json": findings_json,
            "masked_input_json": masks.get("input_json"),
        }
    )


def _marked(call: Call) -> placeholders.Marked:
    return placeholders.Marked(tuple(call.secret_fields or ()))


def _restored(call: Call, typed_json: str) -> Action[placeholders.Restored]:
    if call.masked_input_json == showing.WITHHELD_JSON:
        raise Invalid("input", "This call's input could not be shown, so it can't be edited")
    small = len(typed_json) + len(call.input_json) <= showing.SMALL_ENOUGH_TO_MASK
    texts = typed_json, call.input_json, call.salt
    restored = yield from compute(placeholders.restored, *texts, _marked(call), small=small)
    if restored is None:
        raise Invalid("input", "The edit could not be checked for secrets")
    if restored.fault:
        raise Invalid("input", restored.fault)
    return restored


def schema_for(call: Call) -> Any:
    """An agent can't replace the schema of a tool that we know. A pinned one is stored with the call."""
    return effects.schema_of(call.tool) or call.schema


def _check_schema(call: Call, input_json: str) -> Action[None]:
    schema = schema_for(call)
    if schema is None:
        return
    # However short an agent's schema is, its references can make a check take for ever.
    small = schema is not call.schema and len(input_json) + len(call.input_json) <= SMALL_SUBJECT
    texts = exactjson.dumps(schema), input_json, call.input_json
    faults = yield from compute(schemas.faults, *texts, small=small, seconds=SCHEMA_SECONDS)
    if faults is None:
        raise Invalid("input", "The tool's schema takes too long to check, so this call can't be edited")
    if faults:
        raise Invalid(faults[0]["field"], faults[0]["cause"], *faults[1:])
