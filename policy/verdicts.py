"""The verdict on a call. Deny beats ask, ask beats allow and every grant, and order never matters."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from effects import Analysis
from policy import conditions, scopes
from policy.demands import Demand
from policy.facts import Facts, Gist, View, gist_of, variables_of, views_of
from policy.rules import Policy, Rule, Then
from policy.scopes import Remembered

# Calls of these are questions: a person answers them, and nothing can allow them.
QUESTION_TOOLS = CHOICE_TOOL, FORM_TOOL = "AskUserQuestion", "AskUserForm"
TOO_SLOW = "it took too long"
_OF_A_PART = frozenset(("input", "subcommand", "risk", "effects"))
_FROM_ANALYSIS = frozenset(("subcommand", "risk", "effects", "touches_secrets"))
_DONE = {"deny": "denies", "ask": "asks about", "allow": "allows"}

# Rules that hold for a call: for each, nothing, or why it could not be evaluated.
Matches = dict[Rule, str]


class Verdict(NamedTuple):
    then: Then
    why: str
    rules: tuple[str, ...] = ()
    demands: tuple[Demand, ...] = ()
    grants: tuple[int, ...] = ()
    # Those of `rules` that a denial or an incident would suspend.
    earned: tuple[str, ...] = ()
    # A rule, the catalogue or the kind of call demands a person, so that no grant would help.
    insisted: bool = False
    # Each rule that denies it reads its evidence, so the same call with better evidence may fare better.
    wants_evidence: bool = False


_NOT_ANALYSED = Verdict("ask", "A call that could not be analysed goes to a person.", insisted=True)


def by_default(gist: Gist | Analysis, risk: str | None = None) -> Verdict:
    """A read that touches nothing secret passes, and everything else asks. `risk` is that of one part."""
    if (risk or gist.risk) != "read":
        return Verdict("ask", "By default, everything but a plain read goes to a person.")
    if gist.touches_secrets:
        return Verdict("ask", "By default, a read that may touch secrets goes to a person.")
    if gist.doubtful:
        return Verdict("ask", "By default, a read that could turn out to be more goes to a person.")
    return Verdict("allow", "By default, a read that touches nothing secret is allowed.")


def judge(policy: Policy, facts: Facts, grants: Sequence[Remembered] = ()) -> Verdict:
    gist, (holding, allowing) = gist_of(facts.analysis_json), _candidates(policy, facts.tool)
    if not (holding or allowing or grants):
        return _held(policy, facts, {}) or _unmatched(policy, gist, gist.risk)

    whole, parts = views_of(facts)
    if not facts.analysed:
        return _unanalysed(policy, facts, variables_of(facts, gist, whole))
    views = parts if parts == [whole] else [*parts, whole]
    seen = [_Seen(policy, facts, gist, view) for view in views]
    matches: Matches = {}
    for n, each in enumerate(seen):
        for rule, needs in each.holding:
            if (n and not needs & _OF_A_PART) or matches.get(rule) == "":
                continue
            # The whole of a compound call has no subcommand, so there a rule counts if it holds without one.
            if n == len(parts) and "subcommand" in needs:
                if conditions.outcome(rule.when, each.without_subcommand) is True:
                    matches[rule] = ""
            elif result := conditions.outcome(rule.when, each.context):
                matches[rule] = "" if result is True else result
    matches = dict(sorted(matches.items(), key=lambda match: match[0].name))
    return _held(policy, facts, matches) or _by_parts(policy, facts, gist, whole, parts, seen, grants)


def unjudged(policy: Policy, facts: Facts) -> Verdict:
    """For when `judge` fails as a whole: every rule that might apply has failed to evaluate."""
    matches = {rule: TOO_SLOW for rule, _ in _candidates(policy, facts.tool)[0]}
    return _held(policy, facts, matches) or _insisting(f"Policy could not be evaluated: {TOO_SLOW}.")


def effort(policy: Policy, tool: str) -> int:
    """How many rules each part of such a call may be put through."""
    return sum(map(len, _candidates(policy, tool)))


_Candidates = list[tuple[Rule, frozenset[str]]]


@lru_cache(4096)
def _candidates(policy: Policy, tool: str) -> tuple[_Candidates, _Candidates]:
    """Deny and ask rules, and allow rules, without those that the tool's name alone makes false."""
    only_the_tool = policy.rules and conditions.context_of({"tool": tool})
    possible = [
        (rule, conditions.compiled(rule.when).variables)
        for rule in sorted(policy.rules, key=lambda rule: rule.name)
        if conditions.outcome(rule.when, only_the_tool)
    ]
    return (
        [each for each in possible if each[0].then != "allow"],
        [each for each in possible if each[0].then == "allow"],
    )


@lru_cache(4096)
def _narrowed(
    policy: Policy, tool: str, agent: tuple[tuple[str, str], ...], subcommand: str, risk: str
) -> tuple[_Candidates, _Candidates, frozenset[str]]:
    """The same, without those that these make false too, and the variables that the rest name.

    These repeat from call to call, unlike the input.
    """
    holding, allowing = _candidates(policy, tool)
    if not (holding or allowing):
        return holding, allowing, frozenset()
    known = {"agent": dict(agent), "risk": risk} | ({"subcommand": subcommand} if subcommand else {})
    context = conditions.context_of(known | {"tool": tool})

    def possible(rules: _Candidates) -> _Candidates:
        return [
            each for each in rules if each[1].isdisjoint(known) or conditions.outcome(each[0].when, context)
        ]

    holding, allowing = possible(holding), possible(allowing)
    return holding, allowing, frozenset(name for _, needs in holding + allowing for name in needs)


