"""The record of one call. What was shown and decided comes from its events, which can't be changed."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from approvals import selectors
from approvals.history import events
from approvals.history.events import Happening
from approvals.models import Call, Run
from approvals.showing import for_people
from approvals.transitions import current
from audit.actors import Actor
from audit.erasures import ERASED
from common.steps import Action

DECISIONS = events.TOPICS["decisions"][1]


@dataclass
class Record:
    call: Call
    run: Run
    events: list[Happening]

    def of_kind(self, *starts: str) -> list[Happening]:
        return [each for each in self.events if each.kind.startswith(starts)]

    @property
    def versions(self) -> list[Happening]:
        """The call as submitted, and as each edit, or change to its tool's entry, left it."""
        return self.of_kind("call.submitted", "call.edited", "call.reassessed")

    @property
    def decisions(self) -> list[Happening]:
        return [each for each in self.of_kind(*DECISIONS) if each.actor_kind == "person"]

    @property
    def erasures(self) -> list[Happening]:
        return self.of_kind(ERASED)

    @property
    def lost(self) -> int:
        """How many events lack their content with no erasure to account for it."""
        erased_to = max((each.id for each in self.erasures), default=0)
        return sum(each.content_gone and each.id > erased_to for each in self.events)


def record_of(actor: Actor, call_id: UUID) -> Action[Record]:
    events.require_person(actor)
    call = yield from current(actor, call_id)
    run = yield from selectors.get(Run, actor, call.run_id)
    return Record(for_people(call), for_people(run), (yield from events.of_call(call, whole=True)))


def policy_of(version: Happening) -> dict[str, Any]:
    policy: dict[str, Any] = version.data["policy"]
    return policy | {name: version.data[name] for name in ("verdict", "why")}
