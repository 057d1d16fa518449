"""Makes evidence fit in a request. Each citation that stays points at the same text as before."""

import json
from itertools import islice
from typing import Any

from ..errors import ConfigError
from ..records import JsonObject

# A request holds 4 MiB, and has the call's input and reason to carry too.
MAX_BYTES = 1024 * 1024
# For the keys, and for the note of what was left out.
RESERVE = 500
# The server's limits.
MOST = {"sources": 2000, "claims": 1000, "searches": 1000, "unknowns": 1000}
MOST_CITATIONS = 100
LEFT_OUT = {"type": "text", "text": "[Left out]"}


def size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, default=str).encode(errors="backslashreplace")) + 2


def fitted(evidence: JsonObject, max_bytes: int = MAX_BYTES) -> JsonObject:
    """The newest claims and the passages they cite go last. `left_out` counts whatever went."""
    if max_bytes < 2 * RESERVE:
        raise ConfigError(f"max_bytes must be at least {2 * RESERVE}.")
    if size(evidence) <= max_bytes and not _has_too_many(evidence):
        return evidence
    kept: JsonObject = {}
    for name, part in evidence.items():
        part = part[-MOST[name] :] if name in MOST else part
        if name not in ("sources", "claims") and size(kept) + size(part) <= max_bytes // 2:
            kept[name] = part
    selection = _Selection(evidence.get("sources", []), max_bytes - size(kept) - RESERVE)
    admitted = filter(selection.admit, reversed(evidence.get("claims", [])))
    claims = list(islice(admitted, MOST["claims"]))[::-1]
    selection.fill()
    kept |= selection.written(claims)
    counts = {name: len(part) - len(kept.get(name, ())) for name, part in evidence.items()}
    counts["passages"] = selection.passages_left_out()
    return kept | {"left_out": {name: count for name, count in counts.items() if count}}


def _has_too_many(evidence: JsonObject) -> bool:
    return any(len(evidence.get(name, ())) > most for name, most in MOST.items()) or any(
        len(claim["citations"]) > MOST_CITATIONS for claim in evidence.get("claims", ())
    )


class _Selection:
    def __init__(self, sources: list[JsonObject], room: int) -> None:
        self._sources, self._room = sources, room
        # For each source that stays, the blocks that keep their text.
        self._blocks: dict[int, set[int]] = {}

    def admit(self, claim: JsonObject) -> bool:
        wanted: dict[int, set[int]] = {}
        for citation in claim["citations"]:
            index, start, end = (
                citation.get(name) for name in ("search_result_index", "start_block_index", "end_block_index")
            )
            if isinstance(index, int) and 0 <= index < len(self._sources):
                cited = wanted.setdefault(index, set())
                if isinstance(start, int) and isinstance(end, int):
                    cited.update(range(len(self._sources[index]["content"]))[start:end])
        return len(claim["citations"]) <= MOST_CITATIONS and self._take(wanted, size(claim))

    def fill(self) -> None:
        """What stands around a cited passage comes before the sources that nobody cited."""
        for index in sorted(range(len(self._sources)), key=lambda each: (each not in self._blocks, -each)):
            self._take({index: set(range(len(self._sources[index]["content"])))})

    def _take(self, wanted: dict[int, set[int]], cost: int = 0) -> bool:
        for index, blocks in wanted.items():
            if index not in self._blocks:
                cost += size(self._source(index, set()))
            content = self._sources[index]["content"]
            cost += sum(size(content[at]) - size(LEFT_OUT) for at in blocks - self._blocks.get(index, set()))
        new = sum(index not in self._blocks for index in wanted)
        if cost > self._room or len(self._blocks) + new > MOST["sources"]:
            return False
        self._room -= cost
        for index, blocks in wanted.items():
            self._blocks.setdefault(index, set()).update(blocks)
        return True

    def _source(self, index: int, blocks: set[int]) -> JsonObject:
        source = self._sources[index]
        content = [each if at in blocks else dict(LEFT_OUT) for at, each in enumerate(source["content"])]
        return source | {"content": content}

    def passages_left_out(self) -> int:
        return sum(len(self._sources[index]["content"]) - len(kept) for index, kept in self._blocks.items())

    def written(self, claims: list[JsonObject]) -> JsonObject:
        # The list only shrinks, so a pointer that missed it before still does.
        places = {old: new for new, old in enumerate(sorted(self._blocks))}

        def moved(citation: JsonObject) -> JsonObject:
            index = citation.get("search_result_index")
            return citation | {"search_result_index": places[index]} if index in places else citation

        parts = {
            "sources": [self._source(index, self._blocks[index]) for index in places],
            "claims": [claim | {"citations": list(map(moved, claim["citations"]))} for claim in claims],
        }
        return {name: part for name, part in parts.items() if part}
