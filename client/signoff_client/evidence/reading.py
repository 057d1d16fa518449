"""A Messages API conversation, as a call's evidence."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..records import JsonObject
from .claims import Statements
from .fitting import MAX_BYTES, fitted
from .sources import NOTHING_FOUND, blocks_of, plain, sources_in

LONGEST_QUERY = 500


def evidence_from(
    messages: Iterable[Any], response: Any = None, *, max_bytes: int = MAX_BYTES
) -> JsonObject | None:
    """`messages` is the whole request, since citations count from its start. None if nothing was searched."""
    conversation = [plain(each) for each in messages]
    if response is not None:
        conversation.append(plain(response) | {"role": "assistant"})
    sources, searches = sources_of(conversation), list(_searches(conversation))
    if not sources and not searches:
        return None
    said = Statements()
    for message in conversation:
        if message.get("role") == "assistant":
            said.read(blocks_of(message))
    parts = {
        "sources": sources,
        "claims": said.all_claims(),
        "searches": searches,
        "unknowns": list(said.unknowns.values()),
    }
    return fitted({name: part for name, part in parts.items() if part}, max_bytes)


def sources_of(messages: Iterable[Any]) -> list[JsonObject]:
    return [
        {
            "type": "search_result",
            "source": each.get("source", ""),
            "title": each.get("title", ""),
            "content": [{"type": "text", "text": block.get("text", "")} for block in blocks_of(each)],
        }
        for each in sources_in(messages)
    ]


def _searches(conversation: list[JsonObject]) -> Iterator[JsonObject]:
    inputs: dict[str | None, JsonObject] = {}
    for block in (block for message in conversation for block in blocks_of(message)):
        if block.get("type") == "tool_use":
            inputs[block["id"]] = block["input"]
        elif block.get("type") == "tool_result" and not block.get("is_error"):
            content = blocks_of(block)
            found = sum(each.get("type") == "search_result" for each in content)
            if found or any(each.get("text") == NOTHING_FOUND for each in content):
                yield {"query": _query(inputs.get(block.get("tool_use_id"), {})), "found": found}


def _query(input: JsonObject) -> str:
    """With more than one argument, all of them: a filter may be why nothing was found."""
    only = next(iter(input.values())) if len(input) == 1 else None
    text = only if isinstance(only, str) else json.dumps(input, ensure_ascii=False, default=str)
    return text[:LONGEST_QUERY]
