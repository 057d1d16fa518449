"""Text as a reader must see it: no character hidden, and none passing for another."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

Kind = Literal["direction", "control", "invisible", "look-alike"]
MOST_EXAMPLES = 3

_WARNINGS: dict[Kind, str] = {
    "direction": "Has characters that change the order in which text is shown",
    "control": "Has control characters",
    "invisible": "Has invisible characters",
    "look-alike": "Has characters that look like others",
}
_UNUSUAL = re.compile(r"[^\n\t -~]")
_WORD = re.compile(r"[^\W\d_]{2,}")
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
_DIRECTION_MARKS = "\u200e\u200f\u061c"
_JOINERS = "\u200c\u200d"
# Printable by Unicode's account, yet drawn as nothing or as a blank.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)
_FLAG = re.compile(
    "\U0001f3f4(?:"
    + "|".join("".join(chr(0xE0000 + ord(c)) for c in tag) for tag in ("gbeng", "gbsct", "gbwls"))
    + ")\U000e007f"
)
# Cyrillic, Greek and Armenian letters that are drawn like Latin ones.
_LIKE_LATIN = frozenset("аеорсухіјѕһԁԛԝӏүАВЕКМНОРСТХУІЈЅԚԜҮοινραυϲϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹօոսհզց")
# These pass for Latin letters, slashes, dots and hyphens wherever they touch ASCII.
_IMITATION = re.compile(
    "[ɑɡǀ\u037e\u2010\u2011\u2024\u2044\u212a\u2215\u29f8ａ-ｚＡ-Ｚ\U0001d400-\U0001d7ff]"
)
_HOST = re.compile(r"(?<![\w.-])[\w-]++(?=(?:\.[\w-]{1,63}){0,4}\.[a-z]{2,}\b)")


@lru_cache(maxsize=4096)
def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def _is_emoji(character: str) -> bool:
    return bool(character) and (
        unicodedata.category(character) == "So"
        or "\U0001f300" <= character <= "\U0001faff"
        or character in "‼⁉ℹ↔⤴⤵◻◼◽◾〰〽"
    )


def _is_foreign(character: str) -> bool:
    """A letter or mark of a script other than Latin, and itself to be seen."""
    return (
        character > "\u058f" and unicodedata.category(character)[0] in "LM" and not _BLANK.match(character)
    ) and _script(character) != "LATIN"


def _belongs(character: str, before: str, after: str) -> bool:
    """Whether emoji, or the spelling of some language, need this unseen character here."""
    if character == "\r":
        return after == "\n"
    if character in "\ufe0e\ufe0f":
        return _is_emoji(before) or after == "\u20e3"
    if character in _JOINERS:
        in_emoji = (_is_emoji(before) or before == "\ufe0f") and _is_emoji(after)
        return in_emoji or (_is_foreign(before) and (_is_foreign(after) or after in " \n"))
    if character in _DIRECTION_MARKS:
        return any(side and unicodedata.bidirectional(side) in ("R", "AL") for side in (before, after))
    if character in "\u00a0\u202f":  # French punctuation, and groups of digits
        return before == "«" or after in tuple("»:;!?%€") or (before.isdigit() and after.isdigit())
    return character == "\u3000" and not (before.isascii() and after.isascii())


def _unseen(text: str) -> Iterator[tuple[int, Kind]]:
    flags = {at for flag in _FLAG.finditer(text) for at in range(*flag.span())}
    for match in _UNUSUAL.finditer(text):
        character, at = match[0], match.start()
        if character.isprintable() and not _BLANK.match(character):
            continue
        # An emoji newer than this Python's tables is "unassigned".
        if at in flags or "\U0001f300" <= character <= "\U0001faff":
            continue
        if _belongs(character, text[at - 1 : at] if at else "", text[at + 1 : at + 2]):
            continue
        if _REORDERING.match(character) or character in _DIRECTION_MARKS:
            yield at, "direction"
        else:
            yield at, "control" if unicodedata.category(character) == "Cc" else "invisible"


def _look_alikes(text: str) -> Iterator[int]:
    for match in _IMITATION.finditer(text):
        sides = text[max(match.start() - 1, 0) : match.start()] + text[match.end() : match.end() + 1]
        if any(side.isascii() and side.isalpha() for side in sides):
            yield match.start()
    if _LIKE_LATIN.isdisjoint(text):
        return
    hosts = {host.start() for host in _HOST.finditer(text)}
    for match in _WORD.finditer(text):
        word = match[0]
        if word.isascii():
            continue
        others = [n for n, letter in enumerate(word) if _script(letter) in ("CYRILLIC", "GREEK", "ARMENIAN")]
        # A letter that is plainly foreign gives the word away: μs, or a Russian ending on an English name.
        if all(word[n] in _LIKE_LATIN for n in others) and (
            any(letter.isascii() for letter in word) or match.start() in hosts
        ):
            yield from (match.start() + n for n in others)


def _suspects(text: str) -> dict[int, Kind]:
    found: dict[int, Kind] = dict.fromkeys(_look_alikes(text), "look-alike")
    found.update(_unseen(text))
    return found


def _code(character: str) -> str:
    return f"U+{ord(character):04X}"


def visible(text: str) -> str:
    """Spell out the characters that a reader could not see, or would take for others."""
    if not _UNUSUAL.search(text):
        return text
    parts, plain_from = [], 0
    for at in sorted(_suspects(text)):
        parts += [text[plain_from:at], f"⟨{_code(text[at])}⟩"]
        plain_from = at + 1
    # Line ends from Windows deserve no warning, but a shell takes the first half for part of a word.
    return ("".join(parts) + text[plain_from:]).replace("\r", "⟨U+000D⟩")


def character_warnings(text: str) -> list[str]:
    """A sentence for each kind of character that `visible` spells out."""
    if not _UNUSUAL.search(text):
        return []
    found: dict[Kind, dict[str, None]] = {}
    for at, kind in _suspects(text).items():
        found.setdefault(kind, {})[text[at]] = None
    warnings = []
    for kind, sentence in _WARNINGS.items():
        if characters := list(found.get(kind, ())):
            examples = [
                f"{_code(each)} {unicodedata.name(each, '').lower()}".strip()
                for each in characters[:MOST_EXAMPLES]
            ]
            more = f" and {len(characters) - len(examples):,} more" if characters[MOST_EXAMPLES:] else ""
            warnings.append(f"{sentence}: {', '.join(examples)}{more}.")
    return warnings


def one_line(text: str, length: int) -> str:
    line = " ".join(visible(text[: 4 * length]).split())
    return line if len(line) <= length and len(text) <= 4 * length else line[: length - 1] + "…"
