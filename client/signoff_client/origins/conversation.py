"""A conversation in the one form that tracing reads, whichever framework held it."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

# Of tool calls and results, and again of the user's words. The newest are kept.
MOST_CHARACTERS = 2_000_000


class Said(NamedTuple):
    """The user's words, the input of an agent's call, or a tool's result. `id` pairs the last two."""

    by: Literal["user", "agent", "tool"]
    content: object
    tool: str | None = None
    id: str | None = None


def text_of(content: object, room: int = MOST_CHARACTERS) -> str:
    """All the text in a value of any shape, up to a limit."""
    parts, stack = [], [content]
    while stack and room > 0:
        each, room = stack.pop(), room - 1
        if isinstance(each, dict):
            if each.get("type") not in ("image", "audio", "base64", "input_image"):
                stack += [part for pair in reversed(each.items()) for part in reversed(pair)]
        elif isinstance(each, list | tuple):
            stack += reversed(each)
        elif not isinstance(each, bytes | None):
            parts.append(str(each)[:room])
            room -= len(parts[-1])
    return "\n".join(parts)


def of_messages(messages: Iterable[Any]) -> Iterator[Said]:
    """From the Messages API's format. A document that the user attached is not the user's words."""
    for message in messages:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            kind = block.get("type", "")
            if kind.endswith("tool_use"):
                yield Said("agent", block.get("input"), block.get("name"), block.get("id"))
            elif kind.endswith("tool_result"):
                yield Said("tool", block.get("content"), None, block.get("tool_use_id"))
            elif kind == "text" and message["role"] == "user":
                yield Said("user", block["text"])


class Recent:
    """For an integration that sees a conversation go by, and has nowhere to read it again."""

    def __init__(self) -> None:
        self._said: deque[Said] = deque()
        self._size = 0

    def add(self, said: Said) -> None:
        self._said.append(said._replace(content=(text := text_of(said.content))))
        self._size += len(text) + 1
        while self._size > MOST_CHARACTERS and len(self._said) > 1:
            self._size -= len(str(self._said.popleft().content)) + 1

    def add_call(self, tool: str, input: object, result: object) -> None:
        self.add(Said("agent", input, tool))
        self.add(Said("tool", result, tool))

    def all(self) -> list[Said]:
        return list(self._said)
