"""Calls that are questions: a person answers them instead of approving them."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from common.errors import Invalid, validated

QUESTION_TOOL = "AskUserQuestion"


class Option(BaseModel):
    label: str
    description: str = ""


class Question(BaseModel):
    question: str
    header: str = ""
    multiple: bool = Field(False, alias="multiSelect")
    options: list[Option] = []


_QUESTIONS = TypeAdapter(list[Question])


def questions_in(input: dict[str, Any]) -> list[Question]:
    questions = validated(_QUESTIONS, input.get("questions"), under="input.questions")
    if not questions:
        raise Invalid("input.questions", "There is no question to answer")
    return questions


def check_answers(input: dict[str, Any], answers: Mapping[str, object]) -> None:
    asked = {each.question for each in questions_in(input)}
    if missing := asked - answers.keys():
        raise Invalid("answers", f"No answer was given to {min(missing)[:200]!r}")
    if unasked := answers.keys() - asked:
        raise Invalid("answers", f"This was not asked: {min(unasked)[:200]!r}")
