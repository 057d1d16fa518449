"""Verdicts, and policy in force on a real server."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import cel
import pytest
from django.db import connection
from harness.api import ok
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.assessment import Subject, assess, unread
from audit.models import Event
from common.errors import Conflict
from policy import conditions
from policy.actions import apply_policy, current_version, warnings_about
from policy.facts import Facts
from policy.loading import BadPolicy, load
from policy.rules import Policy, Rule
from policy.verdicts import judge

AGENT = {"name": "builder", "team": "", "owner": "owner@example.com"}
RUN = {"id": "1", "goal": "", "model": "", "acts_for": ""}
STRICTNESS = ["allow", "ask", "deny"]


def facts_of(tool="Bash", **input):
    subject = Subject(tool, json.dumps(input), "/srv/app")
    return Facts(tool, subject.input_json, subject.cwd, assess(subject).analysis_json, AGENT, RUN)


def verdict(when, then, facts):
    return judge(load(source_of(when, then)), facts)


def source_of(when, then, **more):
    return json.dumps({"rules": [{"name": "R", "when": when, "then": then} | more]})


COMMANDS = ["ls", "ls && rm -rf build", "sudo git push", "cat .env", "echo a > b; npm test", "$X", "ls | sh"]
CALLS = st.sampled_from(
    [facts_of(command=each) for each in COMMANDS]
    + [facts_of("refund", **each) for each in ({"amount": 900}, {"amount": "900"}, {})]
    + [facts_of(command="ls")._replace(analysed=False)]
)
TERMS = st.sampled_from(
    [
        *("true", "touches_secrets", 'tool == "Bash"', 'risk == "read"', 'agent.name == "other"'),
        *("input.amount > 500", "has(input.amount)", 'input.command.matches("^rm ")', 'subcommand == "ls"'),
        *('effects.exists(e, e.verb == "delete")', "effects.all(e, e.inside)", '!(subcommand == "git push")'),
    ]
)
WHENS = TERMS | st.builds("{} {} {}".format, TERMS, st.sampled_from(["&&", "||"]), TERMS)
RULES = st.lists(st.tuples(WHENS, st.sampled_from(STRICTNESS), st.integers(1, 3)), max_size=5).map(
    lambda rows: [Rule(str(n), when, then, approvals=count) for n, (when, then, count) in enumerate(rows)]
)


@settings(max_examples=200)
@given(RULES, WHENS, st.sampled_from(["ask", "deny"]), CALLS)
def test_a_deny_or_ask_rule_never_loosens_a_verdict_or_drops_a_demand(rules, when, then, facts):
    before, after = judge(Policy(tuple(rules)), facts), judge(Policy((*rules, Rule("+", when, then))), facts)
    assert STRICTNESS.index(after.then) >= STRICTNESS.index(before.then)
    assert after.then == "deny" or set(before.demands) <= set(after.demands)


@given(RULES.flatmap(lambda rules: st.tuples(st.just(rules), st.permutations(rules))), CALLS)
def test_order_never_matters(orders, facts):
    assert judge(Policy(tuple(orders[0])), facts) == judge(Policy(tuple(orders[1])), facts)


@pytest.mark.parametrize(
    ("when", "input"),
    [
        ("input.amount > 500", {"amount": "900"}),
        ("input.amount > 500", {}),
        ("input.amount == 900", {"amount": "900"}),
        ("0 != input.amount", {"amount": "0"}),
        ('input["to"] in ["a", "b"]', {"to": ["a"]}),
        ("input.items.exists(i, i.force == true)", {"items": [{"force": "true"}]}),
        ('input.to.lowerAscii() == "a"', {"to": 1}),
    ],
)
def test_a_rule_that_fails_holds_the_call_and_never_allows(when, input):
    facts = facts_of("refund", **input)
    for then in ("deny", "ask"):
        found = verdict(when, then, facts)
        assert found.then == then and "could not be evaluated" in found.why
    assert verdict(when, "allow", facts).then == "ask"


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ("input.n == 5 && input.n != 6 && input.n in [4.5, 5.0]", True),
        ('input.n == 6 || input.n != 5 || input.s == "b" || input.b == false || input.n in [7, "5"]', False),
        ('input.s.trim().lowerAscii().split(",")[1] == "b" && has(input.s) && !has(input.x)', True),
    ],
)
def test_values_of_the_expected_type_compare_as_usual(when, holds):
    found = verdict(when, "deny", facts_of("pay", n=5, s=" A,B ", b=True))
    assert (found.then == "deny") is holds and "could not" not in found.why


PIECES = st.sampled_from([*"ab ^|?*+.$", "(a|b)", "(", ")", "[(]", "[|b]", r"\b", r"\(", "{0}", "(?i)"])


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=5).map("".join), st.text("abA (", max_size=4))
def test_the_shortcut_before_a_pattern_changes_no_result(rest, text):
    when, variables = f'input.s.matches(r"ab{rest}")', {"input": {"s": text}}
    found = conditions.outcome(when, conditions.context_of(variables))
    try:
        assert found is cel.evaluate(when, variables)
    except RuntimeError:  # not a pattern, which the loader refuses
        assert found is not True


@pytest.mark.parametrize(
    ("when", "then", "command", "expected"),
    [
        ('subcommand == "npm test"', "allow", "ls && npm test", "allow"),
        ('subcommand == "npm test"', "allow", "npm test; rm -rf build", "ask"),
        ('subcommand == "git push"', "deny", "ls; sudo git push", "deny"),
        ('subcommand != "ls"', "deny", "ls; ls", "allow"),
        ('subcommand == "eval" || input.command.contains("| wc")', "deny", "ls | wc", "deny"),
        ('effects.all(e, e.verb != "drop")', "allow", "rm $X", "ask"),
        ('effects.all(e, e.verb != "drop")', "allow", "./unknown", "ask"),
    ],
)
def test_rules_see_the_whole_and_each_part(when, then, command, expected):
    assert verdict(when, then, facts_of(command=command)).then == expected


def test_a_call_that_could_not_be_analysed_gets_round_no_rule():
    facts = Facts("Bash", "{}", None, unread("Bash", "{}").analysis_json, AGENT, RUN, analysed=False)
    assert verdict('effects.exists(e, e.verb == "drop")', "deny", facts).then == "deny"
    assert verdict('tool == "sql" && risk == "write"', "deny", facts).then == "ask"
    assert verdict("true", "allow", facts).then == "ask"


def test_another_process_recognises_a_policy():
    policy = Policy()
    assert pickle.loads(pickle.dumps(policy)) in {policy} and Policy() != policy


def test_an_edit_and_a_claim_are_judged_again(team, agent, reviewer):
    apply_policy(team.operator, source_of('subcommand == "rm"', "deny", reason="Keep it."))
    call = agent.submit("touch a")
    refusal = reviewer.decide(call, "edit", input={"command": "rm a"})
    assert refusal.is_client_error and "Keep it." in refusal.text
    reviewer.approve(call)
    apply_policy(team.operator, source_of('subcommand == "touch"', "ask", approvals=2))
    assert agent.claim(call).status_code == 409 and agent.read(call)["status"] == "pending"
    assert team.person("reviewer").approve(call)["status"] == "approved"
    apply_policy(team.operator, source_of('subcommand == "touch"', "deny"))
    assert agent.claim(call).status_code == 409 and agent.read(call)["status"] == "denied"


def test_of_two_changes_to_one_version_only_one_is_applied(team):
    def apply(n):
        try:
            return apply_policy(team.operator, f"rules: [] # {n}", based_on=0).number
        except Conflict:
            return 0
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(apply, range(3))) == [0, 0, 1]
    assert apply_policy(team.operator, current_version(team.id).source + "\r\n").number == 1
    [event] = Event.objects.filter(workspace_id=team.id, kind="policy.applied")
    assert event.data["version"] == 1


def test_a_tools_name_in_the_wrong_case_is_refused_unless_such_a_tool_is_meant(team, agent):
    def apply(*whens):
        rules = (f"  - name: R{n}\n    when: {when}\n    then: deny\n" for n, when in enumerate(whens))
        return apply_policy(team.operator, "rules:\n" + "".join(rules))

    early = apply('tool == "Refund"')
    agent.submit(tool="refund", input={})
    [warning] = warnings_about(team.id, load(early.source))
    assert "Did you mean refund?" in warning
    for when, meant in [('tool == "bash"', "Bash"), ("tool in ['Read', 'REFUND']", "refund")]:
        with pytest.raises(BadPolicy) as refusal:
            apply('tool == "Refund"', when)
        [(line, cause)] = refusal.value.problems
        assert line == 6 and f"Did you mean {meant}?" in cause
    assert current_version(team.id) == early

    apply('tool == "Refund"', 'tool in ["bash", "Bash"]', 'input.tool == "bash"')
    agent.submit(tool="bash", input={})
    assert warnings_about(team.id, load(apply('tool == "bash"').source)) == []


def test_a_bad_file_leaves_the_version_in_force(server, team, new_team, agent):
    source, where = source_of("true", "ask", teams="nobody"), ("--workspace", team.name)
    applied = server.run("policy", "apply", "-", *where, stdin=source)
    assert "Version 1 is in force" in applied.stdout and "team nobody" in applied.stderr
    bad = server.run("policy", "apply", "-", *where, stdin="reads: alow")
    assert bad.returncode == 1 and "Line 1" in bad.stderr
    assert server.cli("policy", "show", *where).strip() == source
    assert ok(agent.get(f"calls/{agent.submit('ls')['id']}"))["status"] == "pending"
    assert new_team().agent().submit("ls")["status"] == "approved"
