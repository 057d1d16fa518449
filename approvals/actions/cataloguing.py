"""What an admin says of a tool, and what that, or its change, does to the calls that are waiting."""

import re
from typing import Any, NamedTuple

from django.utils import timezone

from accounts.access import require_admin
from approvals import pinned, showing, topics
from approvals.actions import judging, rejudging
from approvals.actions.assessing import as_shown
from approvals.models import PROGRESS, Call, Status
from approvals.placeholders import Marked
from approvals.transitions import on_call, save, to_outbox
from audit.actors import Actor, system
from audit.log import Entry, append
from common import exactjson
from common.errors import Conflict, FieldError, Invalid
from common.steps import Action, Announce, Query, atomic, compute, transactional
from effects.masking import mask_text
from effects.tools import sentences
from effects.tools.confirmed import RISKS
from effects.tools.fields import properties
from policy.catalogue import noticing, reading
from policy.models import Tool

BATCH = 100
MOST_SECRET_FIELDS = 50
LONGEST_FIELD = 200
_UNCHANGED = {"changed_at": None, "changed_by": "", "changed_json": None}
_TO_APPLY = {"reassessed_to": noticing.FROM_THE_START}
_AS_IT_STANDS = ("digest", "input_json", "verdict", "why")
_NOT_WORDS = ("action", "by", "channel", "at")


class Confirmation(NamedTuple):
    # Of the definition that the admin saw.
    fingerprint: str
    risk: str
    sentence: str = ""
    pin: bool = False
    # As typed: names between commas or on lines of their own.
    secret_fields: str = ""

    def tidy_sentence(self) -> str:
        return " ".join(self.sentence.split())

    def secret_names(self) -> list[str]:
        names = (each.strip().strip("{}") for each in re.split(r"[,;\n]", self.secret_fields))
        return list(dict.fromkeys(filter(None, names)))


def checked(tool: Tool, said: Confirmation) -> Action[str | None]:
    """The schema to pin, if any, or a refusal that names each fault."""
    schema = exactjson.loads(tool.definition_json).get("schema")
    pinned_json = exactjson.dumps(schema) if said.pin else None
    sentence, secret_names = said.tidy_sentence(), said.secret_names()
    causes = {
        "risk": "" if said.risk in RISKS else "Choose the worst that this tool can do",
        "sentence": sentences.fault(sentence) or _not_in(schema, sentences.slots(sentence)),
        "secret_fields": _secret_fault(schema, secret_names, tool.secret_fields),
    }
    if mask_text(sentence) != sentence and mask_text(words := re.sub(r"\{.*?\}", "", sentence)) != words:
        causes["sentence"] = "It seems to hold a secret, and everyone would see it"
    if said.pin and not schema:
        causes["pin"] = "There is no schema to pin"
    elif pinned_json:
        why = yield from compute(pinned.unusable, pinned_json, small=False, seconds=judging.SCHEMA_SECONDS)
        if why != "":
            causes["pin"] = f"This schema can't be enforced: {why or 'it could not be compiled in time'}"
    if errors := [FieldError(field=name, cause=cause) for name, cause in causes.items() if cause]:
        raise Invalid(errors[0]["field"], errors[0]["cause"], *errors[1:])
    return pinned_json


def _not_in(schema: Any, paths: list[str]) -> str:
    """Only where the schema plainly lists the fields."""
    for path in paths:
        holder = schema
        for name in path.split("."):
            if not isinstance(holder, dict) or not _lists_all(holder):
                break
            if name not in properties(holder):
                names = mask_text(", ".join(properties(holder))[:300])
                return f"The tool has no field {path}. There, it has {names}"
            holder = properties(holder)[name]
    return ""


def _lists_all(schema: dict[str, Any]) -> bool:
    others = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "if", "$ref")
    return bool(properties(schema)) and all(schema.get(each, False) is False for each in others)


def _secret_fault(schema: Any, names: list[str], marked_before: list[str]) -> str:
    if len(names) > MOST_SECRET_FIELDS:
        return f"At most {MOST_SECRET_FIELDS} fields can be marked"
    # A misspelt name would leave its secret in view.
    spelled = exactjson.dumps(schema).lower() if schema and _lists_all(schema) else ""
    is_free_form = any(
        isinstance(each, dict) and each.get("type") == "object" and not _lists_all(each)
        for each in properties(schema or {}).values()
    )
    for name in names:
        if len(name) > LONGEST_FIELD or not name.isprintable() or "" in name.split("."):
            return "Give names such as pin or card.number, with commas between them"
        steps = name.lower().split(".")[: 1 if is_free_form else None]
        if spelled and name not in marked_before and any(exactjson.dumps(s) not in spelled for s in steps):
            return f"The tool's schema has no field {name}"
    return ""


def stale() -> Conflict:
    detail = "This tool's definition has changed since you opened the page. Look at it again."
    return Conflict("stale_definition", detail)


def confirm(actor: Actor, tool_id: int, said: Confirmation) -> Action[None]:
    require_admin(actor)

    def as_seen(tool: Tool | None) -> Tool:
        if tool is None or reading.fingerprint(tool) != said.fingerprint:
            raise stale()
        return tool

    def write(name: str, pinned_json: str | None) -> Action[None]:
        tool = as_seen((yield from noticing.locked(actor.workspace_id, name)))
        words = {"risk": said.risk, "sentence": said.tidy_sentence(), "secret_fields": said.secret_names()}
        data = words | {"tool": name, "pinned": said.pin, "fingerprint": said.fingerprint}
        fields = words | _UNCHANGED | _TO_APPLY | {"pinned_json": pinned_json}
        made = {"confirmed_at": timezone.now(), "confirmed_by": actor.name}
        made["confirmed_json"] = tool.definition_json
        yield from noticing.update(actor, tool, Entry("tool.confirmed", data), fields | made)

    tool = as_seen((yield from reading.get(actor, tool_id)))
    yield from atomic(write(tool.name, (yield from checked(tool, said))))


