"""What happens to a proposal before Signoff hears of it: sampling, and grading against its tool's rubric."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from .. import exact_json
from ..client import Client
from ..decorator import TOOL_PREFIX
from ..errors import InvalidInput
from ..evidence import checks, sampling
from ..evidence.fitting import fitted
from ..evidence.grading import Grader
from ..evidence.reading import sources_of
from ..evidence.sources import blocks_of
from ..records import JsonObject
from . import results
from .checkpoints import CheckpointError
from .state import State, ToolUse
from .tools import Tool

HELD_BACK = "This call was not run, since another call in the same reply needs revising. Make it again."


class Checker:
    def __init__(self, state: State, tools: Mapping[str, Tool], grader: Grader, client: Client) -> None:
        self._state, self._tools, self._grader, self._client = state, tools, grader, client

    def best_reply(self, ask: Callable[[], str]) -> str:
        """More samples are paid for only once the first calls a tool that wants them."""
        state, first = self._state, ask()
        called = (each["name"] for each in blocks_of(json.loads(first)) if each["type"] == "tool_use")
        wanting = (self._tools[name] for name in called if name in self._tools)
        if not (tool := next((each for each in wanting if each.best_of > 1), None)):
            state.proposals = []
            return first
        texts = [first, *sampling.in_parallel(ask, tool.best_of - 1)]
        replies = [exact_json.loads(text.encode()) for text in texts]
        proposals = [self._as_submitted(sampling.proposal_of(reply, tool.name)) for reply in replies]
        winner = sampling.commonest(proposals)
        for reply in replies[:winner] + replies[winner + 1 :]:
            state.count(reply["usage"])
        state.proposals = json.loads(exact_json.dumps([proposals.pop(winner), *proposals]))
        return texts[winner]

    def _as_submitted(self, proposal: JsonObject) -> JsonObject:
        name, input = proposal["tool"], proposal["input"]
        with suppress(InvalidInput):
            input = self._tools[name].shown(input) if name in self._tools else input
        return {"tool": name and TOOL_PREFIX + name, "input": input}

    def grade(self, seconds_left: Callable[[], float], save: Callable[[], None], can_revise: bool) -> None:
        """If one of the reply's calls needs revising, all go back: the others may depend on it."""
        state = self._state
        if state.graded:
            return
        graded = list(self._to_grade())
        for place, use, rubric, input in graded:
            if use.call_id not in state.checks and (left := seconds_left()) > 0:
                proposal, sources = {"tool": use.name, "input": input}, sources_of(state.messages)
                with state.working():
                    grade = self._grader.grade(rubric, state.goal, proposal, sources, timeout=left)
                state.count(grade.usage)
                found = rubric.checks([*state.revising.get(place, []), grade.round])
                state.checks[use.call_id] = found if can_revise else checks.interrupted(found)
                save()
        unmet = {id: each for id, each in state.checks.items() if each["result"] == checks.NEEDS_REVISION}
        if unmet:
            self._refuse_if_made()
        for place, use, _, _ in graded:
            if use.call_id in unmet:
                state.revising[place] = unmet[use.call_id]["rounds"]
            elif not unmet:
                state.revising.pop(place, None)
            state.last_checks = state.checks.get(use.call_id, state.last_checks)
        for use in state.tool_uses() if unmet else ():
            results.tell(
                state, use, checks.feedback(unmet[use.call_id]) if use.call_id in unmet else HELD_BACK
            )
        state.graded = True

    def _refuse_if_made(self) -> None:
        """A grader may judge otherwise the second time. The model must not hear "not run" of what has run."""
        ids = {use.call_id for use in self._state.tool_uses()}
        if any(call.call_id in ids for call in self._client.list_calls(run=self._state.run, limit=None)):
            raise CheckpointError("A newer copy of the checkpoint has already made this call.")

    def _to_grade(self) -> Iterator[tuple[str, ToolUse, checks.Rubric, JsonObject]]:
        """A revision is known by its place: the second refund of a reply revises the second of the last."""
        seen: Counter[str] = Counter()
        for use in self._state.tool_uses():
            if not use.toolset_name and (tool := self._tools.get(use.name)) and tool.rubric:
                seen[use.name] += 1
                with suppress(InvalidInput):  # The model is told so, and no round is spent.
                    yield f"{use.name} {seen[use.name]}", use, tool.rubric, tool.shown(use.input)

    def evidence(self, use: ToolUse) -> JsonObject:
        state = self._state
        found = {"checks": state.checks[use.call_id]} if use.call_id in state.checks else {}
        name = state.proposals[0]["tool"] if state.proposals else None
        voted_on = next((each for each in state.tool_uses() if TOOL_PREFIX + each.name == name), None)
        return fitted(found | ({"proposals": state.proposals} if use == voted_on else {}))