class _Seen:
    """One view of a call, with the rules that may hold for it."""

    def __init__(self, policy: Policy, facts: Facts, gist: Gist, view: View) -> None:
        variables, agent = variables_of(facts, gist, view), tuple(facts.agent.items())
        self.holding, self.allowing, needs = _narrowed(policy, facts.tool, agent, view.subcommand, view.risk)
        # Handing values to CEL costs more than evaluating them.
        self.variables = {name: variables[name] for name in needs if name in variables}

    @cached_property
    def context(self) -> Any:
        return conditions.context_of(self.variables)

    @cached_property
    def without_subcommand(self) -> Any:
        return conditions.context_of({k: v for k, v in self.variables.items() if k != "subcommand"})


def _unanalysed(policy: Policy, facts: Facts, variables: dict[str, Any]) -> Verdict:
    """A rule that needs the analysis has failed, or making a call too slow to analyse would get round it."""
    context = conditions.context_of({k: v for k, v in variables.items() if k not in _FROM_ANALYSIS})
    matches: Matches = {}
    for rule, needs in _candidates(policy, facts.tool)[0]:
        if result := conditions.outcome(rule.when, context):
            fault = "the call could not be analysed" if needs & _FROM_ANALYSIS else str(result)
            matches[rule] = "" if result is True else fault
    return _held(policy, facts, matches) or _NOT_ANALYSED


def _insisting(why: str) -> Verdict:
    return Verdict("ask", why, insisted=True)


def _wants_evidence(rule: Rule) -> bool:
    """A call that looks like an injection is not invited back."""
    return "evidence" in conditions.compiled(rule.when).variables and "from_tool_results" not in rule.when


def _held(policy: Policy, facts: Facts, matches: Matches) -> Verdict | None:
    if denying := {rule: fault for rule, fault in matches.items() if rule.then == "deny"}:
        names = tuple(rule.name for rule in denying)
        return Verdict("deny", _said(denying), names, wants_evidence=all(map(_wants_evidence, denying)))
    if facts.misfit:
        return Verdict("deny", "The input does not fit the schema that is pinned for this tool.")
    if policy.unlisted_tools == "deny" and facts.listing in ("unconfirmed", "changed"):
        since = " since its definition changed" if facts.listing == "changed" else ""
        return Verdict("deny", f"Only listed tools may be used, and no admin has confirmed this one{since}.")
    if matches:
        demands = tuple(_demand(rule, facts) for rule in matches)
        return Verdict("ask", _said(matches), tuple(rule.name for rule in matches), demands, insisted=True)
    if facts.tool in QUESTION_TOOLS:
        return _insisting("A question always goes to a person.")
    if facts.listing == "changed":
        return _insisting("This tool's definition has changed since an admin confirmed it.")
    return None if facts.analysed else _NOT_ANALYSED


def _demand(rule: Rule, facts: Facts) -> Demand:
    return Demand(
        rule.name,
        rule.approvals,
        rule.teams,
        rule.people,
        (facts.run["acts_for"] or facts.agent["owner"]).strip().lower() if rule.not_requester else "",
        rule.browser_only,
        rule.remind_after,
        rule.escalate_after,
        rule.escalate_to,
        rule.expires_after,
    )


def _said(matches: Matches) -> str:
    sentences = []
    for rule, fault in matches.items():
        failed = f", because it could not be evaluated: {fault}" if fault else ""
        sentences.append(
            f"The rule “{rule.name}” {_DONE[rule.then]} this call{failed}. {rule.reason}".strip()
        )
    return " ".join(sentences)


def _unmatched(policy: Policy, gist: Gist, risk: str) -> Verdict:
    verdict = by_default(gist, risk)
    if verdict.then == "allow" and policy.reads == "ask":
        return Verdict("ask", "This workspace's policy asks about everything that no rule allows.")
    return verdict


def _by_parts(
    policy: Policy,
    facts: Facts,
    gist: Gist,
    whole: View,
    parts: list[View],
    seen: list[_Seen],
    grants: Sequence[Remembered],
) -> Verdict:
    """Every part needs an allowance of its own."""
    rules: Matches = {}
    used: dict[int, None] = {}
    asking, is_sampled = None, False
    all_known = not gist.doubtful and all(effect["known"] for effect in whole.effects)
    for n, part in enumerate(parts):
        if (unmatched := _unmatched(policy, gist, part.risk)).then == "allow":
            continue
        is_clear = all_known and part.effects and all(effect["verb"] != "run" for effect in part.effects)
        allowing = [
            rule
            for rule, needs in seen[n].allowing
            if (is_clear or "effects" not in needs) and conditions.outcome(rule.when, seen[n].context) is True
        ]
        rules |= dict.fromkeys(allowing, "")
        if any(facts.luck >= rule.sample for rule in allowing):
            continue
        if grant := next((each for each in grants if scopes.covers(each, facts, gist, whole, part)), None):
            used[grant.id] = None
        elif allowing:
            is_sampled = True
        else:
            asking = asking or unmatched

    names = tuple(sorted(rule.name for rule in rules))
    if asking:
        some = "Rules or grants allow only a part of this call. " if rules or used else ""
        return Verdict("ask", some + asking.why)
    earned = tuple(sorted(rule.name for rule in rules if rule.earned))
    if is_sampled:
        why = f"{_said(rules)} A share of such calls still goes to a person, and this is one."
        return Verdict("ask", why, names, earned=earned)
    remembered = "A remembered approval allows this call." if used else ""
    why = " ".join(filter(None, (_said(rules), remembered))) or by_default(gist).why
    return Verdict("allow", why, names, grants=tuple(used), earned=earned)
