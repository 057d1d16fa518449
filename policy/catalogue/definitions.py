"""What an agent says that a tool is. Pure, so that it can run in another process."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from common import exactjson
from effects.masking import MASK, is_secret_name, mask_value

# The parts of a definition, and how many bytes of each are kept. A larger one is still watched for changes.
LARGEST = {"description": 16 * 1024, "schema": 64 * 1024, "annotations": 4 * 1024}
_SAMPLES = ("default", "const", "enum", "examples", "example")


class Sighting(NamedTuple):
    name: str
    # Only the parts that the agent said something of. An empty one says that there is none.
    parts: dict[str, Any]
    server: str = ""

    def hashes(self) -> dict[str, str]:
        return {
            name: hashlib.sha256(exactjson.canonical(part)).hexdigest() if part else ""
            for name, part in self.parts.items()
        }

    def kept(self) -> dict[str, Any]:
        return {
            name: part if part and len(exactjson.encode(part)) <= LARGEST[name] else None
            for name, part in self.parts.items()
        }


def sighting(
    name: str, schema: Any, annotations: Any, description: str | None = None, server: str | None = None
) -> Sighting:
    """Annotations travel with their schema, so a schema without any says that there are none."""
    parts = {} if description is None else {"description": description}
    if schema is not None:
        parts |= {"schema": schema, "annotations": annotations}
    prefix, *rest = name.split("__", 2)
    return Sighting(name, parts, rest[0] if prefix == "mcp" and len(rest) == 2 else server or "")


def differing(hashes: dict[str, str], told: dict[str, str]) -> list[str]:
    return [name for name, hash in told.items() if hashes.get(name, "") != hash]


def masked(definitions: list[tuple[str, Sequence[str]]]) -> list[dict[str, Any]]:
    """Each definition as people may see it, given its JSON and its tool's secret fields."""
    return [
        mask_value(_without_samples(exactjson.loads(text), {each.rpartition(".")[2] for each in fields}))
        for text, fields in definitions
    ]


def _without_samples(value: Any, secret_names: set[str], is_secret: bool = False) -> Any:
    """A secret field's default is a secret too."""
    if isinstance(value, list):
        return [_without_samples(each, secret_names, is_secret) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: MASK
        if is_secret and key in _SAMPLES and each
        else _without_samples(each, secret_names, is_secret or key in secret_names or is_secret_name(key))
        for key, each in value.items()
    }
