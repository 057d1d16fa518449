"""All that a loop needs in order to go on in another process."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from .. import exact_json
from ..gate import random_key
from ..records import JsonObject
from .checkpoints import CheckpointError

FORMAT = "signoff-messages-1"
INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ToolUse(NamedTuple):
    """One call in a reply. Signoff knows it as `call_id`, and the model as `id`."""

    call_id: str
    id: str
    name: str
    input: JsonObject
    toolset_name: str | None


@dataclass
class State:
    goal: str
    messages: list[JsonObject]
    run: str = field(default_factory=random_key)
    # The server's id for the run, once a call has reached it.
    run_id: str | None = None
    # The last reply as it came, since floats would round the numbers in its calls.
    reply: str = "{}"
    container: str | None = None
    # The folder in which the last reply's calls were made. None once all have their results.
    open_in: str | None = None
    # By call id, for the last reply.
    evidence: dict[str, JsonObject | None] = field(default_factory=dict)
    results: dict[str, JsonObject] = field(default_factory=dict)
    checks: dict[str, JsonObject] = field(default_factory=dict)
    graded: bool = False
    # If the last reply was one of several samples: what each proposed, its own first.
    proposals: list[JsonObject] = field(default_factory=list)
    # The rounds so far of each proposal that was sent back.
    revising: dict[str, list[JsonObject]] = field(default_factory=dict)
    last_checks: JsonObject | None = None
    # Text for the model that can't go inside a result.
    asides: list[str] = field(default_factory=list)
    turns: int = 0
    seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    stop_reason: str | None = None
    reported: bool = False

    def dumps(self) -> str:
        return json.dumps({"format": FORMAT} | vars(self))

    @classmethod
    def loads(cls, text: str) -> Self:
        try:
            fields = dict(json.loads(text))
            if fields.pop("format", None) != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            state = cls(**fields)
            if missing := vars(state).keys() - fields.keys():
                raise ValueError(f"it lacks {min(missing)!r}")
        except (ValueError, TypeError) as error:
            raise CheckpointError(f"The checkpoint is damaged, or is something else: {error}.") from None
        return state

    @contextmanager
    def working(self) -> Iterator[None]:
        """Only this time counts towards the limit, so waiting for people never does."""
        started = time.monotonic()
        try:
            yield
        finally:
            self.seconds += time.monotonic() - started

    def count(self, usage: JsonObject) -> None:
        self.input_tokens += sum(usage.get(kind) or 0 for kind in INPUT_TOKENS)
        self.output_tokens += usage.get("output_tokens") or 0

    def tool_uses(self) -> list[ToolUse]:
        # Named by turn and not by the model's id, which may repeat. An older copy of the checkpoint then
        # meets the calls that were already made, even where it has to ask the model again.
        blocks = exact_json.loads(self.reply.encode()).get("content", [])
        return [
            ToolUse(f"{self.turns}.{number}", use["id"], use["name"], use["input"], use.get("toolset_name"))
            for number, use in enumerate((each for each in blocks if each["type"] == "tool_use"), 1)
        ]

    def last_reply(self) -> JsonObject:
        reply: JsonObject = json.loads(self.reply)
        return reply

    def text(self) -> str:
        return text_of(self.last_reply().get("content", []))


def text_of(content: str | list[JsonObject], separator: str = "") -> str:
    if isinstance(content, str):
        return content
    return separator.join(block["text"] for block in content if block["type"] == "text")
