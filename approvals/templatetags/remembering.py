"""What the review page needs for its "Approve and remember" panel."""

from typing import Any

from django import template

from approvals.actions.remembering import offers_for, why_not
from approvals.models import Call
from approvals.pages.remembering import DURATIONS, REACHES, choice_of
from audit.actors import Actor
from common.executors import run

register = template.Library()


@register.simple_tag
def remembering_choices(actor: Actor, call: Call) -> dict[str, Any]:
    """Empty if nothing is offered."""
    if why_not(call) or not (offers := run(offers_for(actor, call.id))):
        return {}
    return {
        "scopes": [(choice_of(each), each) for each in offers],
        "reaches": REACHES.items(),
        "durations": DURATIONS.items(),
    }
