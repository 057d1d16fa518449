"""From a call's exact evidence to its findings. It takes and gives JSON as text."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from approvals.evidence.citations import checked_claims
from approvals.evidence.findings import Findings, OriginFinding, RoundFinding
from approvals.evidence.origins import placed
from approvals.evidence.samples import compared
from approvals.evidence.shape import EVIDENCE
from common import exactjson
from common.errors import FieldError, Invalid, validated
from policy.facts import EvidenceFacts


class Checked(NamedTuple):
    findings_json: str = ""
    faults: Sequence[FieldError] = ()


def check(evidence_json: str, tool: str, input_json: str, edit_json: str | None = None) -> Checked:
    """`input_json` is what the agent submitted, and `edit_json` what a person has made of it."""
    try:
        return Checked(exactjson.dumps(_findings(evidence_json, tool, input_json, edit_json)))
    except Invalid as invalid:
        return Checked(faults=invalid.errors)


def _from_tool_results(origins: list[OriginFinding]) -> tuple[str, ...]:
    """With each path goes its parameter, so that a rule about `to` also holds for `to.0`."""
    tainted = [each for each in origins if each.seen == "tool_result"]
    return tuple(dict.fromkeys(name for each in tainted for name in (each.parameter, each.field)))


def _findings(evidence_json: str, tool: str, input_json: str, edit_json: str | None) -> Findings:
    evidence = validated(EVIDENCE, exactjson.loads(evidence_json), under="evidence")
    input, checks = exactjson.loads(input_json), evidence.checks
    claims = checked_claims(evidence.claims, evidence.sources)
    statuses = Counter(each.status for each in claims)
    empty_searches = [n for n, each in enumerate(evidence.searches) if not each.found]
    origins = placed(evidence.origins, input, None)
    rounds = [
        RoundFinding(each.result, [criterion.met for criterion in each.criteria])
        for each in (checks.rounds if checks else ())
    ]
    samples, dissenting = compared(evidence.proposals, tool, input)
    disputed = (name for each in samples.disputes for name in (each.path[0], ".".join(each.path)))
    summary = EvidenceFacts(
        sources=len(evidence.sources),
        claims=len(claims),
        supported=statuses["supported"],
        unsupported=statuses["unsupported"],
        mismatched=statuses["mismatched"],
        retracted=statuses["retracted"],
        searches=len(evidence.searches),
        empty_searches=len(empty_searches),
        unknowns=len(evidence.unknowns),
        from_tool_results=_from_tool_results(origins),
        check=checks.result if checks else "",
        unmet=rounds[-1].met.count(False) if rounds else 0,
        proposals=len(evidence.proposals),
        dissenting=dissenting,
        disputed=tuple(dict.fromkeys(disputed)),
    )
    findings = Findings(summary, claims, empty_searches, origins, rounds, samples)
    if edit_json is None:
        return findings
    origins = placed(evidence.origins, input, exactjson.loads(edit_json))
    edited = replace(summary, from_tool_results=_from_tool_results(origins), edited=True)
    return replace(findings, summary=edited, submitted=summary, origins=origins)
