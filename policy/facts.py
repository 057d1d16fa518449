"""What a verdict is reached from. JSON is text, as it is stored, and is read only if a rule needs it."""

from typing import Any, Literal, NamedTuple

import msgspec

from common import exactjson
from effects.analysis import SEVERITY, VERBS

# `known` tools are those that Signoff can analyse by itself. The others are as the catalogue has them.
Listing = Literal["known", "confirmed", "unconfirmed", "changed"]
CheckResult = Literal["satisfied", "needs_revision", "max_iterations_reached", "failed", "interrupted"]


class EvidenceFacts(msgspec.Struct, frozen=True):
    """The variable `evidence`. A call without any has every field too, so no rule needs a guard."""

    sources: int = 0
    claims: int = 0
    supported: int = 0
    unsupported: int = 0
    mismatched: int = 0
    retracted: int = 0
    searches: int = 0
    empty_searches: int = 0
    unknowns: int = 0
    from_tool_results: tuple[str, ...] = ()
    check: CheckResult | Literal[""] = ""
    unmet: int = 0
    proposals: int = 0
    dissenting: int = 0
    disputed: tuple[str, ...] = ()
    edited: bool = False

    def variable(self) -> dict[str, Any]:
        lists = {"from_tool_results": list(self.from_tool_results), "disputed": list(self.disputed)}
        return msgspec.structs.asdict(self) | lists


NO_EVIDENCE = EvidenceFacts()
_NO_EVIDENCE_VARIABLE = NO_EVIDENCE.variable()


class Facts(NamedTuple):
    tool: str
    input_json: str
    cwd: str | None
    analysis_json: str
    # {name, team, owner} and {id, goal, model, acts_for}, with "" for what is not known.
    agent: dict[str, str]
    run: dict[str, str]
    listing: Listing = "known"
    # How the input breaks the tool's pinned schema.
    misfit: str = ""
    # False if the analysis failed or ran out of time.
    analysed: bool = True
    # From 0 to 1, fixed for a call and unknown to its agent. A call is sampled if this is below the share.
    luck: float = 1
    evidence: EvidenceFacts = NO_EVIDENCE


class Gist(msgspec.Struct):
    """All that a policy without rules looks at."""

    risk: str
    touches_secrets: bool
    doubtful: bool


class _Part(msgspec.Struct):
    input: dict[str, Any]
    subcommand: str
    effects: list[int]


class _Analysis(Gist):
    effects: list[dict[str, Any]]
    parts: list[_Part] = []


class View(NamedTuple):
    """The call, or one part of it, as rules and grants see it."""

    input: dict[str, Any]
    subcommand: str
    risk: str
    effects: list[dict[str, Any]]


gist_of = msgspec.json.Decoder(Gist).decode
_analysis_of = msgspec.json.Decoder(_Analysis).decode


def views_of(facts: Facts) -> tuple[View, list[View]]:
    """The call as it was sent, and its parts in normal form. A simple call is its own only part."""
    analysis, input = _analysis_of(facts.analysis_json), exactjson.loads(facts.input_json)
    whole, parts = View(input, "", analysis.risk, analysis.effects), []
    for part in analysis.parts:
        effects = [analysis.effects[n] for n in part.effects]
        parts.append(View(input | part.input, part.subcommand, _risk_of(effects), effects))
    # Should the parts ever fail to account for an effect, it still needs an allowance.
    owned = {n for part in analysis.parts for n in part.effects}
    if parts and (stray := [each for n, each in enumerate(analysis.effects) if n not in owned]):
        parts.append(View(input, "", _risk_of(stray), stray))
    return whole, parts or [whole]


def _risk_of(effects: list[dict[str, Any]]) -> str:
    return max((VERBS[each["verb"]][0] for each in effects), key=SEVERITY.__getitem__, default="read")


def variables_of(facts: Facts, gist: Gist, view: View) -> dict[str, Any]:
    return {
        "tool": facts.tool,
        "input": view.input,
        "subcommand": view.subcommand,
        "risk": view.risk,
        "effects": view.effects,
        "touches_secrets": gist.touches_secrets,
        "cwd": facts.cwd or "",
        "agent": facts.agent,
        "run": facts.run,
        "evidence": _NO_EVIDENCE_VARIABLE if facts.evidence is NO_EVIDENCE else facts.evidence.variable(),
    }
