"""Taking trust back: one denial or incident stops an earned rule."""

from collections.abc import Iterable
from typing import Literal
from uuid import UUID

from audit.actors import Actor
from audit.log import Entry, appending
from common.steps import Action, Query

_SUSPEND = """WITH changed AS (
INSERT INTO policy_suspension (workspace_id, rule, cause, by, call_id, created_at)
VALUES (%(workspace)s, %(rule)s, %(cause)s, %(actor_name)s, %(call)s, %(at)s)
ON CONFLICT DO NOTHING RETURNING %(run)s::uuid AS run_id, call_id)"""


def suspend(
    actor: Actor, rules: Iterable[str], cause: Literal["denial", "incident"], run_id: UUID, call_id: UUID
) -> Action[None]:
    """Inside the transaction that records the cause."""
    for rule in rules:
        events, params = appending(actor, [Entry("policy.rule_suspended", {"rule": rule, "cause": cause})])
        params |= {"rule": rule, "cause": cause, "run": run_id, "call": call_id}
        yield Query(f"{_SUSPEND}{events} SELECT 1", params)
