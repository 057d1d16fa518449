"""What a draft would have done to past calls, beside what the policy in force would have done to them.

Both verdicts are reached anew from the same facts, so only a difference between the policies can show.
"""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple
from uuid import UUID

from policy import conditions, verdicts
from policy.facts import Facts, gist_of, variables_of, views_of
from policy.rules import Policy, Rule, Then
from policy.verdicts import Verdict

MOST_LISTED = 50
EXAMPLES = 5

# What people held against a call. `revoked` is an approval that was taken back.
Objection = Literal["", "denied", "redirected", "edited", "revoked", "incident"]


class Past(NamedTuple):
    """A call as its agent first sent it, with placeholders for its secrets."""

    id: UUID
    summary: str
    facts: Facts
    objection: Objection = ""
    # A remembered approval let it pass.
    granted: bool = False
    holds_secrets: bool = False


class Example(NamedTuple):
    id: UUID
    summary: str
    agent: str
    objection: Objection
    # The draft's, or those of the policy in force where no rule of the draft gave the verdict.
    rules: tuple[str, ...]


@dataclass
class Calls:
    """How many there are, and the first few."""

    most: int = EXAMPLES
    count: int = 0
    examples: list[Example] = field(default_factory=list)

    def add(self, past: Past, rules: tuple[str, ...] = ()) -> None:
        self.count += 1
        if len(self.examples) < self.most:
            self.examples.append(
                Example(past.id, past.summary, past.facts.agent["name"], past.objection, rules)
            )

    @property
    def unlisted(self) -> int:
        return self.count - len(self.examples)


@dataclass
class RuleResult:
    rule: Rule
    is_new: bool
    matches: int = 0
    failures: Calls = field(default_factory=Calls)
    causes: Counter[str] = field(default_factory=Counter)


@dataclass
class Report:
    rules: dict[str, RuleResult]
    replayed: int = 0
    with_secrets: int = 0
    # Calls that people objected to and the draft allows: only the draft, or the policy in force too.
    newly_allowed: Calls = field(default_factory=lambda: Calls(MOST_LISTED))
    still_allowed: Calls = field(default_factory=lambda: Calls(MOST_LISTED))
    # No longer asks, asks where it allowed, is newly denied, is no longer denied, asks other people.
    saved: Calls = field(default_factory=Calls)
    added: Calls = field(default_factory=Calls)
    denied: Calls = field(default_factory=Calls)
    undenied: Calls = field(default_factory=Calls)
    rerouted: Calls = field(default_factory=Calls)

    @property
    def by_rule(self) -> list[RuleResult]:
        return sorted(self.rules.values(), key=lambda each: not each.is_new)

    @property
    def failing(self) -> list[RuleResult]:
        return [each for each in self.by_rule if each.failures.count]


@dataclass(eq=False)
class _Tried:
    rule: Rule
    # None for a rule that the draft removes.
    result: RuleResult | None
    is_changed: bool

    @property
    def needs(self) -> frozenset[str]:
        return conditions.compiled(self.rule.when).variables


def allows(verdict: Verdict) -> bool:
    """A sample is only luck: the next such call would pass."""
    return verdict.then == "allow" or (verdict.then == "ask" and bool(verdict.rules) and not verdict.insisted)


