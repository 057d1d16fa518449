"""JSON that changes no value. What can't be written exactly is refused, and fractions are read as Decimal."""

import json
import math
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

from .errors import InvalidInput

MAX_NESTING = 64


def loads(data: bytes) -> Any:
    return json.loads(data, parse_float=Decimal)


def dumps(value: object) -> bytes:
    parts: list[str] = []
    _write(value, parts, ())
    try:
        return "".join(parts).encode()
    except UnicodeEncodeError:
        raise InvalidInput("The call holds text that is not valid Unicode (a lone surrogate).") from None


def check(value: object, path: tuple[str | int, ...]) -> None:
    """Raises what `dumps` would, for a value that sits at `path`."""
    _write(value, [], path)


def _write(value: object, parts: list[str], path: tuple[str | int, ...]) -> None:
    if isinstance(value, str):
        parts.append(encode_basestring(value))
    elif value is None or isinstance(value, bool):
        parts.append("null" if value is None else "true" if value else "false")
    elif isinstance(value, int):
        parts.append(int.__repr__(value))
    elif isinstance(value, float) and math.isfinite(value):
        parts.append(float.__repr__(value))
    elif isinstance(value, Decimal) and value.is_finite():
        parts.append(str(value))
    elif isinstance(value, float | Decimal):
        raise refusal(path, f"is {value}, which JSON can't hold")
    elif not isinstance(value, dict | list | tuple):
        raise refusal(path, f"is of type {type(value).__name__}, which a reviewer can't be shown faithfully")
    elif len(path) >= MAX_NESTING:
        raise refusal(path[:2], f"is nested more than {MAX_NESTING} deep")
    elif isinstance(value, dict):
        parts.append("{")
        for index, (key, item) in enumerate(value.items()):
            if not isinstance(key, str):
                raise refusal(path, f"has a key of type {type(key).__name__}; keys must be text")
            parts.append(f"{',' if index else ''}{encode_basestring(key)}:")
            _write(item, parts, (*path, key))
        parts.append("}")
    else:
        parts.append("[")
        for index, item in enumerate(value):
            if index:
                parts.append(",")
            _write(item, parts, (*path, index))
        parts.append("]")


def refusal(path: tuple[str | int, ...], cause: str) -> InvalidInput:
    return InvalidInput(f"{'.'.join(map(str, path)) or 'The value'} {cause}.")


def numbers_like(sent: Any, received: Any) -> Any:
    """`received` with its numbers as plain floats, except where a Decimal was sent or a float would round."""
    if isinstance(received, dict):
        fields = sent if isinstance(sent, dict) else {}
        return {key: numbers_like(fields.get(key), item) for key, item in received.items()}
    if isinstance(received, list):
        items = sent if isinstance(sent, list | tuple) and sent else [None]
        return [numbers_like(items[min(index, len(items) - 1)], item) for index, item in enumerate(received)]
    if isinstance(sent, Decimal):
        return Decimal(received) if type(received) is int else received
    if isinstance(received, Decimal) and Decimal(repr(float(received))) == received:
        return float(received)
    return received
