"""From the calls that people decided to the rules that they would be spared by."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from policy import verdicts
from policy.backtest import Backtest, Past, Report, allows
from policy.proposals.habits import Habit, Instance, described, instance_of
from policy.rules import Policy, Rule

LEAST_APPROVALS = 20
LEAST_RUNS = 3
MOST_FAILED_PERCENT = 10
# One large payment must not set the ceiling.
LEAST_AT_CEILING = 3
SAMPLE_PERCENT = 10
MOST_PROPOSALS = 10
LONGEST_LABEL = 60


class Decided(NamedTuple):
    """A call that people decided, or that an incident was reported for."""

    past: Past
    run: str
    approvers: tuple[str, ...]
    # It failed, or nobody knows how it ended.
    failed: bool


class Proposal(NamedTuple):
    # `id` names this very rule. `habit_id` stays the same when its ceiling or its folder moves.
    id: str
    habit_id: str
    agent: str
    tool: str
    words: str
    risk: str
    record: str
    approvals: int
    rule: Rule
    backtest: Report


def proposals(
    in_force: Policy, decided: Sequence[Decided], dismissed: Collection[str], taken_names: Collection[str]
) -> list[Proposal]:
    """Those that save most. `taken_names` are of suspended rules, which only reinstating brings back."""
    by_tool: dict[tuple[str, str], list[Decided]] = defaultdict(list)
    by_habit: dict[Habit, list[tuple[Instance, Decided]]] = defaultdict(list)
    for each in decided:
        facts = each.past.facts
        by_tool[facts.agent["name"], facts.tool].append(each)
        if not each.past.holds_secrets and (instance := instance_of(facts)):
            by_habit[instance.habit].append((instance, each))

    found: list[Proposal] = []
    for habit, seen in sorted(by_habit.items(), key=lambda item: (-len(item[1]), item[0])):
        if len(seen) < LEAST_APPROVALS or len(found) == MOST_PROPOSALS:
            break
        if _id_of(repr(tuple(habit))) not in dismissed:
            proposal = _proposal(in_force, habit, seen, by_tool[habit.agent, habit.tool])
            if proposal and proposal.rule.name not in {*taken_names, *(rule.name for rule in in_force.rules)}:
                found.append(proposal)
    return sorted(found, key=lambda each: -each.approvals)


def _id_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _proposal(
    in_force: Policy, habit: Habit, seen: list[tuple[Instance, Decided]], of_tool: list[Decided]
) -> Proposal | None:
    approved = [instance for instance, each in seen if not each.past.objection]
    if habit.kind == "amount":
        approved = _under_a_ceiling(approved, [instance for instance, each in seen if each.past.objection])
    if len(approved) < LEAST_APPROVALS:
        return None
    when, words = described(habit, approved)
    label = "".join(each for each in f"{habit.agent} may {words}" if each not in "“”")
    label = label if len(label) <= LONGEST_LABEL else label[: LONGEST_LABEL - 1] + "…"
    name = " ".join(f"{label} ({_id_of(when)[:6]})".split())
    rule = Rule(name, when, "allow", earned=True, sample=SAMPLE_PERCENT / 100)
    draft = replace(in_force, rules=(*in_force.rules, rule))

    # The record is what the rule itself would let pass, whichever habit those calls seemed to have.
    backtest, covered = Backtest(in_force, draft), []
    result = backtest.report.rules[name]
    for each in sorted(of_tool, key=lambda each: not each.past.objection):
        past, matches = each.past, result.matches
        backtest.replay(past)
        if result.matches == matches:
            continue
        passes = allows(verdicts.judge(draft, past.facts))
        # An incident counts even if the rule covers only a part of its call.
        if past.objection == "incident" or (past.objection and passes):
            return None
        if passes and not allows(verdicts.judge(in_force, past.facts)):
            covered.append(each)

    count, failed = len(covered), sum(each.failed for each in covered)
    runs = len({each.run for each in covered})
    if count < LEAST_APPROVALS or runs < LEAST_RUNS or failed * 100 > count * MOST_FAILED_PERCENT:
        return None
    people = len({person for each in covered for person in each.approvers})
    record = (
        f"approved unchanged {count:,} of {count:,} times"
        f" by {people:,} {'person' if people == 1 else 'people'}"
        f" in {runs:,} runs, {failed or 'no'} failure{'s' * (failed != 1)}"
    )
    habit_id = _id_of(repr(tuple(habit)))
    return Proposal(
        _id_of(when),
        habit_id,
        habit.agent,
        habit.tool,
        words,
        habit.risk,
        record,
        count,
        rule,
        backtest.report,
    )


def _under_a_ceiling(approved: list[Instance], refused: list[Instance]) -> list[Instance]:
    lowest_refused = min((each.amount for each in refused), default=None)
    below = [each for each in approved if lowest_refused is None or each.amount < lowest_refused]
    amounts = sorted((each.amount for each in below), reverse=True)[LEAST_AT_CEILING - 1 :]
    return [each for each in below if amounts and each.amount <= amounts[0]]
