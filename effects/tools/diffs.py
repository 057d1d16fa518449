"""Unified diffs in nearly linear time. One may be longer than the shortest, but it is always true."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from io import StringIO
from itertools import pairwise
from typing import NamedTuple

from effects.masking import mask_text

CONTEXT_LINES = 3
LONGEST_DIFF = 400_000
_NO_NEWLINE = "\n\\ No newline at end of file\n"
_NO_LINE_END = "\n\\ No line end here: what follows in the file is on the same line\n"
# difflib is thorough but can take cubic time, so it gets only small gaps, and not in a huge file.
SMALL_GAP = 400
HUGE_FILE_LINES = 20_000
MOST_PASSES = 4


class Change(NamedTuple):
    """Lines `old_start:old_end` become lines `new_start:new_end`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def lines_of(text: str) -> list[str]:
    """With their ends. Only a line feed ends a line, as in an editor's numbering."""
    return StringIO(text, newline="\n").readlines()


class Diff:
    def __init__(self) -> None:
        self.added = self.removed = 0
        self._rows: list[str] = []

    def compare(self, before: str, after: str, first_line: int = 1) -> None:
        """Adds a stretch of the file. Stretches must come in order."""
        old, new = lines_of(before), lines_of(after)
        shift = first_line - 1 + self.added - self.removed
        shown_old, shown_new = _masked(before, old), _masked(after, new)
        for hunk in _hunks(changes(old, new)):
            lead = min(CONTEXT_LINES, hunk[0].old_start)
            trail = min(CONTEXT_LINES, len(old) - hunk[-1].old_end)
            at = hunk[0].old_start - lead
            old_range = _range(first_line - 1 + at, hunk[-1].old_end + trail - at)
            new_at = hunk[0].new_start - lead
            self._rows.append(
                f"@@ -{old_range} +{_range(shift + new_at, hunk[-1].new_end + trail - new_at)} @@\n"
            )
            for change in hunk:
                self._add(" ", shown_old[at : change.old_start])
                self._add_change(change, shown_old, shown_new)
                at = change.old_end
            self._add(" ", shown_old[at : at + trail])

    def compare_unplaced(self, heading: str, before: str, after: str) -> None:
        """For pieces of text whose place in the file is not known."""
        if not (before and after) or before.endswith("\n") == after.endswith(
            "\n"
        ):  # or lines are joined or split
            before, after = (text.removesuffix("\n") + "\n" if text else "" for text in (before, after))
        old, new = lines_of(before), lines_of(after)
        shown_old, shown_new = _masked(before, old), _masked(after, new)
        start = len(self._rows)
        self._rows.append(f"@@ {heading} @@\n")
        at = 0
        for change in changes(old, new):
            self._add(" ", shown_old[at : change.old_start])
            self._add_change(change, shown_old, shown_new)
            at = change.old_end
        self._add(" ", shown_old[at:])
        self._rows = [
            _NO_LINE_END if row == _NO_NEWLINE and n > start else row for n, row in enumerate(self._rows)
        ]

    def text(self, old_name: str, new_name: str) -> tuple[str | None, bool]:
        """The diff, and whether it was cut."""
        if not self._rows:
            return None, False
        body = "".join(self._rows)
        if is_cut := len(body) > LONGEST_DIFF:
            kept = body[:LONGEST_DIFF]
            kept = kept if kept.endswith("\n") else f"{kept}…\n"
            left_out = len(body) - LONGEST_DIFF
            body = f"{kept}\\ The diff is cut here: {left_out:,} more characters are not shown\n"
        return f"--- {old_name}\n+++ {new_name}\n{body}", is_cut

    def _add_change(self, change: Change, old: list[str], new: list[str]) -> None:
        self._add("-", old[change.old_start : change.old_end])
        self._add("+", new[change.new_start : change.new_end])
        self.removed += change.old_end - change.old_start
        self.added += change.new_end - change.new_start

    def _add(self, sign: str, lines: list[str]) -> None:
        self._rows.append(sign.join(["", *lines]))
        if lines and not lines[-1].endswith("\n"):
            self._rows.append(_NO_NEWLINE)


def _range(start: int, length: int) -> str:
    return f"{start + bool(length)},{length}"


def _masked(text: str, lines: list[str]) -> list[str]:
    """Line for line. Lines are compared before masking, so that a changed secret still shows as a change."""
    masked = lines if (shown := mask_text(text)) == text else lines_of(shown)
    if len(masked) == len(lines):
        return masked
    # A secret of several lines has become one mark.
    aligned = list(lines)
    for old_start, old_end, new_start, new_end in changes(lines, masked):
        if room := old_end - old_start:
            marks = [line.removesuffix("\n") for line in masked[new_start:new_end]]
            marks = [*marks[: room - 1], " ".join(marks[room - 1 :])]
            aligned[old_start:old_end] = [f"{mark or '…'}\n" for mark in marks + [""] * (room - len(marks))]
    return aligned


def _hunks(found: list[Change]) -> list[list[Change]]:
    hunks: list[list[Change]] = []
    for change in found:
        if hunks and change.old_start - hunks[-1][-1].old_end <= 2 * CONTEXT_LINES:
            hunks[-1].append(change)
        else:
            hunks.append([change])
    return hunks


def changes(old: list[str], new: list[str]) -> list[Change]:
    return list(_changes(old, new, Change(0, len(old), 0, len(new)), MOST_PASSES))


def _changes(old: list[str], new: list[str], gap: Change, passes: int) -> Iterator[Change]:
    """Lines that occur once on each side hold the two together, and the gaps between them are compared."""
    a, a_end, b, b_end = gap
    while a < a_end and b < b_end and old[a] == new[b]:
        a, b = a + 1, b + 1
    while a < a_end and b < b_end and old[a_end - 1] == new[b_end - 1]:
        a_end, b_end = a_end - 1, b_end - 1
    if a == a_end and b == b_end:
        return
    left, right = old[a:a_end], new[b:b_end]
    if set(left).isdisjoint(right):
        yield Change(a, a_end, b, b_end)
    elif len(left) * len(right) <= SMALL_GAP and len(old) < HUGE_FILE_LINES:
        for tag, i, i_end, j, j_end in SequenceMatcher(None, left, right, autojunk=False).get_opcodes():
            if tag != "equal":
                yield Change(a + i, a + i_end, b + j, b + j_end)
    elif passes and (anchors := _anchors(left, right)):
        for (i, j), (i_end, j_end) in pairwise([(-1, -1), *anchors, (len(left), len(right))]):
            if i_end - i > 1 or j_end - j > 1:
                yield from _changes(old, new, Change(a + i + 1, a + i_end, b + j + 1, b + j_end), passes - 1)
    elif len(left) == len(right):
        yield from (
            Change(a + n, a + n + 1, b + n, b + n + 1) for n in range(len(left)) if left[n] != right[n]
        )
    else:
        yield Change(a, a_end, b, b_end)


def _anchors(left: list[str], right: list[str]) -> list[tuple[int, int]]:
    """The longest run of unique lines that both sides have in the same order."""
    in_left, in_right = Counter(left), Counter(right)
    places = {line: j for j, line in enumerate(right) if in_right[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(left) if in_left[line] == 1 and line in places]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run, wanted = [], len(ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            run.append(pair)
            wanted -= 1
    return run[::-1]
