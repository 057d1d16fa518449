"""What a draft would have done to past calls, beside what the policy in force would have done to them.

Both verdicts are reached anew from the same facts, so only a difference between the policies can show.
"""

from collections import Counter
from dataclasses import dataclass, field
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


def allows(verdict: Verdict) -> bool:
    """A sample is only luck: the next such call would pass."""
    return verdict.then == "allow" or (verdict.then == "ask" and bool(verdict.rules) and not verdict.insisted)


class Backtest:
    """Takes one call at a time, and keeps only counts and a few examples."""

    def __init__(self, in_force: Policy, draft: Policy) -> None:
        self._in_force, self._draft = in_force, draft
        old, new = set(in_force.rules), set(draft.rules)
        self._changed = old ^ new
        self._removed = [rule for rule in in_force.rules if rule not in new]
        self._same_fallback = (in_force.reads, in_force.unlisted_tools) == (draft.reads, draft.unlisted_tools)
        self._by_tool: dict[str, list[tuple[Rule, RuleResult | None, bool]]] = {}
        self.report = Report({rule.name: RuleResult(rule, rule not in old) for rule in draft.rules})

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
        facts = past.facts
        if not (rules := self._rules_for(facts.tool)):
            return False
        gist, (whole, parts) = gist_of(facts.analysis_json), views_of(facts)
        seen = [conditions.context_of(variables_of(facts, gist, part)) for part in parts]
        as_sent = None
        differs = False
        for rule, result, is_changed in rules:
            outcomes = [conditions.outcome(rule.when, each) for each in seen]
            # As in a verdict, deny and ask rules also see the call as it was sent, which has no subcommand.
            if rule.then != "allow" and parts != [whole] and True not in outcomes:
                if as_sent is None:
                    variables = variables_of(facts, gist, whole)
                    del variables["subcommand"]
                    as_sent = conditions.context_of(variables)
                outcome = conditions.outcome(rule.when, as_sent)
                if outcome is True or "subcommand" not in conditions.compiled(rule.when).variables:
                    outcomes.append(outcome)
            if not any(outcomes):
                continue
            differs |= is_changed
            if result and True in outcomes:
                result.matches += 1
            elif result:
                result.failures.add(past)
                result.causes[str(next(filter(None, outcomes)))] += 1
        return differs

    def _rules_for(self, tool: str) -> list[tuple[Rule, RuleResult | None, bool]]:
        if tool not in self._by_tool:
            rules: list[tuple[Rule, RuleResult | None]] = [
                (each.rule, each) for each in self.report.rules.values()
            ]
            rules += [(rule, None) for rule in self._removed]
            self._by_tool[tool] = [
                (rule, result, rule in self._changed)
                for rule, result in rules
                if conditions.outcome(rule.when, conditions.context_of({"tool": tool}))
            ]
        return self._by_tool[tool]


def _effect(verdict: Verdict, past: Past) -> Then:
    """The grant that let a call pass would have done so under either policy, unless a rule insists."""
    return "allow" if past.granted and verdict.then == "ask" and not verdict.insisted else verdict.then


def _needs(verdict: Verdict) -> set[tuple[object, ...]]:
    demands = ((d.approvals, d.teams, d.people, d.excluded, d.browser_only) for d in verdict.demands)
    return set(demands) - {(1, (), (), "", False)}
