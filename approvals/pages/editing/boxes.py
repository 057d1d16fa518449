"""Values as text in a box, and back. A browser drops NUL and rewrites line ends, so neither goes in as is."""

import json
import re
import unicodedata
from collections import Counter
from typing import Any

from common import exactjson
from common.errors import Refusal
from effects.text import one_line, visible

LONGEST_NUMBER = 400
# Indentation can multiply the size of deeply nested JSON.
MOST_INDENTED_VALUES = 50_000

SPELLED_OUT = re.compile(r"⟨U\+([0-9A-F]{4,6})⟩")
_ONLY_LOOKS_SPELLED = re.compile(r"⟨(?=U\+[0-9A-F]{4,6}⟩)")
_AMBIGUOUS = re.compile(r"[+-]? *[1-9]\d{0,2},\d{3}")
_NUMBER = re.compile(
    r"""(?P<sign>[+-]?)\ *
    (?P<whole>\d*|[1-9]\d{0,2}(?P<gap>[ _'’,.])\d{3}(?:(?P=gap)\d{3})*)
    (?:(?!(?P=gap))[.,](?P<fraction>\d*))?
    (?P<exponent>[eE][+-]?\d{1,3})?""",
    re.VERBOSE,
)


class Unreadable(Exception):
    """What was typed is no value. The message is for the person who typed it."""


def has_crlf(text: str) -> bool:
    """Whether every line ends so. Where only some do, the box spells their CR out."""
    return 0 < text.count("\n") == text.count("\r\n")


def _spelled(text: str) -> str:
    return visible(_ONLY_LOOKS_SPELLED.sub("⟨U+27E8⟩", text))


def _character(spelled: re.Match[str]) -> str:
    code = int(spelled[1], 16)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise Unreadable(f"{spelled[0]} is not a character.")
    return chr(code)


def show_text(text: str) -> str:
    return _spelled(text.replace("\r\n", "\n") if has_crlf(text) else text)


def read_text(typed: str, before: str) -> str:
    return SPELLED_OUT.sub(_character, typed.replace("\n", "\r\n") if has_crlf(before) else typed)


def show_json(value: Any) -> str:
    text = exactjson.dumps(value)
    if text.count(",") <= MOST_INDENTED_VALUES:
        text = exactjson.pretty(value)
    return SPELLED_OUT.sub(lambda spelled: json.dumps(_character(spelled))[1:-1], _spelled(text))


def read_json(typed: str) -> Any:
    try:
        # This parser says where a mistake is, and sees a name that is given twice.
        json.loads(typed, object_pairs_hook=_refuse_repeats, parse_int=str, parse_float=str)
        return exactjson.parse(typed)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Unreadable(f"This is not JSON. {cause} at line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise Unreadable(f"The JSON is nested more than {exactjson.MAX_DEPTH} levels deep.") from None
    except Refusal as refusal:
        raise Unreadable(refusal.detail) from None


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise Unreadable(f"“{one_line(name, 80)}” is given twice. Keep one.")


def read_number(typed: str, *, whole: bool) -> int | exactjson.Number:
    if len(typed) > LONGEST_NUMBER:
        raise Unreadable(f"A number can have {LONGEST_NUMBER} characters at most.")
    text = "".join(str(unicodedata.decimal(each, each)) for each in " ".join(typed.split())).replace("−", "-")
    if _AMBIGUOUS.fullmatch(text):
        raise Unreadable(f"{text} could mean {text.replace(',', '')} or {text.replace(',', '.')}. Type one.")
    parts = _NUMBER.fullmatch(text)
    if not parts or not (parts["whole"] or parts["fraction"]):
        raise Unreadable(f"Type a number, such as {'1200' if whole else '1200 or 12.5'}.")
    digits = parts["sign"].strip("+") + str(int(re.sub(r"\D", "", parts["whole"]) or 0))
    rest = (f".{parts['fraction']}" if parts["fraction"] else "") + (parts["exponent"] or "")
    if not rest:
        return int(digits)
    number = exactjson.Number(digits + rest)
    if not whole:
        return number
    # To many people 1.000 is a thousand.
    if number != int(number) or len(parts["fraction"] or "") == 3:
        raise Unreadable("Type a whole number, with no point or comma.")
    return int(number)
