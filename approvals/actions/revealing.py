"""The one way for a person to see a secret."""

from typing import Any
from uuid import UUID

from accounts.access import require_role
from accounts.models import Role
from approvals import placeholders, selectors, showing
from approvals.models import Call
from audit.actors import Actor
from audit.log import Entry, append
from common.errors import Invalid
from common.steps import Action, compute


def reveal(actor: Actor, call_id: UUID, placeholder: str) -> Action[Any]:
    """The value behind a placeholder of the call. The event is committed before anyone sees it."""
    require_role(actor, Role.REVIEWER)
    call = yield from selectors.get(Call, actor, call_id)
    texts = {
        name: getattr(call, name)
        for name in showing.MASKED[Call]
        if placeholder in (getattr(call, showing.TWIN + name) or "")
    }
    marked = showing.marked_in(call)
    small = showing.is_small(texts.values(), marked)
    salted = showing.salted(texts, call.agent_id, call.salt)
    found = yield from compute(placeholders.revealed, salted, placeholder, marked, small=small)
    if not found:
        raise Invalid("placeholder", "No secret of this call was found behind that placeholder")
    data = {"placeholder": placeholder, "fields": [name.removesuffix("_json") for name in found]}
    yield from append(actor, Entry("call.secret_revealed", data), call.run_id, call.id)
    return next(iter(found.values()))
