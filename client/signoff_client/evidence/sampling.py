"""Best-of-N: ask several times, and go with the commonest proposal."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from ..errors import ConfigError
from ..records import JsonObject
from .sources import blocks_of, plain

MOST_SAMPLES, AT_ONCE = 10, 5

Sample = TypeVar("Sample")


class Best(NamedTuple):
    response: Any
    # The winner's `{tool, input}`. The tool is None if most samples proposed no call.
    proposal: JsonObject
    proposals: list[JsonObject]


def best_of(n: int, sample: Callable[[], Any]) -> Best:
    """`sample` returns a Messages API response. If one raises, so does this: a gap would look like accord."""
    responses = in_parallel(sample, checked_count(n))
    proposals = [proposal_of(each) for each in responses]
    winner = commonest(proposals)
    return Best(responses[winner], proposals[winner], proposals)


def checked_count(n: int) -> int:
    if type(n) is not int or not 1 <= n <= MOST_SAMPLES:
        raise ConfigError(f"best_of takes a whole number from 1 to {MOST_SAMPLES}.")
    return n


def in_parallel(sample: Callable[[], Sample], n: int) -> list[Sample]:
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return list(threads.map(lambda _: sample(), range(n)))


def proposal_of(response: Any, prefer: str | None = None) -> JsonObject:
    """Its first call of the preferred tool, or else its first call. One that was cut off proposes none."""
    is_whole = plain(response).get("stop_reason", "tool_use") == "tool_use"
    uses = [each for each in blocks_of(response) if is_whole and each.get("type") == "tool_use"]
    use: JsonObject = min(uses, key=lambda each: each["name"] != prefer, default={"name": None, "input": {}})
    return {"tool": use["name"], "input": use["input"]}


def commonest(proposals: Sequence[JsonObject]) -> int:
    """Its first position. The earliest wins a tie."""
    keys = [_comparable(each) for each in proposals]
    return keys.index(Counter(keys).most_common(1)[0][0])


def _comparable(value: Any) -> Hashable:
    """The order of keys doesn't count, and 34.0 is 34. But true is not 1."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return isinstance(value, bool), Decimal(repr(value)) if isinstance(value, float) else value
