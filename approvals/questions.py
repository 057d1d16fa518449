"""Calls that are questions: a person picks from options or fills in a form, instead of approving."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, TypeAdapter

from approvals import schemas
from approvals.actions.judging import SCHEMA_SECONDS
from approvals.models import Call
from approvals.requests import JsonObject, RequiredNote
from approvals.showing import for_people
from common import exactjson
from common.errors import FieldError, Invalid, validated
from common.steps import Action, compute
from policy.verdicts import CHOICE_TOOL, FORM_TOOL

MOST_QUESTIONS = 4
FEWEST_OPTIONS, MOST_OPTIONS = 2, 4
LONGEST_HEADER = 12
LONGEST_TEXT = 10_000
LARGEST_SCHEMA = 100_000


class Option(BaseModel):
    label: str
    description: str = ""


class Question(BaseModel):
    question: str
    header: str = ""
    multiple: StrictBool = Field(False, alias="multiSelect")
    options: list[Option] = []

    @property
    def field(self) -> str:
        """What an error in its answer is filed under."""
        return f"answers.{self.question}"


class _FormRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    prompt: str
    form: JsonObject = Field(alias="schema")


_QUESTIONS, _FORM_REQUEST = TypeAdapter(list[Question]), TypeAdapter(_FormRequest)
_OWN_WORDS: TypeAdapter[str] = TypeAdapter(RequiredNote)


def questions_in(input: JsonObject) -> list[Question]:
    return validated(_QUESTIONS, input.get("questions"), under="input.questions")


def _refuse(faults: Iterable[tuple[str, str]]) -> None:
    if errors := [FieldError(field=field, cause=cause) for field, cause in faults]:
        raise Invalid(errors[0]["field"], errors[0]["cause"], *errors[1:])


def require_answerable(tool: str, input: JsonObject) -> Action[None]:
    """The causes are for the model, so each says what to do."""
    if tool == CHOICE_TOOL:
        asked = input.get("questions")
        if isinstance(asked, list) and not 1 <= len(asked) <= MOST_QUESTIONS:
            raise Invalid("input.questions", f"Ask 1 to {MOST_QUESTIONS} questions at once, not {len(asked)}")
        _refuse(_shape_faults(questions_in(input)))
    elif tool == FORM_TOOL:
        request = validated(_FORM_REQUEST, input, under="input")
        _refuse(_text_faults("input.prompt", request.prompt))
        if request.form.get("type") != "object" or not request.form.get("properties"):
            raise Invalid("input.schema", 'Give it "type": "object", and each field under "properties"')
        if len(schema_json := exactjson.dumps(request.form)) > LARGEST_SCHEMA:
            raise Invalid("input.schema", f"Shorten it to {LARGEST_SCHEMA:,} characters at most")
        fault = yield from compute(schemas.unusable, schema_json, small=False, seconds=SCHEMA_SECONDS)
        if fault != "":
            raise Invalid("input.schema", f"Correct this JSON Schema: {fault or 'it is too slow to check'}")
        # A form carries its fields' names back with what was typed, so they can't be masked throughout.
        named = yield from compute(schemas.names_a_secret, schema_json, small=False, seconds=SCHEMA_SECONDS)
        if named is None:
            raise Invalid("input.schema", "Shorten it: it is too slow to check")
        if named:
            raise Invalid("input.schema", "A field's name looks like a secret. Give it a plain name")


def _text_faults(field: str, text: str) -> Iterator[tuple[str, str]]:
    if not text.strip() or len(text) > LONGEST_TEXT:
        yield field, f"Write 1 to {LONGEST_TEXT:,} characters here"


def _repeats(texts: list[str]) -> bool:
    return any(count > 1 for count in Counter(map(str.strip, texts)).values())


def _shape_faults(questions: list[Question]) -> Iterator[tuple[str, str]]:
    if _repeats([each.question for each in questions]):
        yield "input.questions", "Two questions have the same text. Reword or drop one"
    for n, question in enumerate(questions):
        at, count = f"input.questions.{n}", len(question.options)
        yield from _text_faults(f"{at}.question", question.question)
        if (length := len(question.header)) > LONGEST_HEADER:
            yield f"{at}.header", f"Shorten it from {length} characters to {LONGEST_HEADER} at most"
        if not FEWEST_OPTIONS <= count <= MOST_OPTIONS:
            advice = "The person can always write an answer of their own"
            yield f"{at}.options", f"Give {FEWEST_OPTIONS} to {MOST_OPTIONS} options, not {count}. {advice}"
            continue
        if _repeats([each.label for each in question.options]):
            yield f"{at}.options", "Two options have the same label. Reword or drop one"
        for place, option in enumerate(question.options):
            yield from _text_faults(f"{at}.options.{place}.label", option.label)


def answers_from(
    shown: Call, picked: Callable[[str], Collection[str]], typed: Callable[[str], str]
) -> JsonObject:
    """From a page or a modal, where `choice-N` has the places of options and `own-N` free text."""
    answers = {}
    for n, question in enumerate(questions_in(shown.input)):
        places, own = picked(f"choice-{n}"), typed(f"own-{n}").strip()
        labels = [option.label for place, option in enumerate(question.options) if str(place) in places]
        answers[question.question] = [*labels, own] if own else labels
    return answers


def exact_answers(call: Call, answers: JsonObject) -> Action[JsonObject]:
    """What the agent gets, or `Invalid`. `call` is the exact one."""
    if call.tool != FORM_TOOL:
        return _choices(call, answers)
    texts = exactjson.dumps(call.input["schema"]), exactjson.dumps(answers)
    faults = yield from compute(schemas.value_faults, *texts, small=False, seconds=SCHEMA_SECONDS)
    if faults is None:
        raise Invalid("answers", "The form's schema takes too long to check")
    _refuse(("answers" + each["field"].removeprefix("input"), each["cause"]) for each in faults)
    return answers


def _choices(call: Call, answers: JsonObject) -> JsonObject:
    """People answer the masked questions. The agent gets its own words back."""
    pairs = list(zip(questions_in(for_people(call).input), questions_in(call.input), strict=True))
    given, faults = {}, []
    for seen, asked in pairs:
        try:
            given[asked.question] = _choice(seen, asked, answers.get(seen.question))
        except Invalid as invalid:
            faults.append((seen.field, invalid.errors[0]["cause"]))
    if unasked := answers.keys() - {seen.question for seen, _ in pairs}:
        faults.append(("answers", f"This was not asked: {min(unasked)[:200]!r}"))
    _refuse(faults)
    return given


def _choice(seen: Question, asked: Question, answer: Any) -> str | list[str]:
    labels = {a.label.strip(): b.label for a, b in zip(seen.options, asked.options, strict=True)}
    parts = [] if answer is None else answer if isinstance(answer, list) else [answer]
    if not all(isinstance(part, str) for part in parts) or len(parts) > MOST_OPTIONS + 1:
        raise Invalid("answers", f"Give text, or a list of at most {MOST_OPTIONS + 1} texts")
    # Claude's own way to give several is "A, B". A label that has a comma itself is never split.
    if isinstance(answer, str) and answer.strip() not in labels:
        between_commas = [part.strip() for part in answer.split(",")]
        parts = between_commas if labels.keys() >= set(between_commas) else parts
    texts = (labels.get(part.strip()) or validated(_OWN_WORDS, part) for part in parts if part.strip())
    chosen = list(dict.fromkeys(texts))
    if not chosen:
        raise Invalid("answers", "Pick an option, or write your own answer")
    if len(chosen) > 1 and not asked.multiple:
        raise Invalid("answers", "This takes one answer: a single option, or your own words")
    return chosen if asked.multiple else chosen[0]
