"""What a restore does to a call that was open in the backup, and may since have been decided and run."""

from typing import Any
from uuid import UUID

from django.utils import timezone
from msgspec.structs import replace

from approvals import selectors
from approvals.actions.rejudging import undecided
from approvals.models import Call, Status
from approvals.transitions import changed, move, save, to_outbox
from audit.actors import Actor
from audit.log import Entry
from common.steps import Action
from policy import demands

WHY = "It was open in a backup that was restored, so a person must decide it anew."


def back_to_people(actor: Actor, call_id: UUID) -> Action[Call]:
    """Nothing else runs yet, so there is no race. A deadline that passed meanwhile is not applied."""
    call, now = (yield from selectors.get(Call, actor, call_id)), timezone.now()
    if call.status == Status.RUNNING:
        entry = Entry("call.restored", {"was": call.status, "status": Status.UNKNOWN.value})
        return (yield from move(actor, call, Status.UNKNOWN, entry, restored_at=now))

    demanded = [replace(each, since=now.timestamp()) for each in call.demands]
    ruling: dict[str, Any] = {"status": Status.PENDING.value, "verdict": "ask"}
    fields = ruling | {"restored_at": now, "votes_json": None, "demands_json": demands.encoded(demanded)}
    if call.verdict != "ask":
        fields["why"] = WHY
    fields |= undecided(changed(call, fields), demanded)
    entry = Entry("call.restored", ruling | {"was": call.status})
    return (yield from save(actor, call, [entry], to_outbox(Status.PENDING), **fields))
