"""What the adapters for agent frameworks share."""

import re

from . import exact_json
from .errors import InvalidInput
from .records import JsonObject


def python_tool(name: str) -> str:
    """The prefix keeps a function from passing for a tool that Signoff knows."""
    return f"py:{name}"


def mcp_tool(server: str, name: str) -> str:
    return f"mcp__{re.sub(r'[^A-Za-z0-9-]+', '_', server).strip('_')}__{name}"


def parse_arguments(text: str) -> JsonObject:
    """A model's arguments, with no number rounded."""
    try:
        arguments = exact_json.loads(text.strip().encode() or b"{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The call was not run. Its arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise InvalidInput("The call was not run. Its arguments must be a JSON object.")
    return arguments


def with_note(result: object, note: str) -> str:
    """A tool's result, followed by what a person changed."""
    return f"{result}\n\n{note}"
