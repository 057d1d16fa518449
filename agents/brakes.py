"""The endpoints for the pause switches."""

from pydantic import Field
from typing_extensions import TypedDict

from accounts.access import require_role
from accounts.models import Role
from agents.calls import Nothing
from agents.routing import Exchange, endpoint
from approvals.actions import pausing
from approvals.requests import Name, Request


class Switch(Request):
    agent: Name | None = Field(None, description="The agent's name. Without it, the whole workspace.")


class PausedReply(TypedDict):
    workspace: bool
    agents: list[str]


def _reply(paused: pausing.Paused) -> PausedReply:
    return {"workspace": paused.workspace, "agents": paused.agents}


@endpoint("GET", "paused")
async def list_paused(exchange: Exchange, request: Nothing) -> PausedReply:
    """What is paused (people)."""
    if exchange.actor.kind == "agent":
        require_role(exchange.actor, Role.REVIEWER)
    return _reply(await exchange.db.run(pausing.paused(exchange.actor.workspace_id)))


@endpoint("POST", "pause")
async def pause(exchange: Exchange, request: Switch) -> PausedReply:
    """Refuse new calls and claims until it is resumed (reviewer or admin)."""
    return _reply(await exchange.db.run(pausing.pause(exchange.actor, request.agent)))


@endpoint("POST", "resume")
async def resume(exchange: Exchange, request: Switch) -> PausedReply:
    """End a pause (admin). Resuming the workspace leaves a paused agent paused."""
    return _reply(await exchange.db.run(pausing.resume(exchange.actor, request.agent)))
