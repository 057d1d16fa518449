"""Sources on their way to the model."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..errors import ConfigError, InvalidInput
from ..records import JsonObject

NOTHING_FOUND = "The search found nothing."


class Blocks(list[JsonObject]):
    """Content blocks, such as images or search results, for the model as they are. Other lists are data."""


def search_results(found: Iterable[Mapping[str, Any]]) -> Blocks:
    """Each has a `source`, a `title` and `content`: a text, or a list of passages to cite one by one."""
    blocks = Blocks(_search_result(number, each) for number, each in enumerate(found))
    return blocks or Blocks([{"type": "text", "text": NOTHING_FOUND}])


def _search_result(number: int, found: Mapping[str, Any]) -> JsonObject:
    if not isinstance(found, Mapping):
        raise InvalidInput(f"Search result {number} must be a dict with source, title and content.")
    for name in ("source", "title"):
        if not isinstance(found.get(name), str) or not found[name].strip():
            raise InvalidInput(f"Search result {number} needs a {name}, as text.")
    content = found.get("content")
    passages = content if isinstance(content, list | tuple) else [content]
    texts = [each.get("text") if isinstance(each, Mapping) else each for each in passages]
    written = [{"type": "text", "text": text} for text in texts if isinstance(text, str) and text.strip()]
    if not written or not all(isinstance(text, str) for text in texts):
        raise InvalidInput(f"The content of search result {number} must be a text, or a list of texts.")
    # The API refuses a request in which only some results have citations on.
    cited = {"type": "search_result", "content": written, "citations": {"enabled": True}}
    return {name: found[name] for name in ("source", "title", "cache_control") if name in found} | cited


def with_sources(found: Iterable[Mapping[str, Any]], question: str, **request: Any) -> JsonObject:
    """Arguments for `messages.create`: any earlier `messages`, then the sources and the question."""
    refuse_structured_output(request)
    asking = {"role": "user", "content": [*search_results(found), {"type": "text", "text": question}]}
    return request | {"messages": [*request.get("messages", ()), asking]}


def check_request(request: Mapping[str, Any]) -> None:
    """Raises `ConfigError` if it asks for both citations and structured output."""
    if any((each.get("citations") or {}).get("enabled") for each in sources_in(request["messages"])):
        refuse_structured_output(request)


def refuse_structured_output(request: Mapping[str, Any]) -> None:
    for part in (request, request.get("extra_body") or {}):
        if part.get("output_format") or (part.get("output_config") or {}).get("format"):
            raise ConfigError(
                "Cited sources can't be combined with structured output. Remove output_config.format or "
                "output_format, and take the structured answer as a tool's input."
            )


def plain(value: Any) -> JsonObject:
    """A dict, from a dict or from one of the SDK's objects."""
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "to_json"):
        raise InvalidInput(f"Expected a message or a block, and got {type(value).__name__}.")
    return dict(json.loads(value.to_json(indent=None, warnings=False)))


def blocks_of(holder: Any) -> list[JsonObject]:
    """The content of a message or of a tool result."""
    content = plain(holder).get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(map(plain, content))


def sources_in(messages: Iterable[Any]) -> Iterator[JsonObject]:
    """In the order in which the API counts them. One that was sent twice counts twice."""
    for message in messages:
        for block in blocks_of(message):
            if block.get("type") == "search_result":
                yield block
            elif block.get("type") == "tool_result":
                yield from sources_in([block])
