"""What an edit changes, place by place."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from approvals.pages import code
from approvals.pages.editing.boxes import SPELLED_OUT, show_json
from approvals.pages.editing.fields import ABSENT, Path
from common import exactjson
from effects.masking import mask_text
from effects.text import visible
from effects.tools.diffs import Diff, changes

MOST_CHANGES = 50
LONGEST_LINE = 20_000

_PIECE = re.compile(rf"{SPELLED_OUT.pattern}|[\w.]+|.")


class Change(NamedTuple):
    label: str
    note: str
    html: SafeString


def difference(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    found = list(islice(_changed((), before, after), MOST_CHANGES + 1))
    if len(found) > MOST_CHANGES:
        found = [((), before, after)]
    return [_shown(*each) for each in found]


def labelled(path: Path) -> str:
    return " › ".join(
        f"item {step + 1}" if isinstance(step, int) else mask_text(step) or '""' for step in path
    )


def _changed(path: Path, before: Any, after: Any) -> Iterator[tuple[Path, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from _changed((*path, name), before.get(name, ABSENT), after.get(name, ABSENT))
    elif isinstance(before, list) and isinstance(after, list):
        old, new = ([exactjson.dumps(item) for item in side] for side in (before, after))
        for old_start, old_end, new_start, new_end in changes(old, new):
            paired = min(old_end - old_start, new_end - new_start)
            for n in range(paired):
                yield from _changed((*path, new_start + n), before[old_start + n], after[new_start + n])
            yield from (((*path, n), before[n], ABSENT) for n in range(old_start + paired, old_end))
            yield from (((*path, n), ABSENT, after[n]) for n in range(new_start + paired, new_end))
    elif before is ABSENT or after is ABSENT or exactjson.encode(before) != exactjson.encode(after):
        yield path, before, after


def _shown(path: Path, before: Any, after: Any) -> Change:
    label = labelled(path) or "The whole input"
    note = "added" if before is ABSENT else "removed" if after is ABSENT else ""
    # Quotes show what could not be seen without them: a change of type, emptiness, a space at the end.
    is_text = all(
        isinstance(side, str) and side and ("\n" in side.strip() or side == side.strip())
        for side in (before, after)
        if side is not ABSENT
    )
    old, new = ("" if side is ABSENT else side if is_text else show_json(side) for side in (before, after))
    if "\n" not in old + new and len(old + new) <= LONGEST_LINE:
        return Change(label, note, _within_a_line(old, new))
    if not (old.endswith("\n") or new.endswith("\n")):
        old, new = (side and f"{side}\n" for side in (old, new))
    diff = Diff()
    diff.compare(old, new)
    return Change(label, note, code.as_diff(diff.text("", "")[0] or ""))


def _within_a_line(before: str, after: str) -> SafeString:
    old, new = ([piece[0] for piece in _PIECE.finditer(visible(side))] for side in (before, after))
    found = changes(old, new)
    rows = [
        ("removed", "-", _with_spans(old, [(each.old_start, each.old_end) for each in found], "del")),
        ("added", "+", _with_spans(new, [(each.new_start, each.new_end) for each in found], "ins")),
    ]
    html = "".join(format_html('<div class="{}" data-line="{}">{}</div>', *row) for row in rows if row[2])
    return SafeString(f"<div>{html}</div>")


def _with_spans(pieces: list[str], spans: list[tuple[int, int]], tag: str) -> SafeString:
    html, at = [], 0
    for start, end in spans:
        html.append(code.as_text("".join(pieces[at:start])))
        if end > start:
            html.append(SafeString(f"<{tag}>{code.as_text(''.join(pieces[start:end]))}</{tag}>"))
        at = end
    return SafeString("".join([*html, code.as_text("".join(pieces[at:]))]))