def _locked(actor: Actor, tool_id: int) -> Action[Tool]:
    require_admin(actor)
    yield from noticing.locked(actor.workspace_id, "")
    return (yield from reading.get(actor, tool_id))


@transactional
def withdraw(actor: Actor, tool_id: int) -> Action[None]:
    """Its secret fields stay masked."""
    tool = yield from _locked(actor, tool_id)
    if tool.confirmed_at:
        fields = {"confirmed_at": None, "confirmed_by": "", "confirmed_json": None, "pinned_json": None}
        entry = Entry("tool.withdrawn", {"tool": tool.name})
        yield from noticing.update(actor, tool, entry, fields | _UNCHANGED | _TO_APPLY)


@transactional
def remove(actor: Actor, tool_id: int) -> Action[None]:
    """It comes back, unconfirmed, when an agent next uses it."""
    tool = yield from _locked(actor, tool_id)
    if tool.confirmed_at or tool.secret_fields:
        raise Conflict("in_use", "Only a tool that is unconfirmed and has no secret fields can be removed.")
    yield Query("DELETE FROM policy_tool WHERE id = %(id)s RETURNING 1", {"id": tool.pk})
    yield from append(actor, Entry("tool.removed", {"tool": tool.name}))


def reassess_waiting() -> Action[bool]:
    """One batch of the unclaimed calls of a tool whose entry has changed. True if there may be more."""
    tools = yield Query(
        """SELECT id, workspace_id, name, reassessed_to, xmin::text FROM policy_tool
        WHERE reassessed_to IS NOT NULL LIMIT 1""",
        {},
    )
    for tool_id, workspace_id, name, after, row_version in tools:
        batch = yield Query(
            """SELECT id FROM approvals_call WHERE workspace_id = %(workspace)s AND tool = %(tool)s
            AND status IN ('pending', 'approved') AND id > %(after)s ORDER BY id LIMIT %(batch)s""",
            {"workspace": workspace_id, "tool": name, "after": after, "batch": BATCH},
        )
        for (call_id,) in batch:
            yield from on_call(system(workspace_id, "policy"), call_id, _in_line)
        # If the entry has changed again meanwhile, that has set it back to the start.
        yield Query(
            """UPDATE policy_tool SET reassessed_to = %(reached)s
            WHERE id = %(id)s AND xmin::text = %(version)s RETURNING 1""",
            {"id": tool_id, "version": row_version, "reached": batch[-1][0] if len(batch) == BATCH else None},
        )
    return bool(tools)


def _in_line(call: Call) -> Action[Call]:
    if call.status == Status.APPROVED:
        call = yield from rejudging.under_present_policy(call)
    if call.status == Status.PENDING:
        call = yield from rejudging.under_present_policy((yield from _reassessed(call)))
    elif call.status == Status.APPROVED:
        marks = (yield from judging.standing_of(call)).catalogue.of(call.tool).secret_fields
        if not set(marks) <= set(call.secret_fields or ()):
            call = yield from _reassessed(call)
    return call


def _reassessed(call: Call) -> Action[Call]:
    """A reviewer must not be shown a risk or a sentence that no admin stands behind any more."""
    judgement = yield from judging.judged_again(call, call.input_json, call.masked_input_json)
    fields = judgement.assessment.columns() | judgement.from_catalogue(call.tool, call.secret_fields)
    if all(getattr(call, name) == value for name, value in fields.items()):
        return call
    marked = showing.marked_in(call)._replace(fields=tuple(fields.get("secret_fields", ())))
    fields |= yield from _masked_anew(call, marked)
    standing = {name: getattr(call, name) for name in _AS_IT_STANDS}
    standing["findings_json"] = call.findings_json
    standing["grounds_json"] = exactjson.dumps(call.grounds)
    entry = as_shown("call.reassessed", standing | fields, {"status": call.status}, {})
    outbox = to_outbox(PROGRESS) if call.asked else ""
    saved = yield from save(system(call.workspace_id, "policy"), call, [entry], outbox, **fields)
    yield Announce([topics.call(call.id), topics.run(call.run_id), topics.inbox(call.workspace_id)])
    return saved


def _masked_anew(call: Call, marked: Marked) -> Action[dict[str, str]]:
    texts = {name: getattr(call, name) for name in showing.MASKED[Call] if name != "decision_json"}
    texts["goal"] = call.masked_goal or call.goal  # it may hide what another call of the run had marked
    masks = yield from showing.masks(texts, call.agent_id, call.salt, marked)
    # Only a decision's words: a marked number could also be a part of its date.
    decision = call.decision or {}
    words = {f"{name}_json": exactjson.dumps(decision[name]) for name in decision if name not in _NOT_WORDS}
    if found := (yield from showing.masks(words, call.agent_id, call.salt, marked)):
        masks["decision_json"] = exactjson.dumps(decision | showing.logged(words, found))
    return {showing.TWIN + name: text for name, text in masks.items()}
