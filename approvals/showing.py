"""What a person may see of a call or a run. The API, the pages and the notifications all ask here.

A column that may hold secrets has a twin, `masked_…`, written together with it and null if it holds none.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from django.conf import settings
from django.db.models import DEFERRED
from django.db.models.functions import Coalesce

from approvals import placeholders
from approvals.models import Call, Run
from approvals.placeholders import UNMARKED, Marked
from approvals.selectors import Row
from audit.actors import Actor
from common import exactjson
from common.steps import Action, columns, compute

TWIN = "masked_"
MASKED = {
    model: tuple(name.removeprefix(TWIN) for name in columns(model) if name.startswith(TWIN))
    for model in (Call, Run)
}
# For queries that read too little of a row to use `for_people`.
SHOWN_GOAL = Coalesce("masked_goal", "goal")

SMALL_ENOUGH_TO_MASK = 16 * 1024
WITHHELD = "Signoff could not check this for secrets, so it is not shown."
WITHHELD_JSON = exactjson.dumps({"withheld": WITHHELD})


def for_people(row: Row) -> Row:
    """The row with placeholders for its secrets. Only for showing: actions read rows for themselves."""
    model: Any = type(row)
    masks = {name: text for name in MASKED[model] if (text := getattr(row, TWIN + name)) is not None}
    if not masks:
        return row
    values = row.__dict__ | masks
    shown: Row = model(*[values.get(column, DEFERRED) for column in columns(model)])
    return shown


def for_actor(actor: Actor, row: Row) -> Row:
    """An agent reaches only its own rows, and gets them exactly."""
    return row if actor.kind == "agent" else for_people(row)


def placeholders_of(call: Call) -> list[str]:
    return placeholders.placeholders_in(getattr(call, TWIN + name) or "" for name in MASKED[Call])


def salted(texts: Mapping[str, str | None], agent_id: int | None, salt: str) -> dict[str, tuple[str, str]]:
    # A goal passes between a run and its calls, so it can't take the salt of one of them.
    of_agent = f"{settings.SECRET_KEY} placeholders {agent_id}"
    return {
        name: (text, salt if salt and name != "goal" else of_agent) for name, text in texts.items() if text
    }


def marked_in(call: Call, edited_json: str | None = None) -> Marked:
    inputs = tuple(filter(None, (edited_json, call.input_json, call.original_input_json)))
    return Marked(tuple(call.secret_fields or ()), inputs)


def is_small(texts: Iterable[str], marked: Marked) -> bool:
    return sum(map(len, [*texts, *(marked.inputs if marked.fields else ())])) <= SMALL_ENOUGH_TO_MASK


def masks(
    texts: Mapping[str, str | None], agent_id: int | None, salt: str = "", marked: Marked = UNMARKED
) -> Action[dict[str, str]]:
    """The masked form of those texts that hold a secret. `salt` is the call's, if they are a call's."""
    given = salted(texts, agent_id, salt)
    small = is_small((text for text, _ in given.values()), marked)
    found = yield from compute(placeholders.masked, given, marked if marked.fields else UNMARKED, small=small)
    if found is None:
        return {name: WITHHELD_JSON if name.endswith("_json") else WITHHELD for name in given}
    return found


def twins(fields: Mapping[str, Any], row: Call | Run) -> Action[dict[str, str | None]]:
    """The twins that a write of `fields` to the row needs and doesn't have yet."""
    texts = {name: fields[name] for name in MASKED[type(row)] if name in fields and TWIN + name not in fields}
    if not texts:
        return {}
    salt, marked = "", UNMARKED
    if isinstance(row, Call):
        salt, marked = row.salt, marked_in(row, fields.get("input_json"))
    found = yield from masks(texts, row.agent_id, salt, marked)
    return {TWIN + name: found.get(name) for name in texts}


def said_of(call: Call, **texts: str) -> Action[dict[str, Any]]:
    """Words about a call as an event's content. The log masks the rest, but knows nothing of marks."""
    if not call.secret_fields:
        return {name: text for name, text in texts.items() if text}
    return logged(texts, (yield from masks(texts, call.agent_id, call.salt, marked_in(call))))


def logged(texts: Mapping[str, str | None], found: Mapping[str, str]) -> dict[str, exactjson.Raw]:
    """The texts as an event's content, given what `masks` found."""
    content = {}
    for name, text in texts.items():
        if text:
            shown = found.get(name, text)
            is_json = name.endswith("_json")
            content[name.removesuffix("_json")] = exactjson.Raw(shown if is_json else exactjson.encode(shown))
    return content
