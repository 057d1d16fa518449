"""What Signoff found in a call's evidence.

Findings point into the evidence by position and quote none of its values. So they are reached on the exact
text, and whoever shows them takes the words from the masked text.
"""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from policy.facts import NO_EVIDENCE, EvidenceFacts

Match = Literal["matches", "empty", "no_source", "no_blocks", "other_source", "other_title", "other_text"]
Support = Literal["supported", "unsupported", "mismatched", "retracted"]
FITTING = ("matches", "empty")


class CitationFinding(Struct):
    result: Match
    source: int
    start: int
    end: int


class ClaimFinding(Struct):
    status: Support
    citations: list[CitationFinding]


class OriginFinding(Struct):
    origin: int
    field: str
    # The top-level field of the input that holds it.
    parameter: str
    kind: str
    seen: str


class RoundFinding(Struct):
    result: str
    met: list[bool | None]

    @property
    def is_contradictory(self) -> bool:
        return self.result == "satisfied" and False in self.met


class Variant(Struct):
    """A value other than the submitted one: the first proposal that has it, and how many do."""

    proposal: int
    count: int
    absent: bool


class Dispute(Struct):
    path: list[str]
    agreeing: int
    variants: list[Variant]


class Samples(Struct):
    no_call: int = 0
    other_tools: list[Variant] = []
    disputes: list[Dispute] = []


class Findings(Struct):
    summary: EvidenceFacts
    claims: list[ClaimFinding]
    empty_searches: list[int]
    origins: list[OriginFinding]
    rounds: list[RoundFinding]
    samples: Samples
    # Only after an edit: the summary before it.
    submitted: EvidenceFacts | None = None

    @property
    def check_is_contradictory(self) -> bool:
        last = self.rounds[-1].result if self.rounds else "satisfied"
        return self.summary.check == "satisfied" and (self.summary.unmet > 0 or last != "satisfied")


class _Summaries(Struct):
    summary: EvidenceFacts
    submitted: EvidenceFacts | None = None


decoded_findings = msgspec.json.Decoder(Findings).decode
_summaries = msgspec.json.Decoder(_Summaries).decode


def facts_in(findings_json: str | None, *, as_submitted: bool = False) -> EvidenceFacts:
    if not findings_json:
        return NO_EVIDENCE
    found = _summaries(findings_json)
    return found.submitted if as_submitted and found.submitted else found.summary


def at(value: Any, *path: str | int) -> Any:
    """A part of masked evidence, or None: masking may have replaced any part whole."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
            value = value[step]
        else:
            return None
    return value
