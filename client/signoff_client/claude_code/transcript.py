"""The little that the hook needs from a session's transcript, which may be huge."""

# pathlib is slow to import.
# ruff: noqa: PTH113, PTH123
from __future__ import annotations

import json
import os
from contextlib import suppress

from .session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..origins.conversation import Said
    from ..records import JsonObject

MOST_BYTES = 16 * 1024 * 1024
# Searched before a call goes on, so it is kept to a few milliseconds' worth.
TRACED_BYTES = 2 * 1024 * 1024
LONGEST_GOAL = 10_000
_NOT_TYPED = ("<task-notification", "<local-command", "<system-reminder", "<bash-", "[Request interrupted")


def note_prompt(session: Session, event: JsonObject) -> None:
    text = _typed(event.get("prompt")) or session.read("goal").get("text")
    session.write("goal", "", {"text": text, "prompt_id": event.get("prompt_id")})


def goal(session: Session, event: JsonObject) -> str | None:
    """The user's latest prompt. If its event was missed, only the transcript's unread end is searched."""
    known = session.read("goal")
    prompt_id = event.get("prompt_id")
    if not (prompt_id and prompt_id == known.get("prompt_id")):
        unread, end = _tail(event, known.get("read_to", 0))
        prompts = (
            _typed(content)
            for content in _from_user(line for line in reversed(unread) if b'"tool_use_id"' not in line)
        )
        known = {"text": next(filter(None, prompts), known.get("text")), "read_to": end}
        session.write("goal", "", known)
    return known.get("text")


def results(event: JsonObject, ids: list[str]) -> dict[str, JsonObject]:
    """The `tool_result` blocks of those of these calls that have one."""
    lines = (line for line in _tail(event, 0)[0] if any(id.encode() in line for id in ids))
    blocks = (block for content in _from_user(lines) if isinstance(content, list) for block in content)
    return {block["tool_use_id"]: block for block in blocks if block.get("tool_use_id") in ids}


def conversation(event: JsonObject, clues: set[str]) -> Iterator[Said]:
    """What mentions a clue, with the calls that those results belong to. A subagent has a file of its own."""
    from ..origins.conversation import Said, of_messages

    yield Said("user", "")  # The user's words are at hand, even if none has a clue.
    paths = [event.get("transcript_path")]
    if agent := event.get("agent_id"):
        paths.append(f"{str(paths[0]).removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl")
    for path in paths:
        lines = _tail({"transcript_path": path}, 0, TRACED_BYTES)[0]
        for entry in reversed(list(_mentioning(lines, [clue.encode() for clue in clues]))):
            with suppress(LookupError, TypeError, AttributeError):
                for said in of_messages([{"role": entry["type"]} | entry["message"]]):
                    if said.by != "user" or (_is_the_users(entry) and _typed(said.content)):
                        yield said


def _mentioning(lines: list[bytes], clues: list[bytes]) -> Iterator[JsonObject]:
    """Newest first. Only these lines are parsed."""
    calls: set[bytes] = set()
    for line in reversed(lines):
        made = {id for id in calls if id in line} if calls and b'"tool_use"' in line else set()
        if made or any(map(line.lower().__contains__, clues)):
            calls -= made
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                yield (entry := json.loads(line))
                if len(calls) < 100:  # Each is looked for in every earlier call until it is found.
                    blocks = entry["message"]["content"]
                    calls |= {each["tool_use_id"].encode() for each in blocks if each.get("tool_use_id")}


def _is_the_users(entry: JsonObject) -> bool:
    return not any(map(dict(entry).get, ("isMeta", "isSidechain", "isCompactSummary")))


def _tail(event: JsonObject, start: int, most: int = MOST_BYTES) -> tuple[list[bytes], int]:
    """The lines after `start`, and where the last whole one ends."""
    path = event.get("transcript_path")
    with suppress(OSError):
        if isinstance(path, str) and os.path.isfile(path):
            with open(path, "rb") as file:
                size = file.seek(0, os.SEEK_END)
                start = file.seek(max(start if start <= size else 0, size - most))
                data = file.read()
            return data.split(b"\n"), start + data.rfind(b"\n") + 1
    return [], 0


def _from_user(lines: Iterator[bytes]) -> Iterator[object]:
    for line in lines:
        if b'"user"' in line:
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(line)
                if entry["type"] == "user" and _is_the_users(entry):
                    yield entry["message"]["content"]


def _typed(content: object) -> str | None:
    if isinstance(content, list):
        return "\n".join(filter(None, (_typed(each.get("text")) for each in content if type(each) is dict)))
    if not isinstance(content, str) or content.lstrip().startswith(_NOT_TYPED):
        return None
    text = content.strip()
    if len(text) > LONGEST_GOAL:
        # At a word's end: the server can't mask half a secret.
        text = "".join(text[:LONGEST_GOAL].rsplit(None, 1)[:-1]) + " […]"
    return text.encode(errors="replace").decode()
