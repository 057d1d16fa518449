"""A rubric, and what follows from its verdicts. No model is asked here."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import ConfigError
from ..output import clean_text
from ..records import JsonObject
from .sources import plain

SATISFIED, NEEDS_REVISION = "satisfied", "needs_revision"
OUT_OF_ROUNDS, FAILED, INTERRUPTED = "max_iterations_reached", "failed", "interrupted"
RESULTS = (SATISFIED, NEEDS_REVISION, OUT_OF_ROUNDS, FAILED, INTERRUPTED)
MOST_ROUNDS, MOST_CRITERIA = 20, 30
LONGEST_CRITERION, LONGEST_EXPLANATION = 500, 500
LONGEST_OUTCOME = 10_000
OUTCOME_EVENT = "span.outcome_evaluation_end"

_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")


class Rubric:
    """Criteria that can each be checked, as a list or one on a line. The first grading counts as a round."""

    def __init__(self, criteria: str | Iterable[str], *, max_iterations: int = 3) -> None:
        lines = criteria.splitlines() if isinstance(criteria, str) else list(criteria)
        if not all(isinstance(line, str) for line in lines):
            raise ConfigError("Each criterion of a rubric must be a text.")
        self.criteria = list(dict.fromkeys(_BULLET.sub("", line.strip()) for line in lines if line.strip()))
        if not 1 <= len(self.criteria) <= MOST_CRITERIA:
            raise ConfigError(f"A rubric needs 1 to {MOST_CRITERIA} criteria, not {len(self.criteria)}.")
        if max(map(len, self.criteria)) > LONGEST_CRITERION:
            raise ConfigError(f"A criterion can be at most {LONGEST_CRITERION} characters long.")
        if type(max_iterations) is not int or not 1 <= max_iterations <= MOST_ROUNDS:
            raise ConfigError(f"max_iterations must be a whole number from 1 to {MOST_ROUNDS}.")
        self.max_iterations = max_iterations

    def round_from(self, answer: str) -> JsonObject:
        """The grader's answer as a round. Any overall result that it names is ignored."""
        try:
            verdicts = list(json.loads(answer[answer.index("{") : answer.rindex("}") + 1])["verdicts"])
        except (ValueError, KeyError, TypeError, RecursionError):
            return self.failed_round("The grader's answer could not be read.")
        readable = [each for each in verdicts if isinstance(each, dict) and type(each.get("number")) is int]
        criteria = [
            {"criterion": criterion} | _verdict([each for each in readable if each["number"] == number])
            for number, criterion in enumerate(self.criteria, 1)
        ]
        met = {each["met"] for each in criteria}
        result = NEEDS_REVISION if False in met else FAILED if None in met else SATISFIED
        return {"result": result, "criteria": criteria}

    def failed_round(self, why: str) -> JsonObject:
        criteria = [{"criterion": criterion, "met": None} for criterion in self.criteria]
        return {"result": FAILED, "explanation": why, "criteria": criteria}

    def checks(self, rounds: Sequence[JsonObject]) -> JsonObject:
        *earlier, last = rounds
        if last["result"] == NEEDS_REVISION and len(rounds) >= self.max_iterations:
            last = last | {"result": OUT_OF_ROUNDS}
        return {"result": last["result"], "rounds": [*earlier, last]}


def _verdict(given: list[JsonObject]) -> JsonObject:
    met = given[0].get("met") if given else None
    if not isinstance(met, bool) or any(each.get("met") is not met for each in given):
        return {"met": None, "explanation": "The grader gave no clear verdict."}
    return {"met": met} | _explained(given[0], LONGEST_EXPLANATION)


def _explained(verdict: JsonObject, longest: int) -> JsonObject:
    text = verdict.get("explanation")
    if not isinstance(text, str) or not text:
        return {}
    return {"explanation": clean_text(text if len(text) <= longest else f"{text[:longest]}…")}


def interrupted(checks: JsonObject) -> JsonObject:
    """For a revision that was asked for and will not come."""
    return checks | {"result": INTERRUPTED} if checks["result"] == NEEDS_REVISION else checks


def feedback(checks: JsonObject) -> str:
    """What to tell the agent."""
    unmet = [each for each in checks["rounds"][-1]["criteria"] if each["met"] is False]
    lines = [f"- {each['criterion']} {each.get('explanation', '')}".rstrip() for each in unmet]
    opening = "This call was not run, and nobody was asked. A check found these criteria unmet:"
    return "\n".join([opening, *lines, "Revise it and propose it again, or say why you can't."])


def checks_from_outcome(events: Iterable[Any]) -> JsonObject | None:
    """From a Managed Agents session's events: the latest outcome's. They hold no verdict per criterion."""
    ends = [event for event in map(plain, events) if event.get("type") == OUTCOME_EVENT]
    latest = {
        each.get("id", at): each
        for at, each in enumerate(ends)
        if each.get("outcome_id") == ends[-1].get("outcome_id")
    }
    rounds: list[JsonObject] = [
        {"result": each["result"] if each.get("result") in RESULTS else FAILED, "criteria": []}
        | _explained(each, LONGEST_OUTCOME)
        for each in latest.values()
    ]
    return {"result": rounds[-1]["result"], "rounds": rounds[-MOST_ROUNDS:]} if rounds else None
