"""The form on a question's page: options to pick from, or the fields of a schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.http import QueryDict

from approvals.models import Call
from approvals.pages.editing.fields import DEEPEST
from approvals.pages.editing.form import Form
from approvals.questions import answers_from, questions_in
from approvals.showing import WITHHELD_JSON
from approvals.transitions import current
from audit.actors import Actor
from common.errors import FieldError, Invalid
from common.executors import run
from policy.verdicts import FORM_TOOL


class Unfinished(Exception):
    """The button only added or removed a field, so the form comes back."""


def blank_form(schema: Any) -> Form:
    """Nothing is filled in for the person. Objects that must be there are opened, to show their fields."""
    value: dict[str, Any] = {}
    for _ in range(DEEPEST):
        form = Form(schema, value)
        closed = [
            field
            for field in form.root.walk()
            if field.kind == "empty" and field.is_required and field.shape.type == "object"
        ]
        if not closed:
            return form
        for field in closed:
            put(value, field.path, {})
    return Form(schema, value)


def in_schema_order(form: Form) -> Form:
    """An edit lists what has a value first. Here that would move fields about as they are filled in."""
    for field in form.root.walk():
        places: dict[str | int, int] = {name: n for n, name in enumerate(field.shape.properties)}
        field.children.sort(key=lambda child: places.get(child.path[-1], len(places)))
    return form


def put(value: Any, path: Sequence[str | int], member: Any) -> None:
    for step in path[:-1]:
        value = value[step]
    value[path[-1]] = member


def blame(form: Form, errors: Sequence[FieldError]) -> None:
    form.blame(each | {"field": "input" + each["field"].removeprefix("answers")} for each in errors)


def _schema(actor: Actor, call: Call) -> Any:
    """The exact one, since masking would break a field named `password`. The form masks what it shows."""
    return run(current(actor, call.id)).input["schema"]


def posted_answers(actor: Actor, call: Call, posted: QueryDict) -> dict[str, Any]:
    if call.tool != FORM_TOOL:
        return answers_from(call, posted.getlist, lambda name: posted.get(name, ""))
    _, value = Form.submitted(_schema(actor, call), posted)
    if "do" in posted:
        raise Unfinished
    if value is None:
        raise Invalid("answers", "A field could not be read")
    return value


def asking(actor: Actor, call: Call, posted: QueryDict, errors: Sequence[FieldError]) -> Mapping[str, Any]:
    """For `call/answer.html`, with what was picked and typed. `errors` are those of the answers."""
    if call.input_json == WITHHELD_JSON:
        return {}
    if call.tool == FORM_TOOL:
        schema = _schema(actor, call)
        form = in_schema_order(Form.submitted(schema, posted)[0] if "start" in posted else blank_form(schema))
        if not form.errors:
            blame(form, errors)
        if form.errors:
            form.focus(form.errors[0].path)
        return {"prompt": call.input["prompt"], "form": form}
    causes = {each["field"]: each["cause"] for each in errors}
    questions = [
        question.model_dump()
        | {
            "own": posted.get(f"own-{n}", ""),
            "picked": posted.getlist(f"choice-{n}"),
            "error": causes.get(question.field),
        }
        for n, question in enumerate(questions_in(call.input))
    ]
    return {"questions": questions}
