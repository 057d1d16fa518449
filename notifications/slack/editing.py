"""Editing a call in two modals: the browser's form as boxes, and over it what the edit would do."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from django.core import signing

from approvals import transitions
from approvals.actions import voting
from approvals.actions.assessing import assess_edit, schema_for
from approvals.actions.deciding import decide
from approvals.models import Call
from approvals.pages.editing import boxes
from approvals.pages.editing.difference import labelled
from approvals.pages.editing.fields import Field
from approvals.pages.editing.form import Form
from approvals.pages.posting import is_final
from approvals.requests import decision_from
from approvals.showing import for_people
from audit.actors import Actor
from common import exactjson
from common.errors import Invalid
from common.executors import run
from effects.text import one_line
from notifications.slack import blocks, content, modals
from notifications.slack.blocks import Block, TooLong
from notifications.slack.payloads import Seen, View

MOST_BOXES = 90
MOST_OPTIONS = 100
LONGEST_OPTION = 37  # of Slack's 75, since a character may count as two
LONGEST_LINE = 60
LARGEST_INPUT = 100_000
TOO_LARGE = "This edit is too large to show in Slack. Make it on the review page."
SECRET = "The edited call touches secrets, so it can't be shown in Slack. Make this edit on the review page."
LEFT_OUT = "Some fields don't fit here, and stay as they are. The review page has them all."

_ENDS = re.compile(r"\A\s+|(?<!\s)\s+\Z")


def form_view(call: Call, form: Form | None = None) -> Block:
    """`call` is the exact one, here and below. Raises `TooLong` if nothing of it can be edited here."""
    if len(call.input_json) > LARGEST_INPUT:
        raise TooLong
    form = form or Form(schema_for(call), for_people(call).input)
    inputs = list(islice(inputs_of(form), MOST_BOXES))
    if not inputs:
        return _as_json(call, form)
    closing = [blocks.context(LEFT_OUT)] if len(inputs) < len(_boxed(form)) else []
    if not form.as_json:
        closing.append(blocks.actions(blocks.button("Edit as JSON, to add or remove", "as_json")))
    return blocks.modal(
        "Edit this call",
        [modals.about(call), *inputs, *closing],
        submit="See the effect",
        callback_id="edit",
        private_metadata=str(Seen(call.id, call.digest)),
    )


def json_view(call: Call, view: View) -> Block:
    """With what has been typed so far, or `Invalid` if that can't be read."""
    form, value = _read(call, _touched(call, view.typed))
    if value is None:
        raise Invalid(labelled(form.errors[0].path), form.errors[0].error)
    return _as_json(call, Form(form.schema, value))


def _as_json(call: Call, form: Form) -> Block:
    if form.as_json:
        raise TooLong
    return form_view(call, Form(form.schema, form.root.value, as_json=True))


def _boxed(form: Form) -> list[Field]:
    """Those in use come first."""
    found = [field for field in form.root.walk() if field.has_box]
    return sorted(found, key=lambda field: field.is_absent and not field.is_required)


def inputs_of(form: Form) -> Iterator[Block]:
    for field in _boxed(form):
        with suppress(TooLong):
            text = _text(field)
            notes = [field.description, *field.notes]
            if text != field.text:
                notes.append("Spaces and line ends at either end are spelled ⟨U+…⟩")
            hint = one_line(". ".join(note.removesuffix(".") for note in notes if note), 300)
            is_long = field.kind == "json" or "\n" in text or len(text) > LONGEST_LINE
            element = _menu(field) if field.kind == "choice" else blocks.text_box(text, multiline=is_long)
            label = one_line(labelled(field.path), 200) or "JSON"
            # Slack would refuse an empty box, which may be just what is meant. The schema decides.
            yield blocks.field(field.name, label, element, hint=hint, optional=True)


def _text(field: Field) -> str:
    """Slack may trim a box, so the white space at its ends is spelled out."""
    if field.kind != "text":
        return field.text
    line_end = "\r\n" if isinstance(field.value, str) and boxes.has_crlf(field.value) else "\n"
    return _ENDS.sub(
        lambda end: "".join(f"⟨U+{ord(each):04X}⟩" for each in end[0].replace("\n", line_end)), field.text
    )


def _menu(field: Field) -> Block:
    if len(field.options) > MOST_OPTIONS:
        raise TooLong
    options = [blocks.option(one_line(label, LONGEST_OPTION), value) for value, label in field.choices]
    return {"type": "static_select", "options": options, "initial_option": options[int(field.text)]}


