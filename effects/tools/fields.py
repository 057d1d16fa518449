"""An input seen through its JSON Schema. The schema may be the agent's, so nothing in it is relied on."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from effects.findings import shown

LONGEST_NAME = 200
LONGEST_LABEL = 80

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "string": ("text", (str,)),
    "boolean": ("true or false", (bool,)),
    "integer": ("a whole number", (int,)),
    "number": ("a number", (int, float, Decimal)),
    "array": ("a list", (list,)),
    "object": ("an object", (dict,)),
}


class Field(NamedTuple):
    """A named value at any depth."""

    name: str
    value: Any
    schema: dict[str, Any]
    # The object that holds it, and the field that holds that.
    siblings: dict[str, Any]
    parent: "Field | None"

    @property
    def path(self) -> str:
        name = self.name[:LONGEST_NAME]
        return f"{self.parent.path}.{name}" if self.parent else name


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def words(name: str) -> list[str]:
    """`deleteBranch`, `delete_branch` and `DELETE-BRANCH` have the same words."""
    return [word.lower() for word in _WORD.findall(name[:LONGEST_NAME])]


def properties(schema: dict[str, Any]) -> dict[str, Any]:
    return as_object(schema.get("properties"))


def all_text(value: Any) -> str:
    """Every name and string in a JSON value, a line each."""
    texts, values = [], [value]
    for each in values:
        if isinstance(each, str):
            texts.append(each)
        elif isinstance(each, dict):
            texts += each
            values += each.values()
        elif isinstance(each, list):
            values += each
    return " \n".join(texts)  # With the space, a final carriage return makes no Windows line end.


def with_defaults(input: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    values = dict(input)
    for name, each in properties(schema).items():
        each = as_object(each)
        if name not in input and each.get("default") is not None:
            values[name] = each["default"]
        elif "properties" in each and isinstance(input.get(name), dict):
            values[name] = with_defaults(input[name], each)
    return values


def label(name: str, schema: dict[str, Any]) -> str:
    """A title never hides the field's real name: `bcc` must not pass for "Subject"."""
    plain = name.isascii() and len(name) <= LONGEST_LABEL and name.replace("_", "").isalpha()
    own = (" ".join(words(name)).capitalize() if plain else "") or shown(name, LONGEST_LABEL)
    title = as_object(properties(schema).get(name)).get("title")
    if not isinstance(title, str) or not title.strip() or words(title) == words(name):
        return own
    return f"{shown(title, LONGEST_LABEL)} ({shown(name, LONGEST_LABEL)})"


def faults(input: dict[str, Any], schema: dict[str, Any]) -> dict[str, str]:
    """What is wrong with each field of a listed tool. An optional field that is null counts as left out."""
    found = {name: "is missing" for name in schema.get("required", ()) if input.get(name) is None}
    for name, value in input.items():
        if name not in schema["properties"]:
            found[name] = "is not one that this tool is known to have"
        elif value is not None and (fault := _fault(value, schema["properties"][name])):
            found[name] = fault
    return found


def _fault(value: Any, schema: dict[str, Any]) -> str | None:
    names = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    kinds = [_TYPES[name] for name in names]
    if not any(isinstance(value, types) and isinstance(value, bool) == (bool in types) for _, types in kinds):
        return f"should be {' or '.join(name for name, _ in kinds)}"
    if "enum" in schema and value not in schema["enum"]:
        return f"should be one of {', '.join(schema['enum'])}"
    return None


def walk(input: dict[str, Any], schema: dict[str, Any]) -> Iterator[Field]:
    """Every field, the shallowest first."""
    queue: list[tuple[Any, dict[str, Any], Field | None]] = [(input, _followed(schema, schema), None)]
    for value, described, parent in queue:
        if isinstance(value, list):
            items = _followed(described.get("items"), schema)
            queue += ((item, items, parent) for item in value if isinstance(item, dict | list))
            continue
        for name, item in value.items():
            field = Field(name, item, _followed(properties(described).get(name), schema), value, parent)
            yield field
            if isinstance(item, dict | list):
                queue.append((item, field.schema, field))


def _followed(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """Through one reference to the schema's own definitions, as Pydantic and Zod write them."""
    reference = as_object(schema).get("$ref")
    if isinstance(reference, str) and len(reference) <= LONGEST_NAME and reference.count("/") == 2:
        _, section, name = reference.split("/")
        schema = as_object(root.get(section)).get(name)
    return as_object(schema)


def is_undeclared(field: Field, root: dict[str, Any]) -> bool:
    """Only where the schema lists the object's fields and invites no others."""
    holder = field.parent.schema if field.parent else root
    if field.parent and isinstance(field.parent.value, list):
        holder = _followed(holder.get("items"), root)
    is_open = holder.get("additionalProperties", False) is not False or any(
        keyword in holder for keyword in ("patternProperties", "allOf", "anyOf", "oneOf")
    )
    return "properties" in holder and not is_open and field.name not in properties(holder)
