"""What a JSON Schema allows at one place, as far as a form must know. `approvals.schemas` does the checks.

The schema may be anything, so all reading of it draws on one allowance of work.
"""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

MOST_WORK = 30_000
MOST_HOPS = 12
MOST_ALTERNATIVES = 24
MOST_OPTIONS = 300
DEEPEST_BLANK = 4
LONGEST_REFERENCE = 500

_BLANKS = {"string": "", "number": 0, "integer": 0, "boolean": False, "null": None}
_TYPES = (*_BLANKS, "object", "array")
_KEYWORDS: dict[str, type | tuple[type, ...]] = {
    "properties": dict,
    "required": list,
    "enum": list,
    "prefixItems": list,
    "allOf": list,
    "anyOf": list,
    "oneOf": list,
    "$ref": str,
    "type": (str, list),
}


class Unusable(Exception):
    """This part of the schema is malformed, endless or too large."""


def type_of(value: Any) -> str:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int | Decimal):
        return "number"
    if isinstance(value, dict | list):
        return "object" if isinstance(value, dict) else "array"
    return "string" if isinstance(value, str) else "null"


def is_option(option: Any, value: Any) -> bool:
    """To Python, 1 is True."""
    return type_of(option) == type_of(value) and bool(option == value)


@dataclass
class Shape:
    """One alternative, with its references followed. `type` is empty if any will do."""

    type: str = ""
    keywords: dict[str, Any] = field(default_factory=dict)

    @property
    def properties(self) -> dict[str, Any]:
        properties: dict[str, Any] = self.keywords.get("properties", {})
        return properties

    @property
    def required(self) -> list[str]:
        return [name for name in self.keywords.get("required", ()) if isinstance(name, str)]

    @property
    def options(self) -> list[Any]:
        """Empty unless the values are few enough to pick from."""
        options: list[Any] = self.keywords.get("enum", [])
        if len(options) > MOST_OPTIONS or any(isinstance(each, dict | list) for each in options):
            return []
        return options or ([True, False] if self.type == "boolean" else [])

    def words(self, keyword: str) -> str:
        text = self.keywords.get(keyword)
        return text if isinstance(text, str) else ""

    def of_field(self, name: str) -> Any:
        return self.properties.get(name, self.keywords.get("additionalProperties", True))

    def of_item(self, place: int) -> Any:
        items = self.keywords.get("items", True)
        first, rest = (
            (items, True) if isinstance(items, list) else (self.keywords.get("prefixItems", []), items)
        )
        return first[place] if place < len(first) else rest

    def takes(self, value: Any) -> bool:
        if self.options:
            return any(is_option(each, value) for each in self.options)
        return self.type.replace("integer", "number") in ("", type_of(value))


