"""Agents' text as HTML: escaped, with hidden characters marked, and highlighted where it is code."""

import re
from collections.abc import Iterable
from functools import cache
from html import escape
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from effects.text import visible

# Highlighting is slow, and only helps with what can be taken in at a glance.
LONGEST_HIGHLIGHTED = 4000
LINES_PER_CHUNK = 100

_SPELLED_OUT = re.compile(r"⟨U\+[0-9A-F]{4,6}⟩")
_MASKED = re.compile(r"\[secret(-[0-9a-f]{12})?\]")
_BEFORE_A_COMMAND = {"", "&&", "||", "|", ";", "&", "(", "$(", "do", "then", "else", "if", "while", "sudo"}
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
# No class fades anything: a lexer that mistook code for a comment would hide it.
_CLASSES = [
    (Token.Keyword, "keyword"),
    (Token.Operator, "keyword"),
    (Token.Punctuation, "keyword"),
    (Token.Name.Tag, "name"),
    (Token.Name.Variable, "name"),
    (Token.Literal.String, "string"),
    (Token.Literal.Number, "name"),
]


def _marked(visible_text: str) -> str:
    html = escape(visible_text, quote=False)
    html = _MASKED.sub(r'<mark class="masked">\g<0></mark>', html) if "[secret" in html else html
    return _SPELLED_OUT.sub(r"<mark>\g<0></mark>", html) if "⟨" in html else html


def as_text(text: str) -> SafeString:
    return mark_safe(_marked(visible(text)))


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


def as_code(text: str, language: str | None) -> SafeString:
    text = visible(text)
    if not language or len(text) > LONGEST_HIGHLIGHTED or "⟨" in text or "[secret" in text:
        return mark_safe(_marked(text))
    tokens: list[Any] = [token[1:] for token in _lexer(language).get_tokens_unprocessed(text)]
    # What is shown must be what runs, whatever the lexer does.
    if "".join(piece for _, piece in tokens) != text:
        return mark_safe(_marked(text))
    html, starts_command = [], True
    for kind, piece in tokens:
        name = next((name for family, name in _CLASSES if kind in family), None)
        if language == "json" and kind in Token.Punctuation:
            name = None
        elif language == "bash" and (piece.strip() or "\n" in piece):
            if name is None and piece.strip():
                name = "program" if starts_command else "name" if piece.startswith("-") else None
            starts_command = piece.strip() in _BEFORE_A_COMMAND
        html.append(f'<span class="{name}">{_marked(piece)}</span>' if name else _marked(piece))
    return mark_safe("".join(html))


def with_targets(sentence: str, targets: Iterable[str]) -> SafeString:
    """Sets off what a sentence acts on, which came from the call, from Signoff's own words around it."""
    longest_first = sorted({target for target in targets if target}, key=len, reverse=True)
    if not longest_first:
        return mark_safe(_marked(sentence))
    pieces = re.split(rf"(?<!\S)({'|'.join(map(re.escape, longest_first))})(?!\w)", sentence)
    return mark_safe(
        "".join(f"<b>{_marked(piece)}</b>" if n % 2 else _marked(piece) for n, piece in enumerate(pieces))
    )


def with_target(sentence: str, target: str) -> SafeString:
    before, found, after = sentence.partition(f" {target}")
    return mark_safe(f"{_marked(before)}<b>{_marked(found)}</b>{_marked(after)}")


def as_diff(diff: str) -> SafeString:
    """A line for each line, in chunks that the browser need not lay out until they are near the screen."""
    rows, old, new = [], 0, 0
    lines = _marked(visible(diff)).removesuffix("\n").split("\n")
    if len(lines) > 1 and lines[0].startswith("--- ") and lines[1].startswith("+++ "):
        del lines[:2]
    for line in lines:
        sign = line[:1]
        if sign not in ("+", "-", " "):
            if hunk := _HUNK.match(line):
                old, new = int(hunk[1]), int(hunk[2])
            elif sign == "@":
                old = new = 0
            rows.append(f'<div class="hunk">{line}</div>')
            continue
        number = (old if sign == "-" else new) or ""
        old += bool(old) and sign != "+"
        new += bool(new) and sign != "-"
        kind = {"+": "added", "-": "removed", " ": "kept"}[sign]
        rows.append(f'<div class="{kind}" data-line="{number}">{line}</div>')
    starts = range(0, len(rows), LINES_PER_CHUNK)
    return mark_safe(
        "".join(f"<div>{''.join(rows[start : start + LINES_PER_CHUNK])}</div>" for start in starts)
    )
