"""The evidence section: problems first, and the rest folded. Whatever is left out is counted."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from django.utils.safestring import SafeString

from approvals.evidence.alarms import KINDS, alarms, value_of
from approvals.evidence.findings import FITTING, Dispute, Findings, OriginFinding, Variant, at
from approvals.pages.evidence.passages import LONGEST_NAME, LONGEST_PASSAGE, Sources, cut, words
from common import exactjson

T = TypeVar("T")
MOST_OPEN = 10
MOST_FOLDED = 200
MOST_QUOTATIONS = 5
MOST_NOTES = 5
RESULTS = {
    "satisfied": "Satisfied",
    "needs_revision": "Needs revision",
    "max_iterations_reached": "Ran out of rounds",
    "failed": "Failed",
    "interrupted": "Interrupted",
}
_VERDICTS = {False: ("unmet", "Not met"), None: ("open", "No verdict"), True: ("met", "Met")}


class Some(NamedTuple):
    rows: list[Any]
    total: int

    @property
    def left_out(self) -> int:
        return self.total - len(self.rows)


class Note(NamedTuple):
    """Where a parameter's value came from."""

    text: str
    is_alarming: bool = False
    excerpt: SafeString | None = None


class Report:
    """`evidence` and `input` are masked. Each part is laid out only if a page asks for it."""

    def __init__(self, findings: Findings, evidence: Any, input: Any, *, everything: bool) -> None:
        self.findings, self.summary = findings, findings.summary
        self._evidence, self._input, self._everything = evidence, input, everything
        self._sources = Sources(evidence, everything=everything)

    def _some(self, items: Sequence[T], most: int, lay_out: Callable[[T], Any]) -> Some:
        return Some([lay_out(each) for each in (items if self._everything else items[:most])], len(items))

    def _said(self, *path: str | int) -> SafeString:
        return cut(words(at(self._evidence, *path)), None if self._everything else LONGEST_PASSAGE)

    @cached_property
    def alarms(self) -> list[str]:
        return alarms(self.findings, self._evidence)

    @property
    def has_section(self) -> bool:
        """Origins alone need none: they stand beside their parameters."""
        told = self.summary
        return any((told.sources, told.claims, told.searches, told.unknowns, told.check, told.proposals))

    def _claims(self, status: str, most: int) -> Some:
        listed = [n for n, each in enumerate(self.findings.claims) if each.status == status]
        return self._some(listed, most, self._claim)

    def _claim(self, n: int) -> dict[str, Any]:
        claim, given = self.findings.claims[n], at(self._evidence, "claims", n, "citations")
        faulty_first = sorted(enumerate(claim.citations), key=lambda each: each[1].result in FITTING)
        quotations = self._some(
            faulty_first, MOST_QUOTATIONS, lambda each: self._sources.quotation(each[1], at(given, each[0]))
        )
        return {"status": claim.status, "text": self._said("claims", n, "text"), "quotations": quotations}

    @cached_property
    def doubtful(self) -> list[Some]:
        return [self._claims(status, MOST_OPEN) for status in ("mismatched", "unsupported", "retracted")]

    @cached_property
    def supported(self) -> Some:
        return self._claims("supported", MOST_FOLDED)

    @cached_property
    def sources(self) -> Some:
        named, previewed = self._sources.name, self._sources.preview
        return self._some(range(self.summary.sources), MOST_FOLDED, lambda n: (named(n), previewed(n)))

    @cached_property
    def gaps(self) -> list[tuple[str, Some]]:
        unknowns = self._some(range(self.summary.unknowns), MOST_OPEN, lambda n: self._said("unknowns", n))
        empty = self._some(self.findings.empty_searches, MOST_OPEN, self._query)
        return [
            each for each in (("Doesn't know", unknowns), ("Search found nothing", empty)) if each[1].total
        ]

    def _query(self, n: int) -> SafeString:
        return self._said("searches", n, "query")

    @cached_property
    def searches(self) -> Some:
        return self._some(
            range(self.summary.searches),
            MOST_FOLDED,
            lambda n: (self._query(n), self._said("searches", n, "found")),
        )

    @property
    def result(self) -> str:
        return RESULTS[self.summary.check]

    @property
    def check_is_clean(self) -> bool:
        return self.summary.check == "satisfied" and not self.findings.check_is_contradictory

    @cached_property
    def rounds(self) -> list[dict[str, Any]]:
        """The last comes first: it is about the call that was submitted."""
        return [self._round(n) for n in reversed(range(len(self.findings.rounds)))]

    def _round(self, n: int) -> dict[str, Any]:
        found, path = self.findings.rounds[n], ("checks", "rounds", n)

        def criterion(place: int) -> tuple[str, str, SafeString, SafeString]:
            name, why = (self._said(*path, "criteria", place, key) for key in ("criterion", "explanation"))
            return (*_VERDICTS[found.met[place]], name, why)

        unmet_first = sorted(range(len(found.met)), key=lambda place: list(_VERDICTS).index(found.met[place]))
        return {
            "number": n + 1,
            "result": RESULTS[found.result],
            "is_contradictory": found.is_contradictory,
            "explanation": self._said(*path, "explanation"),
            "criteria": self._some(unmet_first, 3 * MOST_OPEN, criterion),
        }

    @cached_property
    def other_calls(self) -> list[tuple[int, SafeString]]:
        tools = self.findings.samples.other_tools
        return [(each.count, self._said("proposals", each.proposal, "tool")) for each in tools]

    @cached_property
    def disputes(self) -> Some:
        return self._some(self.findings.samples.disputes, 2 * MOST_OPEN, self._dispute)

    def _dispute(self, dispute: Dispute) -> dict[str, Any]:
        def shown(value: Any) -> SafeString:
            return cut(exactjson.dumps(value), None if self._everything else LONGEST_NAME)

        def variant(each: Variant) -> tuple[int, SafeString | None]:
            value = at(self._evidence, "proposals", each.proposal, "input", *dispute.path)
            return each.count, None if each.absent else shown(value)

        *above, name = dispute.path
        holder = at(self._input, *above)
        return {
            "field": cut(".".join(dispute.path), LONGEST_NAME),
            "submitted": shown(holder[name]) if isinstance(holder, dict) and name in holder else None,
            "agreeing": dispute.agreeing,
            "variants": self._some(dispute.variants, MOST_OPEN, variant),
        }

    @cached_property
    def _origins(self) -> dict[str, list[OriginFinding]]:
        by_parameter = defaultdict(list)
        for each in sorted(self.findings.origins, key=lambda each: each.seen != "tool_result"):
            by_parameter[each.parameter].append(each)
        return by_parameter

    def notes(self, parameter: str, value: Any) -> list[Note]:
        some = self._some(self._origins.get(parameter, []), MOST_NOTES, lambda each: self._note(each, value))
        return some.rows + [Note(f"…and where {some.left_out:,} more came from.")] * bool(some.left_out)

    def _note(self, origin: OriginFinding, whole: Any) -> Note:
        given, kind = at(self._evidence, "origins", origin.origin), KINDS[origin.kind]
        is_whole = at(given, "value") == whole
        subject = f"this {kind}" if is_whole else f"the {kind} {value_of(origin, self._evidence)}"
        if origin.seen == "goal":
            return Note(f"The agent reports that {subject} is in what the user wrote.")
        tool = words(at(given, "tool"))[:LONGEST_NAME] or "a tool"
        text = f"The agent reports that {subject} was seen only in a result of {tool}."
        return Note(text, True, self._said("origins", origin.origin, "excerpt"))
