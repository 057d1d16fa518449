"""The catalogue as people see it."""

from collections.abc import Sequence
from typing import Any

from django.utils.crypto import salted_hmac

from audit.actors import Actor
from common import exactjson
from common.errors import Forbidden, NotFound
from common.steps import Action, compute, select
from policy.catalogue import definitions
from policy.models import Tool

SMALL_ENOUGH_TO_MASK = 16 * 1024
WITHHELD = {"description": "Signoff could not check this definition for secrets, so it is not shown."}


def fingerprint(tool: Tool) -> str:
    """Names the present definition. Keyed, so that it is no way to guess a secret in it."""
    hashes = {name: hash for name, hash in exactjson.loads(tool.hashes_json).items() if hash}
    return salted_hmac("tool", exactjson.canonical([tool.pk, hashes]), algorithm="sha256").hexdigest()[:32]


def too_large(tool: Tool) -> list[str]:
    """The parts of its definition that were not kept."""
    kept = exactjson.loads(tool.definition_json)
    return [name for name, hash in exactjson.loads(tool.hashes_json).items() if hash and not kept[name]]


def _of_workspace(actor: Actor, clauses: str, **params: Any) -> Action[list[Tool]]:
    if actor.kind == "agent":
        raise Forbidden("An agent's token can't read the tool catalogue.")
    where = f"WHERE workspace_id = %(workspace)s AND {clauses}"
    return select(Tool, where, workspace=actor.workspace_id, **params)


def get(actor: Actor, tool_id: int) -> Action[Tool]:
    for tool in (yield from _of_workspace(actor, "id = %(id)s", id=tool_id)):
        return tool
    raise NotFound("There is no such tool, or it is not yours to see.")


def following(actor: Actor, after: str, limit: int) -> Action[list[Tool]]:
    return _of_workspace(actor, "name > %(after)s ORDER BY name LIMIT %(limit)s", after=after, limit=limit)


def masked(texts: list[tuple[str, Sequence[str]]]) -> Action[list[dict[str, Any]]]:
    """Definitions, each given as its JSON and its tool's secret fields."""
    small = sum(len(text) for text, _ in texts) <= SMALL_ENOUGH_TO_MASK
    return (yield from compute(definitions.masked, texts, small=small)) or [WITHHELD] * len(texts)
