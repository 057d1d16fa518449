"""The endpoints for the tool catalogue. A docstring here is the endpoint's description in OpenAPI."""

from datetime import datetime

from pydantic import Field
from typing_extensions import TypedDict

from accounts.access import require_agent
from agents.replies import ObjectOrNull
from agents.routing import Exchange, endpoint
from approvals.requests import JsonObject, Name, Request
from audit.actors import Actor
from common.steps import Action
from policy import standing
from policy.catalogue import noticing, reading
from policy.catalogue.definitions import sighting
from policy.catalogue.entries import is_built_in, listing_of
from policy.facts import Listing

MOST_REPORTED = 500


class ToolDefinition(Request):
    name: Name = Field(description="As its calls will give it.")
    server: Name | None = None
    description: str | None = None
    input_schema: JsonObject | None = Field(None, alias="schema")
    annotations: JsonObject | None = Field(None, description="Only read together with `schema`.")


class ToolReport(Request):
    tools: list[ToolDefinition] = Field(max_length=MOST_REPORTED)


class ToolListing(Request):
    limit: int = Field(50, ge=1, le=100)
    cursor: Name | None = Field(None, description="`next` of the page before.")


class ReportedTool(TypedDict):
    name: str
    listing: Listing
    # False for Signoff's own tools, and once the catalogue is full.
    recorded: bool


class ReportedTools(TypedDict):
    items: list[ReportedTool]


class ToolReply(TypedDict):
    id: int
    name: str
    server: str
    listing: Listing
    first_seen_at: datetime
    description: str | None
    schema: ObjectOrNull
    annotations: ObjectOrNull
    too_large: list[str]
    risk: str | None
    sentence: str | None
    pinned: bool
    secret_fields: list[str]


class ToolPage(TypedDict):
    items: list[ToolReply]
    next: str | None


def _report(actor: Actor, tools: list[ToolDefinition]) -> Action[list[ReportedTool]]:
    require_agent(actor)
    catalogue = (yield from standing.present(actor.workspace_id, actor.id or 0)).catalogue
    for each in tools:
        seen = sighting(each.name, each.input_schema, each.annotations, each.description, each.server)
        yield from noticing.notice(actor, catalogue, seen)
    catalogue = (yield from standing.present(actor.workspace_id, actor.id or 0)).catalogue
    return [
        {
            "name": each.name,
            "listing": catalogue.of(each.name).listing,
            "recorded": each.name in catalogue.entries and not is_built_in(each.name),
        }
        for each in tools
    ]


@endpoint("POST", "tools")
async def report_tools(exchange: Exchange, request: ToolReport) -> ReportedTools:
    """Report tools' definitions ahead of their use (agent). What is left out stays as it was."""
    return {"items": await exchange.db.run(_report(exchange.actor, request.tools))}


@endpoint("GET", "tools")
async def list_tools(exchange: Exchange, request: ToolListing) -> ToolPage:
    """List the tool catalogue by name (people)."""
    found = await exchange.db.run(reading.following(exchange.actor, request.cursor or "", request.limit + 1))
    tools = found[: request.limit]
    shown = await exchange.db.run(reading.masked([(t.definition_json, t.secret_fields) for t in tools]))
    items: list[ToolReply] = []
    for tool, definition in zip(tools, shown, strict=True):
        listing = listing_of(bool(tool.confirmed_at), bool(tool.changed_at))
        is_trusted = listing == "confirmed"
        items.append(
            {
                "id": tool.pk,
                "name": tool.name,
                "server": tool.server,
                "listing": listing,
                "first_seen_at": tool.first_seen_at,
                "description": definition.get("description"),
                "schema": definition.get("schema"),
                "annotations": definition.get("annotations"),
                "too_large": reading.too_large(tool),
                "risk": tool.risk if is_trusted else None,
                "sentence": tool.sentence if is_trusted else None,
                "pinned": is_trusted and tool.pinned_json is not None,
                "secret_fields": tool.secret_fields,
            }
        )
    return {"items": items, "next": tools[-1].name if found[request.limit :] else None}
