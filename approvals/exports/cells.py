"""Text for a spreadsheet's cell: it stays text, and fits."""

import re

from effects.text import visible

# Excel's limits. It counts in UTF-16.
LONGEST_CELL = 32_767
MOST_LINE_BREAKS = 253
_ROOM_FOR_NOTE = 100

# Set to another separator, a spreadsheet starts a cell after any semicolon, tab or line break.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\n]))(?=[ "\u00a0\u202f\u3000]*+[-=+@＝＋－＠−])""")
# Excel would round it, drop its zeros, or make it a date or a truth value.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NOT_TEXT = re.compile(
    rf"""\s*+(?:'|(?:true|false)\s*$|(?!(?:0|[1-9]\d{{0,10}})$)(?=\D*\d)
    (?:{_MONTH}|[ap]m|[\d\s.,:/%$€£¥()e+-])++$)""",
    re.IGNORECASE | re.VERBOSE,
)
_LINES = re.compile(rf"(?:[^\n]*+\n){{{MOST_LINE_BREAKS}}}[^\n]*+(?=\n)")


def cell(text: str | None) -> str:
    """An apostrophe goes before whatever a spreadsheet would not leave alone."""
    if not text:
        return ""
    shown = _FORMULA.sub("'", visible(text[: LONGEST_CELL + 1].replace("\r\n", "\n")))
    if _NOT_TEXT.match(shown) and not (shown[0] == "'" != text[0]):
        shown = "'" + shown
    if len(text) <= LONGEST_CELL and _fits(shown):
        return shown
    lines = _LINES.match(shown)
    units = (lines[0] if lines else shown).encode("utf-16-le")[: 2 * (LONGEST_CELL - _ROOM_FOR_NOTE)]
    note = f"[Shortened from {len(text):,} characters. The JSON Lines export has them all.]"
    return f"{units.decode('utf-16-le', 'ignore')} {note}"


def _fits(text: str) -> bool:
    return text.count("\n") <= MOST_LINE_BREAKS and len(text.encode("utf-16-le")) <= 2 * LONGEST_CELL
