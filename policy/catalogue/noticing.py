"""Tools enter the catalogue as agents use or report them. A changed definition ends an admin's trust."""

from typing import Any
from uuid import UUID

from django.utils import timezone

from accounts.access import require_agent
from audit.actors import Actor
from audit.log import Entry, append
from common import exactjson
from common.steps import Action, Query, atomic, select
from effects.masking import mask_text
from policy.catalogue.definitions import Sighting, differing
from policy.catalogue.entries import Catalogue, Listed, is_built_in
from policy.models import Tool

MOST_TOOLS = 2000
FROM_THE_START = UUID(int=0)

_LOCK = "SELECT 1 FROM pg_advisory_xact_lock(hashtextextended('catalogue', %(workspace)s))"
_INSERT = f"""INSERT INTO policy_tool (workspace_id, name, server, first_seen_at, defined_by, definition_json,
  hashes_json)
SELECT %(workspace)s, %(name)s, %(server)s, now(), %(agent)s, %(definition)s, %(hashes)s
WHERE (SELECT count(*) FROM policy_tool WHERE workspace_id = %(workspace)s) < {MOST_TOOLS} RETURNING 1"""


def notice(actor: Actor, catalogue: Catalogue, seen: Sighting) -> Action[bool]:
    """False if the catalogue has it already, which takes no statement to find out."""
    require_agent(actor)
    if is_built_in(seen.name):
        return False
    hashes, entry = seen.hashes(), catalogue.entries.get(seen.name)
    if not differing(entry.hashes, hashes) if entry else catalogue.is_full:
        return False
    stored = yield from atomic(_record(actor, seen, hashes))
    if stored is None:
        catalogue.is_full = True
    else:
        # If this ended the trust, the epoch has moved, and nothing can be written by this copy any more.
        catalogue.entries[seen.name] = (entry or Listed("unconfirmed"))._replace(hashes=stored)
    return True


def locked(workspace_id: int, name: str) -> Action[Tool | None]:
    """Inside a transaction. The lock is the workspace's, so that it also holds the cap."""
    yield Query(_LOCK, {"workspace": workspace_id})
    where = "WHERE workspace_id = %(workspace)s AND name = %(name)s"
    return next(iter((yield from select(Tool, where, workspace=workspace_id, name=name))), None)


def update(actor: Actor, tool: Tool, entry: Entry, fields: dict[str, Any]) -> Action[None]:
    assignments = ", ".join(f"{name} = %({name})s" for name in fields)
    yield Query(
        f"UPDATE policy_tool SET {assignments} WHERE id = %(id)s RETURNING 1", fields | {"id": tool.pk}
    )
    yield from append(actor, entry)


def _record(actor: Actor, seen: Sighting, told: dict[str, str]) -> Action[dict[str, str] | None]:
    tool = yield from locked(actor.workspace_id, seen.name)
    if tool is None:
        server = mask_text(seen.server)
        row = {"workspace": actor.workspace_id, "name": seen.name, "server": server, "agent": actor.name}
        row |= {"definition": exactjson.dumps(seen.kept()), "hashes": exactjson.dumps(told)}
        if not (yield Query(_INSERT, row)):
            return None
        yield from append(actor, Entry("tool.seen", {"tool": seen.name}))
        return told
    hashes: dict[str, str] = exactjson.loads(tool.hashes_json)
    if parts := differing(hashes, told):
        hashes |= told
        definition_json = exactjson.dumps(exactjson.loads(tool.definition_json) | seen.kept())
        fields: dict[str, Any] = {"definition_json": definition_json, "hashes_json": exactjson.dumps(hashes)}
        fields |= {"defined_by": actor.name, "server": tool.server or mask_text(seen.server)}
        kind = "tool.redefined"
        if tool.confirmed_at:
            fields["redefined_at"] = timezone.now()
        if tool.confirmed_at and not tool.changed_at:
            kind = "tool.changed"
            fields |= {"changed_at": timezone.now(), "changed_by": actor.name}
            fields |= {"changed_json": definition_json, "reassessed_to": FROM_THE_START}
        yield from update(actor, tool, Entry(kind, {"tool": tool.name, "parts": parts}), fields)
    return hashes
