"""Best-of-N: where the samples differ from the call that was submitted."""

from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

from approvals.evidence.findings import Dispute, Samples, Variant
from approvals.evidence.shape import Proposal
from common.errors import Invalid
from effects.masking import mask_text

MOST_DISPUTES = 1000
_ABSENT = object()


def _comparable(value: Any) -> Hashable:
    """Equal for 1 and 1.0, and for any order of fields, but not for 1 and true."""
    if isinstance(value, dict):
        return frozenset((name, _comparable(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return isinstance(value, bool), value


def _variants(submitted: Any, values: dict[int, Any]) -> list[Variant]:
    found: dict[Hashable, Variant] = {}
    for n, value in values.items():
        found.setdefault(_comparable(value), Variant(n, 0, value is _ABSENT)).count += 1
    found.pop(_comparable(submitted), None)
    return sorted(found.values(), key=lambda each: -each.count)


def _disputes(path: list[str], submitted: Any, values: dict[int, Any]) -> Iterator[Dispute]:
    everyones = [submitted, *values.values()]
    if all(isinstance(each, dict) for each in everyones):
        for name in dict.fromkeys(name for each in everyones for name in each):
            within = {n: each.get(name, _ABSENT) for n, each in values.items()}
            yield from _disputes([*path, name], submitted.get(name, _ABSENT), within)
    elif variants := _variants(submitted, values):
        agreeing = len(values) - sum(each.count for each in variants)
        yield Dispute([mask_text(name) for name in path], agreeing, variants)


def compared(proposals: list[Proposal], tool: str, input: dict[str, Any]) -> tuple[Samples, int]:
    """Also how many differ in any way."""
    if not proposals:
        return Samples(), 0
    tools = {n: each.tool for n, each in enumerate(proposals) if each.tool is not None}
    inputs = {n: each.input for n, each in enumerate(proposals) if each.tool == tool}
    disputes = list(islice(_disputes([], input, inputs), MOST_DISPUTES + 1))
    if len(disputes) > MOST_DISPUTES:
        raise Invalid("evidence.proposals", f"They may differ in at most {MOST_DISPUTES:,} fields")
    same = len(inputs) - sum(each.count for each in _variants(input, inputs))
    return Samples(len(proposals) - len(tools), _variants(tool, tools), disputes), len(proposals) - same
