"""JSON that survives exactly: no number is rounded or respelled, and the text is safe in Postgres."""

from decimal import Decimal, InvalidOperation
from typing import Any, Self

import msgspec

from common.errors import Refusal

MAX_DEPTH = 64
Raw = msgspec.Raw


class Number(Decimal):
    """A JSON number with a fraction or an exponent, which remembers how it was written."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.text,)


def _as_written(number: Number) -> Raw:
    return Raw(number.text)


_decoder = msgspec.json.Decoder(float_hook=Number)
_encoder = msgspec.json.Encoder(enc_hook=_as_written, decimal_format="number")
_sorting_encoder = msgspec.json.Encoder(enc_hook=_as_written, decimal_format="number", order="sorted")

loads = _decoder.decode
encode = _encoder.encode
canonical = _sorting_encoder.encode


def dumps(value: Any) -> str:
    return encode(value).decode()


def pretty(value: Any) -> str:
    return msgspec.json.format(dumps(value))


def parse(text: bytes | str) -> Any:
    """Read JSON that came from outside, or refuse it with the cause."""
    too_deep = Refusal(400, "too_deep", f"The JSON is nested more than {MAX_DEPTH} levels deep.")
    try:
        value = loads(text)
    except RecursionError:
        raise too_deep from None
    except InvalidOperation:
        raise Refusal(400, "malformed_json", "A number's exponent is out of range.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refusal(400, "malformed_json", f"This is not valid JSON: {error}.") from None
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if child.__class__ is dict or child.__class__ is list
        ]
    if level:
        raise too_deep
    return value