class Shapes:
    def __init__(self, schema: Any) -> None:
        self._root, self._work = schema, 0

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MOST_WORK:
            raise Unusable

    def of(self, schema: Any) -> list[Shape]:
        """At least one. Alternatives that each list their values become a single list."""
        shapes = [shape for keywords in self._flattened(schema, 0) for shape in _typed(keywords)]
        self.spend(sum(min(len(shape.keywords.get("enum", ())), MOST_OPTIONS) for shape in shapes) // 10)
        if len(shapes) > 1 and all(shape.options or shape.type == "null" for shape in shapes):
            options = [each for shape in shapes for each in shape.options or [None]]
            return [Shape("", shapes[0].keywords | {"enum": options})]
        if not 0 < len(shapes) <= MOST_ALTERNATIVES:
            raise Unusable
        return shapes

    def _flattened(self, schema: Any, hops: int) -> list[dict[str, Any]]:
        self.spend(1)
        if isinstance(schema, bool):
            return [{}]
        if not isinstance(schema, dict) or hops > MOST_HOPS:
            raise Unusable
        if any(name in schema and not isinstance(schema[name], kind) for name, kind in _KEYWORDS.items()):
            raise Unusable
        found = [self._merged(schema, {"enum": [schema["const"]]} if "const" in schema else {})]
        demands = [[self._target(schema["$ref"])]] if "$ref" in schema else []
        self.spend(len(schema.get("allOf", ())))
        demands += [[each] for each in schema.get("allOf", ())]
        demands += [schema[name] for name in ("anyOf", "oneOf") if name in schema]
        for alternatives in demands:
            others = [each for part in alternatives for each in self._flattened(part, hops + 1)]
            found = [self._merged(own, other) for own in found for other in others]
        return found

    def _merged(self, own: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
        parts = [each.get(name, ()) for each in (own, other) for name in ("properties", "required")]
        self.spend(1 + (len(own) + len(other) + sum(map(len, parts))) // 10)
        merged = other | own
        if "properties" in own and "properties" in other:
            merged["properties"] = own["properties"] | {
                name: {"allOf": [each, own["properties"][name]]} if name in own["properties"] else each
                for name, each in other["properties"].items()
            }
        if "required" in own and "required" in other:
            merged["required"] = own["required"] + other["required"]
        return merged

    def _target(self, reference: str) -> Any:
        if len(reference) > LONGEST_REFERENCE or not (reference == "#" or reference.startswith("#/")):
            raise Unusable
        target = self._root
        try:
            for step in unquote(reference).split("/")[1:]:
                name = step.replace("~1", "/").replace("~0", "~")
                target = target[int(name) if isinstance(target, list) else name]
        except (LookupError, TypeError, ValueError):
            raise Unusable from None
        return target

    def best(self, shapes: list[Shape], value: Any) -> list[Shape]:
        """Those that the value fits best. Several, if nothing in it tells them apart yet."""
        fitting = [shape for shape in shapes if shape.takes(value)]
        if len(fitting) < 2 or not isinstance(value, dict):
            return fitting
        misfits = [self._misfit(shape, value) for shape in fitting]
        return [shape for shape, misfit in zip(fitting, misfits, strict=True) if misfit == min(misfits)]

    def _misfit(self, shape: Shape, value: dict[str, Any]) -> tuple[int, int]:
        self.spend(len(value) // 10)
        known = [name for name in value if name in shape.properties]
        wrong = sum(
            not any(each.takes(value[name]) for each in self.of(shape.properties[name])) for name in known
        )
        return wrong, len(value) - len(known) + sum(name not in value for name in shape.required)

    def blank(self, shape: Shape, depth: int = 0) -> Any:
        """A value to start from, with the fields that it must have."""
        if shape.options:
            self.spend(len(str(shape.options[0])) // 10)
            return False if shape.type == "boolean" and len(shape.options) > 1 else shape.options[0]
        if shape.type == "object":
            names = shape.required[:MOST_OPTIONS] if depth < DEEPEST_BLANK else []
            self.spend(sum(map(len, names)) // 10)
            return {name: self.blank_of(shape.of_field(name), depth + 1) for name in names}
        return [] if shape.type == "array" else _BLANKS.get(shape.type, "")

    def blank_of(self, schema: Any, depth: int = 0) -> Any:
        try:
            return self.blank(first_real(self.of(schema)), depth)
        except Unusable:
            return None


def first_real(shapes: list[Shape]) -> Shape:
    return next((shape for shape in shapes if shape.type != "null"), shapes[0])


def _typed(keywords: dict[str, Any]) -> list[Shape]:
    implied = "object" if "properties" in keywords else "array" if "items" in keywords else ""
    types = keywords.get("type", implied)
    if not types:
        return [Shape("", keywords)]
    types = [types] if isinstance(types, str) else types
    if len(types) > len(_TYPES) or any(each not in _TYPES for each in types):
        raise Unusable
    shapes = [Shape(each, keywords) for each in types]
    return shapes[:1] if "enum" in keywords and shapes[0].options else shapes
