"""Which command or statement of a call each finding belongs to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from effects.analysis import Part
from effects.summary import Finding

# What is no program's command starts with a bracket, which a program's name never does unquoted.
UNREADABLE = "(unreadable)"


@dataclass(slots=True)
class Draft:
    """A part before it is masked. `text` becomes the input field `name`."""

    name: str
    text: str
    subcommand: str = ""
    found: list[Finding] = field(default_factory=list)
    # Further fields, masked already.
    more: dict[str, Any] | None = None


def finished(
    drafts: list[Draft], rest: dict[str, str], found: list[Finding], masked: Callable[[str], str]
) -> list[Part]:
    """What no draft accounts for makes one more part, whose fields are `rest`."""
    if not (drafts or rest):
        return []
    positions: dict[Finding, int] = {}
    # By identity: a finding that no draft holds may be equal to one that a draft does.
    places = {id(each): positions.setdefault(each, len(positions)) for each in found}
    unclaimed = places.copy()
    parts: dict[tuple[object, ...], Part] = {}
    for draft in drafts:
        effects = []
        for each in map(id, draft.found):
            if each in places:
                effects.append(places[each])
                unclaimed.pop(each, None)
        if len(effects) > 1:
            effects = sorted(set(effects))
        key = (draft.name, draft.text, draft.subcommand, *effects)
        if key not in parts:
            text, subcommand = masked(draft.text), draft.subcommand
            if text != draft.text and not set(subcommand.split()) <= set(text.split()):
                subcommand = ""
            parts[key] = Part({draft.name: text, **(draft.more or {})}, subcommand, effects)
    if others := set(unclaimed.values()):
        return [
            Part({name: masked(text) for name, text in rest.items()}, "", sorted(others)),
            *parts.values(),
        ]
    return list(parts.values())