def _touched(call: Call, typed: dict[str, str]) -> dict[str, str]:
    if "json" in typed:
        return {"json": typed["json"]}
    fields = _boxed(Form(schema_for(call), for_people(call).input))
    return {
        field.name: typed[field.name]
        for field in fields
        if typed.get(field.name, _text(field)) != _text(field)
        and (typed[field.name] or field.kind != "choice")
    }


def _read(call: Call, touched: dict[str, str]) -> tuple[Form, dict[str, Any] | None]:
    return Form.submitted(schema_for(call), touched | {"start": for_people(call).input_json})


def submit_form(actor: Actor, call: Call, view: View) -> Block:
    typed = view.typed
    touched = _touched(call, typed)
    form, value = _read(call, touched)
    try:
        if value is not None:
            return modals.on_top(_preview(actor, call, touched, value, _edited(call, value)))
    except Invalid as invalid:
        form.blame(invalid.errors)
    return errors_of(form, typed, next(iter(touched or typed), "json"))


def errors_of(form: Form, typed: dict[str, str], fallback: str) -> Block:
    causes: dict[str, str] = {}
    for field in form.errors:
        # Slack has a place for an error only under a box.
        name = field.name if field.name in typed else fallback
        cause = (
            field.error if name == field.name or not field.path else f"{labelled(field.path)}: {field.error}"
        )
        causes[name] = f"{causes.get(name, '')} {cause}"
    return modals.errors(causes)


def _edited(call: Call, value: dict[str, Any]) -> Call:
    """The call as it would be, and as people may see it."""
    return for_people(transitions.changed(call, run(assess_edit(call, value))))


def _effect_of(edited: Call) -> str:
    return hashlib.sha256(edited.analysis_json.encode()).hexdigest()


def _preview(actor: Actor, call: Call, touched: dict[str, str], value: dict[str, Any], edited: Call) -> Block:
    # Against what was typed: comparing digests would confirm a guess at a secret.
    before, after = (
        {name: exactjson.encode(each) for name, each in side.items()}
        for side in (for_people(call).input, value)
    )
    if not (changed := [name for name in before | after if before.get(name) != after.get(name)]):
        raise Invalid("input", "Nothing has changed. To approve the call as it is, use its Approve button")
    if edited.analysis["touches_secrets"]:
        raise Invalid("input", SECRET)
    closing = [blocks.field("reason", "Why, for the agent", blocks.text_box(), optional=True)]
    if needs_others := run(voting.after_edit(actor, edited)):
        closing.insert(0, blocks.section(one_line(needs_others, 1000)))
    if is_final(edited):
        closing.append(blocks.field("confirmed", "This can't be undone", blocks.tick_box("Yes, approve it")))
    # The modal carries the edit, so that nothing that was typed and then dropped is stored.
    edit = signing.dumps([touched, _effect_of(edited)], salt="slack edit", compress=True)
    try:
        opening = blocks.context(f"You changed {one_line(', '.join(changed), 300)}. The call is now:")
        return blocks.modal(
            "Approve this edit?",
            [opening, *blocks.within_a_message(content.whole(edited)), *closing],
            close="Back",
            submit="Save and ask the others" if needs_others else "Approve the edit",
            callback_id="approve_edit",
            private_metadata=f"{Seen(call.id, call.digest)} {edit}",
        )
    except TooLong:
        raise Invalid("input", TOO_LARGE) from None


def submit_preview(actor: Actor, call: Call, view: View) -> Block:
    try:
        touched, effect_seen = signing.loads(view.private_metadata.split()[-1], salt="slack edit")
    except signing.BadSignature:
        raise Invalid("input", "This edit has expired. Go back, and try it again") from None
    if (value := _read(call, touched)[1]) is None:
        raise Invalid("input", "This edit can't be read any more. Go back, and try it again")
    edited = _edited(call, value)
    if _effect_of(edited) != effect_seen:
        return modals.instead(_preview(actor, call, touched, value, edited))
    if is_final(edited) and not view.typed.get("confirmed"):
        raise Invalid("confirmed", "Tick this to approve what can't be undone")
    words = {"digest": call.digest, "input": value, "reason": view.typed.get("reason")}
    run(decide(actor, call.id, decision_from({"action": "edit"} | words)))
    return modals.CLOSE_ALL
