"""What is paused, for the notices on other pages."""

from django import template

from accounts.pages import PageRequest
from approvals.actions import pausing
from common.executors import run

register = template.Library()


@register.simple_tag
def paused_in(request: PageRequest) -> pausing.Paused:
    """One query for a page, however many notices it has."""
    if "paused" not in vars(request):
        vars(request)["paused"] = run(pausing.paused(request.actor.workspace_id))
    paused: pausing.Paused = vars(request)["paused"]
    return paused
