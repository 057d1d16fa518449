"""The endpoints for remembered approvals. A docstring here is the endpoint's description in OpenAPI."""

from datetime import datetime
from typing import Literal, cast
from uuid import UUID

from pydantic import Field
from typing_extensions import TypedDict

from agents.calls import Nothing
from agents.routing import Exchange, endpoint
from approvals.actions import remembering
from approvals.requests import Request


class GrantListing(Request):
    ended: bool = Field(False, description="List those that have expired or were revoked instead.")
    limit: int = Field(50, ge=1, le=500)
    cursor: int | None = Field(None, ge=1, lt=2**63, description="`next` of the page before.")


class ScopeReply(TypedDict):
    id: str
    label: str
    words: str
    checksum: str


class ScopeList(TypedDict):
    items: list[ScopeReply]


class GrantReply(TypedDict):
    id: int
    agent: str
    run: str | None
    words: str
    author: str
    call: UUID
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None
    uses: int
    state: Literal["live", "suspended", "expired", "revoked"]


class GrantPage(TypedDict):
    items: list[GrantReply]
    next: int | None


def _reply(grant: remembering.Listed) -> GrantReply:
    return cast(GrantReply, grant._asdict())


@endpoint("GET", "calls/{id}/scopes")
async def list_scopes(exchange: Exchange, request: Nothing) -> ScopeList:
    """What an approval of this call can be remembered for (reviewer), narrowest first."""
    offers = await exchange.db.run(remembering.offers_for(exchange.actor, exchange.id))
    return {
        "items": [
            {"id": each.id, "label": each.label, "words": each.words, "checksum": each.checksum}
            for each in offers
        ]
    }


@endpoint("GET", "grants")
async def list_grants(exchange: Exchange, request: GrantListing) -> GrantPage:
    """List remembered approvals (people), newest first."""
    found, following = await exchange.db.run(
        remembering.newest(exchange.actor, ended=request.ended, limit=request.limit, before=request.cursor)
    )
    return {"items": [_reply(each) for each in found], "next": following}


@endpoint("POST", "grants/{number}/revoke")
async def revoke_grant(exchange: Exchange, request: Nothing) -> GrantReply:
    """End a remembered approval (reviewer or admin). Unclaimed calls that it allowed go back to people."""
    return _reply(await exchange.db.run(remembering.revoke(exchange.actor, exchange.id.int)))
