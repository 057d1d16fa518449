"""Many findings in one line: the gravest first, and what is left out is counted."""

import re
from typing import NamedTuple

from effects.analysis import SEVERITY, VERBS

LONGEST_SUMMARY = 240
LONGEST_NAME = 100
MOST_NAMES = 3

# Before a target such as data/**, these words say what its stars do.
EVERYTHING_IN, PICKED_FROM, FILES_IN = "everything in ", "what is picked from ", "files in "
_KIND = re.compile(
    r"\bthe (?:[a-z]+ )?(?:table|view|index|schema|database|sequence|function|procedure|trigger|type|role"
    r"|user|extension|column|collection|key|branch|tag|remote|container|image|volume|service|package|folder"
    r"|file)(?= $)"
)


class Finding(NamedTuple):
    verb: str
    # The sentence is `before + target + after`. Findings that differ only in their target share one.
    before: str
    target: str
    after: str
    reversible: bool | None
    known: bool
    path: bool = False
    configures: bool = False

    @property
    def name(self) -> str:
        """The target as a sentence gives it."""
        if self.before.endswith((EVERYTHING_IN, PICKED_FROM, FILES_IN)):
            return self.target.removesuffix("/**") or "/"
        return self.target


def summarise(found: list[Finding]) -> str:
    changes = [each for each in found if each.verb != "read"]
    groups: dict[tuple[str, str], list[str]] = {}
    for each in sorted(changes or found, key=_order):
        groups.setdefault((each.before, each.after), []).append(each.name)
    sentences: list[str] = []
    left_out = 0
    for (before, after), targets in groups.items():
        if left_out or (
            sentences and sum(map(len, sentences)) + len(before) + len(after) > LONGEST_SUMMARY - 40
        ):
            left_out += len(targets)
            continue
        if len(targets) > 1:
            before = _KIND.sub(
                lambda kind: kind[0] + ("es" if kind[0].endswith(("x", "ch")) else "s"), before
            )
            after = re.sub(r",? and everything in (it|them)\b", ", and everything in them", after)
        sentence = f"{before}{_listed(targets)}{after}"
        sentences.append(sentence if sentence.endswith(("?", "…")) else f"{sentence}.")
    if left_out:
        sentences.append(f"And {left_out:,} more {'effect' if left_out == 1 else 'effects'}.")
    if any(each.reversible is False for each in changes):
        sentences.append("Can't be undone.")
    return " ".join(sentences) or "Changes nothing."


def _order(finding: Finding) -> tuple[bool, int]:
    """A setting means little until one knows what it is a setting for."""
    return finding.after.startswith(", which can change what"), -SEVERITY[VERBS[finding.verb][0]]


def _listed(targets: list[str]) -> str:
    names = [_shortened(target) for target in targets[:MOST_NAMES]]
    while len(names) > 1 and sum(map(len, names)) > 1.2 * LONGEST_NAME:
        names.pop()
    if len(targets) > len(names):
        names.append(f"{len(targets) - len(names):,} more")
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _shortened(name: str) -> str:
    """From the middle: both ends of a path or a command matter."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
