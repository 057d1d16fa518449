"""Values that nobody means to send, put in every field. FUZZ_EFFORT=50 tries 50 times as many."""

import json
import os
import random

EFFORT = int(os.environ.get("FUZZ_EFFORT", 1))
TEXTS = [
    "a\0b",
    "\ud800",
    "9" * 30,
    "9" * 5000,
    "x" * 20_000,
    "-1",
    "",
    " ",
    "²",
    "1e999",
    "nan",
    "a\r\nb",
    "%s{0}'\\",
]
VALUES = [
    *TEXTS,
    2**31,
    2**63,
    -(2**63) - 1,
    10**400,
    1e308,
    -1,
    0,
    0.5,
    None,
    True,
    [],
    {},
    [[]],
    {"\0": "\0"},
]


def places(document, path=()):
    items = document.items() if isinstance(document, dict) else enumerate(document)
    for key, value in items:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def put(document, path, value):
    if not path:
        return value
    copy = document.copy()
    copy[path[0]] = put(document[path[0]], path[1:], value) if path[1:] else value
    return copy


def some(cases, count):
    cases = list(cases)
    return random.Random(EFFORT).sample(cases, min(len(cases), count * EFFORT))


def spoiled(document, count, values=VALUES):
    """Copies of the document, each with an odd value in one place, and a label that says which."""
    for path, value in some(((path, value) for path in places(document) for value in values), count):
        yield f"{'.'.join(map(str, path))}={json.dumps(value)[:20]}", put(document, path, value)
