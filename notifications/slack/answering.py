"""A question in Slack: what its message says, and the modal that answers it."""

from typing import Any

from approvals.actions.deciding import decide
from approvals.models import Call
from approvals.pages.answering import blame, blank_form, in_schema_order, put
from approvals.pages.editing import boxes
from approvals.pages.editing.difference import labelled
from approvals.pages.editing.fields import Field
from approvals.pages.editing.form import Form
from approvals.questions import Option, Question, answers_from, questions_in
from approvals.requests import decision_from
from approvals.showing import WITHHELD_JSON, for_people
from audit.actors import Actor
from common.errors import Invalid
from common.executors import run
from effects.text import one_line, visible
from notifications.slack import blocks, content, editing, modals
from notifications.slack.blocks import Block, TooLong
from notifications.slack.payloads import Seen, View
from policy.verdicts import FORM_TOOL

LONGEST_OPTION = 75
OTHER = "Something else"


def asked(shown: Call) -> list[Block]:
    """For the message: the questions whole, and no risk or effect. Raises `TooLong`."""
    if shown.input_json == WITHHELD_JSON:
        raise TooLong
    if shown.tool == FORM_TOOL:
        texts = [visible(shown.input["prompt"])]
    else:
        texts = [
            "\n".join([_title(each), *(f"• {_described(option)}" for option in each.options)])
            for each in questions_in(shown.input)
        ]
    return [*map(blocks.section, texts), *content.about_a_question(shown)]


def _title(question: Question) -> str:
    return content.prose(f"{question.header}: " * bool(question.header.strip()) + question.question)


def _described(option: Option) -> str:
    return content.prose(option.label + f": {option.description}" * bool(option.description.strip()))


def form_view(call: Call) -> Block:
    """`call` is the exact one, here and below. Raises `TooLong`."""
    shown = for_people(call)
    if shown.input_json == WITHHELD_JSON:
        raise TooLong
    if call.tool == FORM_TOOL:
        parts = [blocks.section(visible(shown.input["prompt"])), *_fields(blank_form(call.input["schema"]))]
    else:
        parts = [part for n, each in enumerate(questions_in(shown.input)) for part in _question(n, each)]
    seen = str(Seen(call.id, call.digest))
    return blocks.modal(
        "Answer the agent", parts, submit="Send answers", callback_id="answer", private_metadata=seen
    )


def _question(n: int, question: Question) -> list[Block]:
    parts, options = [blocks.section(_title(question))], []
    for place, option in enumerate(question.options):
        label, description = content.prose(option.label), content.prose(option.description)
        if max(blocks.length(label), blocks.length(description)) > LONGEST_OPTION:
            parts.append(blocks.section(f"{place + 1}. {_described(option)}"))  # nothing is picked half read
            label, description = one_line(f"{place + 1}. {label}", editing.LONGEST_OPTION), ""
        more = {"description": blocks.plain(description)} if description else {}
        options.append(blocks.option(label, str(place)) | more)
    if question.multiple:
        label, element = "pick all that apply", {"type": "checkboxes", "options": options}
    else:
        # A radio button can't be cleared, so there is one for the person's own words.
        options.append(blocks.option(OTHER, "own"))
        label, element = "pick one", {"type": "radio_buttons", "options": options}
    which, box = f"Question {n + 1}", blocks.text_box(multiline=False)
    return [
        *parts,
        blocks.field(f"choice-{n}", f"{which}: {label}", element, optional=True),
        blocks.field(f"own-{n}", f"{which}: in your own words", box, optional=True),
    ]


def _lists(form: Form) -> list[Field]:
    """A modal has no button to add an item, so lists and optional objects are typed as JSON."""
    return [field for field in form.root.walk() if field.kind == "empty"]


def _fields(form: Form) -> list[Block]:
    by_name = {block["block_id"]: block for block in editing.inputs_of(form)}
    for field in _lists(form):
        example = '["one", "two"]' if field.shape.type == "array" else '{"name": "value"}'
        hint = one_line(f"{field.description} Type it as JSON, such as {example}", 700)
        label = one_line(labelled(field.path), 200)
        by_name[field.name] = blocks.field(field.name, label, blocks.text_box(), hint=hint)
    fields = [field for field in in_schema_order(form).root.walk() if field.kind != "object"]
    if any(field.name not in by_name for field in fields):
        raise TooLong
    return [by_name[field.name] | {"optional": not field.is_required} for field in fields]


def submit(actor: Actor, call: Call, view: View) -> Block | None:
    if call.tool == FORM_TOOL:
        return _submit_form(actor, call, view.typed)
    shown, typed = for_people(call), view.typed
    try:
        _answer(actor, call, answers_from(shown, view.picked, lambda name: typed.get(name, "")))
    except Invalid as invalid:
        names = {each.field: f"choice-{n}" for n, each in enumerate(questions_in(shown.input))}
        return modals.errors({names.get(each["field"], "choice-0"): each["cause"] for each in invalid.errors})
    return None


def _submit_form(actor: Actor, call: Call, typed: dict[str, str]) -> Block | None:
    blank = blank_form(call.input["schema"])
    filled = {name: text for name, text in typed.items() if text}
    form, value = Form.submitted(blank.schema, filled | {"start": blank.start})
    for field in _lists(form):
        try:
            if value is not None and field.name in filled:
                put(value, field.path, boxes.read_json(filled[field.name]))
        except boxes.Unreadable as error:
            field.error = str(error)
    try:
        if value is not None and not form.errors:
            _answer(actor, call, value)
            return None
    except Invalid as invalid:
        blame(form, invalid.errors)
    return editing.errors_of(form, typed, next(iter(typed), "json"))


def _answer(actor: Actor, call: Call, answers: dict[str, Any]) -> None:
    decision = decision_from({"action": "answer", "digest": call.digest, "answers": answers})
    run(decide(actor, call.id, decision))
