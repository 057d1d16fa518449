from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Actor:
    """Who does something, in which workspace, and through what (api, browser, slack, command, timer)."""

    kind: Literal["agent", "person", "system"]
    id: int | None
    name: str
    workspace_id: int
    channel: str
    roles: frozenset[str] = frozenset()
    max_pending: int = 0


def system(workspace_id: int, channel: str) -> Actor:
    return Actor("system", None, "Signoff", workspace_id, channel)
