"""What a tool returned, as a result for the model."""

import json
from typing import Any

from .. import exact_json, values
from ..errors import InvalidInput
from ..evidence.sources import Blocks
from ..gate import Permit
from ..output import clean_text
from ..records import JsonObject
from .state import State, ToolUse


def presentable(output: Any) -> Any:
    """Any output as JSON. The tool has run by now, so nothing is refused."""
    try:
        shown = values.show(output, ())
        if isinstance(output, Blocks):
            return Blocks(map(dict, json.loads(exact_json.dumps(shown))))
    except (ValueError, TypeError, InvalidInput):
        return repr(output)
    return shown


def tell_outcome(state: State, use: ToolUse, permit: Permit, limit: int) -> None:
    """The output is shortened to `limit` bytes, but never the word of a person's edit."""
    output, notes = permit.output, [permit.message] if permit.message else []
    content: str | list[JsonObject]
    if isinstance(output, Blocks) and output:
        content = _first_blocks(output, limit)
        if left_out := len(output) - len(content):
            notes.append(f"[{left_out} of {len(output)} blocks left out: the limit is {limit:,} bytes]")
        if any(block.get("type") == "search_result" for block in content):
            # Search results share a tool result with no other kind of block.
            state.asides += [f"About the call {use.id}: {each}" for each in notes]
        else:
            content += [{"type": "text", "text": each} for each in notes]
    else:
        content = "\n\n".join([*notes, _first_text(_as_text(output), limit)])
    tell(state, use, content, failed=permit.status == "failed")


def tell(state: State, use: ToolUse, content: str | list[JsonObject], *, failed: bool = True) -> None:
    result = {"type": "tool_result", "tool_use_id": use.id, "content": content, "is_error": failed}
    state.results[use.call_id] = result | ({"toolset_name": use.toolset_name} if use.toolset_name else {})


def _as_text(output: Any) -> str:
    if output is None or isinstance(output, str):
        return output if output and output.strip() else "The tool returned nothing."
    try:
        return exact_json.dumps(output).decode()
    except (InvalidInput, ValueError):
        return "The tool ran, but its output can't be written as JSON."


def _first_text(text: str, limit: int) -> str:
    data = clean_text(text).encode()
    mark = f"\n[Shortened to {limit:,} of {len(data):,} bytes]" if len(data) > limit else ""
    return data[:limit].decode(errors="ignore") + mark


def _first_blocks(blocks: Blocks, limit: int) -> list[JsonObject]:
    """Whole blocks only: a cut would break an image, or shift what a citation points at."""
    kept = []
    for block in blocks:
        if (limit := limit - len(json.dumps(block, ensure_ascii=False).encode())) < 0:
            break
        kept.append(block)
    return kept
