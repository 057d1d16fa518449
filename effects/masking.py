"""Replacing literal secrets in text and in JSON values. `secret_spans` says what counts as one."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from effects.secret_names import is_secret_name, may_be_secret_name
from effects.secret_spans import looks_random, secret_spans

__all__ = ["MASK", "is_secret_name", "mask_text", "mask_value", "mask_words", "words_in"]

MASK = "[secret]"
# Given a secret (text, or a number that is a whole field), what stands in for it.
Replace = Callable[[Any], str]

# In a payment, `token` says what is paid.
_CURRENCY = re.compile(r"[A-Z]{2,6}|0x[0-9a-fA-F]{40}")
_WORD = re.compile(r"""[^\s'"`\\/:@=,;.?#()<>\[\]{}|&]+""")
_MASKS = re.compile(rf"{re.escape(MASK)}(?:\W{{1,3}}?{re.escape(MASK)})+")


def _plain_mask(secret: Any) -> str:
    return MASK


def mask_text(text: str, replace: Replace = _plain_mask, name: str = "") -> str:
    """`name` is that of the field whose value `text` is, if there is one."""
    parts, shown_from = [], 0
    for start, end in secret_spans(text, name if name and _holds_secret(name, text) else ""):
        parts += [text[shown_from:start], replace(text[start:end])]
        shown_from = end
    return "".join(parts) + text[shown_from:] if parts else text


def words_in(text: str) -> set[str]:
    """Cut wherever quoting, a path or an address could cut a secret."""
    return set(_WORD.findall(text.lower()))


def mask_words(text: str, words: set[str]) -> str:
    """For secrets that were recognised elsewhere, and are repeated here without what gave them away."""
    return _MASKS.sub(MASK, _WORD.sub(lambda word: MASK if word[0].lower() in words else word[0], text))


def _holds_secret(name: str, text: str) -> bool:
    if is_secret_name(name):
        return not (name == "token" and _CURRENCY.fullmatch(text))
    return may_be_secret_name(name) and looks_random(text) and " " not in text and name.lower() != "key"


def mask_value(value: Any, replace: Replace = _plain_mask, name: str = "") -> Any:
    """A copy of a JSON value, of the same shape."""
    if isinstance(value, str):
        return mask_text(value, replace, name)
    if isinstance(value, dict):
        return _mask_object(value, replace)
    if isinstance(value, list | tuple):
        return [
            mask_value(item, replace, _option(value[n - 1]) or name if n else name)
            for n, item in enumerate(value)
        ]
    if name and isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return replace(value) if is_secret_name(name) else value
    return value


def _option(word: Any) -> str:
    """In a list of arguments, an option names the word after it."""
    return word if isinstance(word, str) and word.startswith("--") and "=" not in word else ""


def _mask_object(fields: dict[Any, Any], replace: Replace) -> dict[Any, Any]:
    # As in {"name": "DB_PASSWORD", "value": "…"}.
    label = fields.get("name") or fields.get("key") or fields.get("Name") or fields.get("Key")
    masked: dict[Any, Any] = {}
    for key, item in fields.items():
        name = label if key in ("value", "Value") and isinstance(label, str) else str(key)
        shown = mask_text(key, replace) if isinstance(key, str) else key
        while shown != key and (shown in masked or shown in fields):
            shown = f"{shown} ({len(masked)})"  # two masked names must not become one field
        masked[shown] = mask_value(item, replace, name)
    return masked
