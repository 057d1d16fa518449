"""Holding an input to a pinned schema, unknown fields included. Pure, so that it can run in another process.

JSON Schema lets unknown fields pass unless told otherwise, so they are looked for in a walk of our own.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from typing import Any
from urllib.parse import quote, unquote

import jsonschema_rs

from approvals import schemas
from common.errors import MOST_ERRORS, FieldError
from effects.tools.fields import as_object

SMALL = 4 * 1024
UNKNOWN = "The tool has no such field"

_ROOT = "urn:signoff:pinned"
# With these, the time that a check takes is not bounded by the sizes of schema and input.
_COSTLY = re.compile(r'"(\$\w*[rR]ef|pattern\w*|unevaluated\w+|multipleOf|regex)"')
_BRANCHING = re.compile(r'"(anyOf|oneOf|allOf|if|contains)"')
_VAST_NUMBER = re.compile(r"\d[eE][+-]?\d{3}")
_OF_DATA = ("default", "const", "enum", "examples")
# A subschema, and its JSON pointer as a URI spells it.
Located = tuple[dict[str, Any], str]


def is_quick(schema_json: str, input_json: str) -> bool:
    return (
        len(schema_json) <= SMALL
        and len(schema_json) * len(input_json) <= SMALL * SMALL // 8
        and not _COSTLY.search(schema_json)
        and len(_BRANCHING.findall(schema_json)) <= 8
        and not _VAST_NUMBER.search(schema_json + input_json)
    )


def faults(schema_json: str, input_json: str) -> list[FieldError]:
    pinned, input = _compiled(schema_json), json.loads(input_json, parse_float=Decimal)
    unknown = (
        FieldError(field=schemas.place(path)[:200], cause=UNKNOWN)
        for path in pinned.unknown(input, [(pinned.schema, "")], ())
    )
    return list(islice(chain(schemas.all_faults(pinned.validator, input), unknown), MOST_ERRORS))


def unusable(schema_json: str) -> str:
    """Why the schema can't be pinned, if it can't."""
    try:
        _check_references(_compiled(schema_json).schema, "")
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return schemas.first_line(error)
    return ""


def _check_references(value: Any, key: str) -> None:
    if key in ("$ref", "$dynamicRef", "$recursiveRef") and isinstance(value, str):
        if key != "$ref" or value.partition("/")[0] != "#":
            raise ValueError(f"only references such as #/$defs/Name can be followed, and it has {value}")
    elif isinstance(value, list):
        for each in value:
            _check_references(each, "")
    elif isinstance(value, dict):
        for name, each in value.items():
            if key == "properties" or name not in _OF_DATA:
                _check_references(each, name)


def _at(parent: Located, *steps: str | int) -> Located:
    value: Any
    value, pointer = parent
    for step in steps:
        value = value[int(step) if isinstance(value, list) else step]
        pointer += "/" + quote(str(step).replace("~", "~0").replace("/", "~1"))
    return as_object(value), pointer


class _Pinned:
    def __init__(self, schema_json: str) -> None:
        self.schema = json.loads(schema_json, parse_float=Decimal)
        self.validator = schemas.validator_of(self.schema)
        self._registry = jsonschema_rs.Registry([(_ROOT, self.schema)])
        self._validators: dict[tuple[str, str], Any] = {}

    def _fits(self, value: Any, keyword: str, argument: str) -> bool:
        if (keyword, argument) not in self._validators:
            self._validators[keyword, argument] = schemas.validator_of({keyword: argument}, self._registry)
        return bool(self._validators[keyword, argument].is_valid(value))

    def _applying(self, value: Any, starts: list[Located]) -> list[Located]:
        """Every subschema that describes this very value."""
        found: dict[str, Located] = {}
        queue = list(starts)
        for each in queue:
            schema, pointer = each
            if pointer in found:
                continue
            found[pointer] = each
            if "$ref" in schema:
                steps = unquote(schema["$ref"]).split("/")[1:]
                queue.append(
                    _at((self.schema, ""), *(s.replace("~1", "/").replace("~0", "~") for s in steps))
                )
            for keyword in ("allOf", "anyOf", "oneOf"):
                branches = [_at(each, keyword, n) for n in range(len(schema.get(keyword, ())))]
                if keyword != "allOf":  # if none fits, that is the fault, and is reported by itself
                    branches = [
                        b for b in branches if self._fits(value, "$ref", f"{_ROOT}#{b[1]}")
                    ] or branches
                queue += branches
            if "if" in schema:
                taken = ("if", "then") if self._fits(value, "$ref", f"{_ROOT}#{pointer}/if") else ("else",)
                queue += [_at(each, keyword) for keyword in taken if keyword in schema]
            for keyword in ("dependentSchemas", "dependencies") if isinstance(value, dict) else ():
                queue += [
                    _at(each, keyword, name) for name in as_object(schema.get(keyword)) if name in value
                ]
        return list(found.values())

    def _of_field(self, holder: Located, name: str) -> list[Located]:
        schema = holder[0]
        found = [_at(holder, "properties", name)] if name in schema.get("properties", ()) else []
        patterns = schema.get("patternProperties", ())
        found += [_at(holder, "patternProperties", p) for p in patterns if self._fits(name, "pattern", p)]
        # `false` counts too: then the validator reports the field.
        others = ("additionalProperties", "unevaluatedProperties")
        return found or [_at(holder, keyword) for keyword in others if keyword in schema][:1]

    def unknown(
        self, value: Any, starts: list[Located], path: tuple[str | int, ...]
    ) -> Iterator[tuple[str | int, ...]]:
        if not starts or not isinstance(value, dict | list):
            return
        applying = self._applying(value, starts)
        if isinstance(value, list):
            for n, item in enumerate(value):
                described = [found for each in applying for found in _of_item(each, n)]
                yield from self.unknown(item, described, (*path, n))
            return
        # A nested object whose fields are not listed at all is free-form, as `metadata` often is.
        is_closed = not path or any(
            each.get("properties") or "patternProperties" in each for each, _ in applying
        )
        for name, item in value.items():
            described = [found for each in applying for found in self._of_field(each, name)]
            if is_closed and not described:
                yield (*path, name)
            yield from self.unknown(item, described, (*path, name))


def _of_item(holder: Located, n: int) -> list[Located]:
    schema = holder[0]
    first, rest = (
        ("items", "additionalItems") if isinstance(schema.get("items"), list) else ("prefixItems", "items")
    )
    if n < len(schema.get(first, ())):
        return [_at(holder, first, n)]
    return [_at(holder, rest)] if rest in schema else []


_compiled = lru_cache(256)(_Pinned)
