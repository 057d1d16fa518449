"""Calls that are questions: a person answers them instead of approving them."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from common.errors import Invalid, validated
from policy import verdicts

QUESTION_TOOL = verdicts.QUESTION_TOOL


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


def exact_answers(
    exact: dict[str, Any], shown: dict[str, Any], answers: Mapping[str, str | list[str]]
) -> dict[str, str | list[str]]:
    """Answers to the questions as they were `shown`, in the agent's own words for questions and options."""
    pairs = list(zip(questions_in(shown), questions_in(exact), strict=True))
    asked = {seen.question for seen, _ in pairs}
    if missing := asked - answers.keys():
        raise Invalid("answers", f"No answer was given to {min(missing)[:200]!r}")
    if unasked := answers.keys() - asked:
        raise Invalid("answers", f"This was not asked: {min(unasked)[:200]!r}")
    given: dict[str, str | list[str]] = {}
    for seen, question in pairs:
        labels = {
            a.label: b.label
            for a, b in zip(seen.options, question.options, strict=True)
            if a.label != b.label
        }
        answer = answers[seen.question]
        given[question.question] = (
            _relabelled(answer, labels)
            if isinstance(answer, str)
            else [_relabelled(one, labels) for one in answer]
        )
    return given


def _relabelled(answer: str, labels: dict[str, str]) -> str:
    """Several picked options may come as one answer, with commas between them."""
    return labels.get(answer) or ", ".join(labels.get(part, part) for part in answer.split(", "))
