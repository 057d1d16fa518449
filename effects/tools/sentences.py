"""An admin's sentence for a tool, such as "Refund {amount} to {customer.name}", filled in from a call."""

import re
from collections.abc import Iterator
from typing import Any

from common import exactjson
from effects.findings import shown

LONGEST_SENTENCE = 200
LONGEST_VALUE = 80
MOST_OTHERS = 4

_SLOT = re.compile(r"\{ ?([\w$@-]+(?:\.[\w$@-]+)*) ?\}")
# Anything else is quoted, so that an agent's words can't pass for the admin's.
_ONE_WORD = re.compile(r"[\w@/#+-]+(?:[.:][\w@/#+-]+)*|\[secret\]", re.ASCII)
_QUOTES = str.maketrans(dict.fromkeys('“”„‟"＂″〝〞❝❞', "'"))
_MISSING = object()


def slots(sentence: str) -> list[str]:
    return _SLOT.findall(sentence)


def fault(sentence: str) -> str:
    if len(sentence) > LONGEST_SENTENCE:
        return f"It has {len(sentence):,} characters, and may have {LONGEST_SENTENCE}"
    if not sentence.isprintable():
        return "It has a character that can't be seen"
    if stray := re.search(r"\{[^{}]*\}|[{}]", _SLOT.sub("", sentence)):
        return f"Braces can only hold a field's name, such as {{amount}} or {{card.brand}}, unlike {stray[0]}"
    return ""


def filled(sentence: str, values: dict[str, Any]) -> str:
    """`values` are masked. Those that the sentence leaves out follow it."""

    def fill(slot: re.Match[str]) -> str:
        value: Any = values
        for name in slot[1].split("."):
            value = value.get(name, _MISSING) if isinstance(value, dict) else _MISSING
        return f"({slot[1]} is missing)" if value is _MISSING else _spelled(value)

    text = _SLOT.sub(fill, sentence) + ("" if sentence.endswith((".", "!", "?")) else ".")
    others = list(_left_out(values, [slot.split(".") for slot in slots(sentence)], ""))
    named = [f"{_spelled(name)}: {_spelled(value)}" for name, value in others[:MOST_OTHERS]]
    more = f" and {len(others) - MOST_OTHERS:,} more" if others[MOST_OTHERS:] else ""
    return f"{text} With {', '.join(named)}{more}." if others else text


def _left_out(values: dict[str, Any], paths: list[list[str]], above: str) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        below = [path[1:] for path in paths if path[0] == name]
        if [] in below:
            continue
        if below and isinstance(value, dict):
            yield from _left_out(value, below, f"{above}{name}.")
        else:
            yield above + name, value


def _spelled(value: Any) -> str:
    if isinstance(value, list) and value:
        more = f" and {len(value) - MOST_OTHERS:,} more" if value[MOST_OTHERS:] else ""
        items = (exactjson.dumps(each) if isinstance(each, list) else each for each in value[:MOST_OTHERS])
        return f"[{', '.join(map(_spelled, items))}{more}]"
    text = shown(value if isinstance(value, str) else exactjson.dumps(value), LONGEST_VALUE)
    return text if _ONE_WORD.fullmatch(text) else f"“{text.translate(_QUOTES)}”"
