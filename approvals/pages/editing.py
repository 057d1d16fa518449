"""The edit form: a box for each field of the input."""

from typing import Any, NamedTuple

from django.http import QueryDict

from common import exactjson
from common.errors import Invalid, Refusal


class Box(NamedTuple):
    name: str
    label: str
    text: str


def _as_a_browser_sends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")


def _text(value: Any) -> str:
    return _as_a_browser_sends(value if isinstance(value, str) else exactjson.pretty(value))


def boxes(input: dict[str, Any], typed: QueryDict) -> list[Box]:
    return [
        Box(f"field-{n}", label, typed.get(f"field-{n}", _text(value)))
        for n, (label, value) in enumerate(input.items())
    ]


def edited_input(input: dict[str, Any], typed: QueryDict) -> dict[str, Any]:
    """A field that was not touched keeps its exact value, whatever the browser did to its line ends."""
    edited = dict(input)
    for box in boxes(input, typed):
        text = _as_a_browser_sends(box.text)
        if text != _text(input[box.label]):
            try:
                edited[box.label] = text if isinstance(input[box.label], str) else exactjson.parse(text)
            except Refusal as refusal:
                raise Invalid(f"input.{box.label}", refusal.detail) from None
    return edited
