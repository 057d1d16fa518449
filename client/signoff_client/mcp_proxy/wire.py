"""JSON-RPC lines. What a client sends goes on only if every parser would read it as this one does."""

import json
import re
from decimal import Decimal
from typing import Any

from ..records import JsonObject

Id = str | int

CALL = "tools/call"
CANCELLED = "notifications/cancelled"
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = (
    -32700,
    -32600,
    -32601,
    -32602,
    -32603,
)
LONGEST_LINE = 64 * 1024 * 1024

_ENVELOPE = {"jsonrpc", "id", "method", "params", "result", "error"}
# Some readers end a line at these. In valid JSON the first two are only ever padding, and the rest only text.
_LINE_ENDS = {"\r": " ", "\n": " ", "\x85": r"\u0085", "\u2028": r"\u2028", "\u2029": r"\u2029"}


class Refused(Exception):
    def __init__(self, code: int, reason: str, id: Id | None = None) -> None:
        super().__init__(reason)
        self.answer = error(id, code, f"Signoff's proxy did not pass this on. {reason}")


def error(id: Id | None, code: int, text: str) -> bytes:
    return encode({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}})


def encode(value: Any, *, sort_keys: bool = False) -> bytes:
    """Unlike `exact_json.dumps`, this writes back whatever was read, even NaN or a lone surrogate."""
    if isinstance(value, dict):
        keys = sorted(value) if sort_keys else value
        return b"{%s}" % b",".join([encode(k) + b":" + encode(value[k], sort_keys=sort_keys) for k in keys])
    if isinstance(value, list):
        return b"[%s]" % b",".join([encode(item, sort_keys=sort_keys) for item in value])
    return (str(value) if isinstance(value, Decimal) else json.dumps(value)).encode()


def one_line(line: bytes) -> bytes:
    for end, harmless in _LINE_ENDS.items():
        line = line.replace(end.encode(), harmless.encode())
    return line.strip()


def as_id(value: object) -> Id | None:
    return value if isinstance(value, Id) and not isinstance(value, bool) else None


def key(id: object) -> str | None:
    """What requests and answers are matched by. Clients take "7" for an answer to 7."""
    return None if as_id(id) is None else str(id)


def part(message: JsonObject, name: str) -> JsonObject:
    value = message.get(name)
    return value if isinstance(value, dict) else {}


def answered(message: JsonObject) -> str | None:
    """The key of the request that this message is the answer to."""
    return None if "method" in message else key(message.get("id"))


def could_answer(message: JsonObject) -> bool:
    """Whether a client might take it for the answer to some request."""
    return "result" in message or ("error" in message and message.get("id") is not None)


def _integer(digits: str) -> int | Decimal:
    return int(digits) if len(digits) < 600 else Decimal(digits)  # Python refuses to read very long ones.


def from_server(line: bytes) -> JsonObject:
    """Empty if it can't be read. The client gets such a line all the same."""
    try:
        message = json.loads(line.decode(errors="replace"), parse_float=Decimal, parse_int=_integer)
    except (ValueError, ArithmeticError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def from_client(line: bytes) -> JsonObject:
    if len(line) > LONGEST_LINE:
        raise Refused(INVALID_REQUEST, "A message can be at most 64 MiB long.")
    faults = []

    def without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
        if len(fields := dict(pairs)) < len(pairs):
            faults.append("An object has the same key twice.")
        return fields

    try:
        message = json.loads(
            line.decode(),
            parse_float=Decimal,
            parse_int=_integer,
            parse_constant=lambda word: faults.append(f"{word} is not JSON."),
            object_pairs_hook=without_repeats,
        )
    except (ValueError, ArithmeticError, RecursionError):
        raise Refused(PARSE_ERROR, "The line is not one JSON value in UTF-8.") from None
    if not isinstance(message, dict):
        raise Refused(INVALID_REQUEST, "A line must hold one JSON object. MCP has no batches.")
    if fault := (faults[0] if faults else _fault(message)):
        # Not for an answer, whose id is one of the server's.
        is_answer = "method" not in message and ("result" in message or "error" in message)
        raise Refused(INVALID_REQUEST, fault, None if is_answer else as_id(message.get("id")))
    return message


def _fault(message: JsonObject) -> str | None:
    if unknown := message.keys() - _ENVELOPE:  # Go, for one, would read "Method" as "method".
        return f"JSON-RPC has no field {min(unknown)[:80]!r}."
    if "method" not in message:
        return None
    method = message["method"]
    if not (isinstance(method, str) and method.isascii() and method.isprintable()):
        return "The method must be printable ASCII text."
    if method != CALL and re.sub("[^a-z]", "", method.lower()) == "toolscall":
        return f"The method must be spelt {CALL}."
    if ("id" in message or method == CALL) and as_id(message.get("id")) is None:
        return "The request needs an id, which is text or a whole number."
    return None
