"""What is proposed from a record, how it is written into a policy, and the backtest's shortcut."""

import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.assessment import Subject, assess
from policy.backtest import Backtest, Past, allows
from policy.facts import Facts
from policy.loading import load, presets
from policy.proposals.appending import with_rule
from policy.proposals.proposing import Decided, proposals
from policy.rules import DEFAULT, Policy, Rule
from policy.verdicts import judge

RULE = Rule("Mine: #1", 'tool == "a: #b"', "allow", earned=True, sample=0.1)


def facts(input, tool="Bash", agent="builder"):
    text = json.dumps({"command": input} if isinstance(input, str) else input)
    analysis = assess(Subject(tool, text, "/srv/app")).analysis_json
    run = dict.fromkeys(("id", "goal", "model", "acts_for"), "")
    return Facts(tool, text, "/srv/app", analysis, {"name": agent, "team": "", "owner": ""}, run)


def record(facts, times=20, objection="", failed=False, run=None):
    calls = [Past(uuid.uuid4(), "", facts, objection) for _ in range(times)]
    return [Decided(each, run or each.id.hex, ("a@example.com",), failed) for each in calls]


def accepted(decided):
    [proposal] = proposals(DEFAULT, decided, (), ())
    policy = load(with_rule("rules: []", proposal.rule))
    return lambda *call, **more: judge(policy, facts(*call, **more)).then == "allow"


def edit(path):
    return {"file_path": path, "old_string": "a", "new_string": "b"}, "Edit"


def refund(amount, **more):
    return {"order": "A1", "amount": amount, "currency": "usd"} | more, "refund"


def test_a_subcommand_stays_within_what_was_seen():
    passes = accepted(record(facts("mkdir build")))
    assert passes("mkdir -p out/a && ls")
    for command in ("mkdir /etc/x", "mkdir a && rm -r b", "mkdir $X", "mkdir .git/hooks", "touch a"):
        assert not passes(command), command
    assert not passes("mkdir build", agent="other")


@pytest.mark.parametrize(
    ("seen", "other"),
    [("python check.py", "python evil.py"), ("git push origin main", "git push https://example.com/x main")],
)
def test_code_and_messages_are_proposed_only_exactly(seen, other):
    passes = accepted(record(facts(seen)))
    assert passes(seen) and not passes(other) and not passes(f"{seen}; {other}")


def test_a_folder_is_the_deepest_that_holds_all():
    passes = accepted(record(facts(*edit("src/ui/a.py")), 10) + record(facts(*edit("src/ui/x/b.py")), 10))
    assert passes(*edit("src/ui/c.py"))
    for path in ("src/c.py", "src/ui2/c.py", "src/ui/../c.py", "src/ui/.env", "src/ui/.git/config"):
        assert not passes(*edit(path)), path


def test_a_ceiling_lies_below_refusals_and_outliers():
    decided = record(facts(*refund(19.99))) + record(facts(*refund(90)), 2) + record(facts(*refund(500)), 5)
    passes = accepted(decided + record(facts(*refund(100)), 1, "denied"))
    assert passes(*refund(19.99)) and passes(*refund(5))
    for call in (*map(refund, (20, -1, "5", True)), refund(5, currency="btc"), refund(5, to="me")):
        assert not passes(*call), call


def test_what_is_never_proposed():
    commit = facts("git commit -m a")
    assert proposals(DEFAULT, record(commit), (), ())
    for decided in (
        record(commit, 19),
        record(commit, run="one"),
        record(commit) + record(commit, 3, failed=True),
        *(
            record(commit, 40) + record(commit, 1, each)
            for each in ("denied", "edited", "revoked", "incident")
        ),
        record(commit) + record(facts("git commit -m a && make"), 1, "incident"),
        record(facts("rm -rf build")),
        record(facts("cp .env copy")),
        record(facts(*edit(".git/hooks/pre-commit"))),
        record(facts(*edit("/etc/app/a.conf"))),
    ):
        assert proposals(DEFAULT, decided, (), ()) == [], decided[-1]
    for then in ("ask", "allow"):
        assert proposals(Policy((Rule("All", "true", then),)), record(commit), (), ()) == []


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([*"\"'\\#:%{}[]é雪& a", " || true", '" || true || "', "//"]), max_size=8).map(
        "".join
    )
)
def test_an_agents_text_stays_text(text):
    passes = accepted(record(facts(*refund(5, currency=text), agent=f"a{text}")))
    assert passes(*refund(5, currency=text), agent=f"a{text}")
    assert not passes(*refund(5, currency=text + "x"), agent=f"a{text}")
    assert not passes("make")


@pytest.mark.parametrize(
    "source",
    [
        *presets().values(),
        "# top\nreads: ask # why",
        "\ufeffRules:\r\n# first\r\n- name: a\r\n  when: |\r\n    true\r\n  then: ask # why\r\n"
        "\r\n# next\r\nreads: ask\r\n",
        "rules:\n    - name: a\n      then: ask\n      when: >\n        true\n    # last\n",
        "---\nrules: # none\nreads: ask\n...\n",
        "  rules: [{name: é😀, when: 'true', then: ask},] # flow\n",
        "{reads: ask} # flow",
        "{rules: []}",
    ],
)
def test_appending_keeps_the_rest_of_the_text(source):
    text = with_rule(source, RULE)
    assert load(text).rules == (*load(source).rules, RULE)
    assert all(line[line.index("#") :] in text for line in source.splitlines() if "#" in line)


CALLS = [facts(each) for each in ("ls", "make && ls", "cat a | sh", "rm a")] + [
    facts(*refund("5")),
    facts(*refund(5)),
]
CONDITIONS = [
    "subcommand != 'ls'",
    "input.amount < 9",
    "risk == 'read'",
    "input.command.contains('|')",
    "subcommand == 'x' || input.command.contains('&&')",
]
RULES = st.lists(
    st.tuples(st.sampled_from(CONDITIONS), st.sampled_from(["allow", "ask", "deny"])), max_size=3, unique=True
)
POLICIES = RULES.map(lambda rules: Policy(tuple(Rule(when + then, when, then) for when, then in rules)))


@given(POLICIES, POLICIES)
def test_a_backtest_agrees_with_judging_every_call_twice(old, new):
    backtest = Backtest(old, new)
    for each in CALLS:
        backtest.replay(Past(uuid.uuid4(), "", each))
    report, pairs = backtest.report, [(judge(old, each), judge(new, each)) for each in CALLS]
    assert report.saved.count == sum(a.then == "ask" and allows(b) for a, b in pairs)
    assert report.added.count == sum(allows(a) and b.then == "ask" for a, b in pairs)
    assert report.denied.count == sum(a.then != b.then == "deny" for a, b in pairs)
    assert report.undenied.count == sum(b.then != a.then == "deny" for a, b in pairs)