class Backtest:
    """Takes one call at a time, and keeps only counts and a few examples."""

    def __init__(self, in_force: Policy, draft: Policy) -> None:
        self._in_force, self._draft = in_force, draft
        old, new = set(in_force.rules), set(draft.rules)
        self._same_fallback = (in_force.reads, in_force.unlisted_tools) == (draft.reads, draft.unlisted_tools)
        self.report = Report({rule.name: RuleResult(rule, rule not in old) for rule in draft.rules})
        self._tried = [_Tried(each.rule, each, each.is_new) for each in self.report.rules.values()]
        self._tried += [_Tried(rule, None, True) for rule in old - new]
        self._sorted = lru_cache(4096)(self._sort_rules)

    def replay(self, past: Past) -> None:
        report = self.report
        report.replayed += 1
        report.with_secrets += past.holds_secrets
        # A rule that is false of every part has no say in the verdict, so most calls need none reached.
        differs = self._count_matches(past) or not self._same_fallback
        if not (differs or past.objection) and past.facts.analysed:
            return
        before, after = verdicts.judge(self._in_force, past.facts), verdicts.judge(self._draft, past.facts)
        if past.objection and allows(after):
            (report.still_allowed if allows(before) else report.newly_allowed).add(past, after.rules)
        was, now = _effect(before, past), _effect(after, past)
        changes = {
            "saved": (was, now) == ("ask", "allow"),
            "added": (was, now) == ("allow", "ask"),
            "denied": was != now == "deny",
            "undenied": now != was == "deny",
            "rerouted": was == now == "ask" and _needs(before) != _needs(after),
        }
        for change, holds in changes.items():
            if holds:
                getattr(report, change).add(past, after.rules or before.rules)

    def _count_matches(self, past: Past) -> bool:
        """Whether a rule that only one of the policies has bears on the call."""
        facts, agent = past.facts, tuple(past.facts.agent.items())
        if not any(self._sorted(facts.tool, agent, False)[:2]):
            return False
        gist, (whole, parts) = gist_of(facts.analysis_json), views_of(facts)
        found: dict[_Tried, bool | str] = {}
        for view in parts if parts == [whole] else [*parts, whole]:
            # As in a verdict, deny and ask rules also see the call as it was sent, which has no subcommand.
            as_sent = view is whole and parts != [whole]
            subcommand = None if as_sent else view.subcommand
            holding, uncertain, needs = self._sorted(
                facts.tool, agent, as_sent, gist.touches_secrets, view.risk, subcommand
            )
            found |= dict.fromkeys(holding, True)
            if not uncertain:
                continue
            # Handing values to CEL costs more than evaluating them.
            variables = variables_of(facts, gist, view)
            context = conditions.context_of({name: variables[name] for name in needs if name in variables})
            for each in uncertain:
                outcome = found.get(each) is True or conditions.outcome(each.rule.when, context)
                if outcome is True or (outcome and not (as_sent and "subcommand" in each.needs)):
                    found[each] = outcome
        for each, outcome in found.items():
            if each.result and outcome is True:
                each.result.matches += 1
            elif each.result:
                each.result.failures.add(past)
                each.result.causes[str(outcome)] += 1
        return any(each.is_changed for each in found)

    def _sort_rules(
        self,
        tool: str,
        agent: tuple[tuple[str, str], ...],
        as_sent: bool,
        touches_secrets: bool | None = None,
        risk: str | None = None,
        subcommand: str | None = None,
    ) -> tuple[list[_Tried], list[_Tried], set[str]]:
        """By what repeats from call to call: rules that hold, those that may, and the variables they need."""
        known = {"tool": tool, "agent": dict(agent), "touches_secrets": touches_secrets, "risk": risk}
        known["subcommand"] = subcommand
        context = conditions.context_of({name: value for name, value in known.items() if value is not None})
        tried = [each for each in self._tried if not (as_sent and each.rule.then == "allow")]
        outcomes = [(each, conditions.outcome(each.rule.when, context)) for each in tried]
        uncertain = [each for each, outcome in outcomes if isinstance(outcome, str)]
        needs = {name for each in uncertain for name in each.needs} - ({"subcommand"} if as_sent else set())
        return [each for each, outcome in outcomes if outcome is True], uncertain, needs


def _effect(verdict: Verdict, past: Past) -> Then:
    """The grant that let a call pass would have done so under either policy, unless a rule insists."""
    return "allow" if past.granted and verdict.then == "ask" and not verdict.insisted else verdict.then


def _needs(verdict: Verdict) -> Set[tuple[object, ...]]:
    demands = ((d.approvals, d.teams, d.people, d.excluded, d.browser_only) for d in verdict.demands)
    return set(demands) - {(1, (), (), "", False)}
