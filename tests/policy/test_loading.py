"""Policy files as people save and type them."""

import json
import re
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.loading import BadPolicy, load, presets, stored
from policy.rules import Limits, Rule
from signoff.cli import main

CLEAN = """reads: ask
limits:
  cost_per_run: 20
  agents:
    nightly: {calls_per_run: 5000}
rules:
  - name: Refunds
    when: tool == "refund" && input.amount > 500   # the large ones
    then: ask
    teams: [finance, ops]
    not_requester: true
    remind_after: 90m
    expires_after: 3650d
  - name: Rest
    when: "true"
    then: allow
    earned: true
    sample: 0.1
"""
LOOSE = """\ufeff---
Reads: Ask
Limits:
    Cost per run: $20.00
    Agents:
        Nightly:
            calls-per-run: 5,000
Rules:
- Name:  Refunds
  When: tool == "refund" && input.amount > 500
  Then: ASK
  Team: Finance, Ops
  Not requester: Yes
  remind-after: 1 hour 30 mins
  Expires After: Never

- name: Rest
  when: True
  then: Allow
  earned: on
""".replace("\n", " \r\n")


@pytest.mark.parametrize("source", [CLEAN, LOOSE, CLEAN.replace("0.1", "10 %").replace("\n", "\r")])
def test_however_it_is_typed_it_means_the_same(source):
    policy = load(source)
    asking = {"teams": ("finance", "ops"), "remind_after": 5400, "expires_after": 315_360_000}
    assert policy.rules == (
        Rule("Refunds", 'tool == "refund" && input.amount > 500', "ask", not_requester=True, **asking),
        Rule("Rest", "true", "allow", earned=True, sample=0.1),
    )
    assert (policy.reads, policy.limits_of("NIGHTLY")) == ("ask", Limits(5000, Decimal(20)))


def rule(*more, when="true", then="ask"):
    return f"rules:\n  - name: A\n    when: {when}\n    then: {then}\n" + "".join(f"    {x}\n" for x in more)


def problems_in(source):
    with pytest.raises(BadPolicy) as refusal:
        load(source)
    return refusal.value.problems


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ('tool = "Bash"', "Write =="),
        ('tool == "a" AND risk == "read"', "Write &&"),
        ("not(touches_secrets)", "Write !"),
        ("tool == “Bash”", "curly quotes"),
        ("!touches_secrets", "drops a !"),
        ("! touches_secrets", "drops a !"),
        ('!(tool == "a") && true', "drops a !"),
        ('"a" in input', "`when: |`"),
        ('input.text == "a: b"', "`when: |`"),
        ('input.channel == "see #ops"', "cuts it short"),
        ('tool == "a" // or b', "would be ignored"),
        ("tool ==", "not complete"),
        ('tol == "a"', "Did you mean tool?"),
        ("tool == Bash", "Text goes in quotes"),
        ('tool.startswith("a")', "Did you mean startsWith?"),
        ('effects.exists(e, e.verbs == "drop")', "Did you mean verb?"),
        ('effects.exists(e, e.verb in ["drop", "delet"])', "Did you mean delete?"),
        ('effects.filter(e, e.known).all(x, "Drop" != x.verb)', "Did you mean drop?"),
        ('effects[0].verb == "dorp"', "no verb “dorp”"),
        ("effects.exists(e, true) && e.known", "no variable “e”"),
        ('effects.verb == "drop"', "is a list"),
        ('effects.all(e, e.inside == "true")', "without quotes"),
        ('risk == "destructiv"', "Did you mean destructive?"),
        ('risk >= "write"', "alphabet"),
        ('agent == "nightly"', "not a single value"),
        ('agent.nam == "a"', "Did you mean name?"),
        ('input.contains("rm")', "works on text"),
        ('input.command.matches("(")', "unclosed group"),
        (r'input.command.matches("\brm\b")', "backspace"),
        (r'input.command.matches("\d")', "backslash"),
        ("tool", "true or false"),
        ("", "no value"),
        pytest.param("true || " * 300 + "true", "may have 2,000", id="long"),
    ],
)
def test_a_mistaken_condition_is_refused(when, cause):
    [(line, said)] = problems_in(rule(when=when))
    assert line == 3 and cause in said


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("# nothing\n", 1, "empty"),
        ("```yaml\nrules: []\n```", 1, "Remove the lines"),
        ("reads:\xa0ask\nrules: []", 1, "no-break"),
        ("- name: A", 1, "Put `rules:`"),
        ("rules:\n\t- name: A", 2, "tab"),
        ("rules: []\n---\nreads: ask", 3, "second document"),
        ("reads: ask\nReads: allow", 2, "twice"),
        ("a: &a [x]\nb: [*a, *a]", 1, "aliases"),
        ("rules: " + "[" * 9 + "]" * 9, 1, "nested"),
        ("rules: " + "[" * 50_000, 1, "nest"),
        ("#" * 600_000, 1, "512 KiB"),
        ("rules:\n" + "- {}\n" * 1001, 1002, "1,000 rules"),
        ("reads: a\0", 1, "U+0000"),
        ("limits: {calls_per_run: 10001}", 1, "1 to 10,000"),
        ("limits:\n  cost_per_run: 1,5", 2, "US dollars"),
        ("rules:\n  - name: A\n    then: deny", 2, "no `when`"),
        (rule() + "  - {name: a, when: true, then: deny}", 5, "line 2 has this name"),
        (rule() + "approvals: 2", 5, "indentation"),
        (rule(then="alow"), 4, "Did you mean allow?"),
        (rule("aprovals: 2"), 5, "Did you mean approvals?"),
        (rule("approvals: 0"), 5, "from 1 to 20"),
        (rule("approvals: 2", "people: [a@b.c, A@b.c]"), 5, "names 1"),
        (rule("approvals: 2", then="allow"), 5, "goes with `then: ask`"),
        (rule("teams: []"), 5, "Name from 1"),
        (rule("teams: #ops"), 5, "no value"),
        (rule("people: ana"), 5, "not an email"),
        (rule("reason: See ticket #12"), 5, "cuts it short"),
        (rule(r'reason: "a\0"'), 5, "invisible"),
        (rule("remind_after: 5"), 5, "unit"),
        (rule("expires_after: 1 month"), 5, "unit"),
        (rule("escalate_after: 1h"), 5, "needs escalate_to"),
        (rule("remind_after: 2h", "expires_after: 1h"), 5, "never happens"),
        (rule("sample: 0%", "earned: yes", then="allow"), 5, "can't be 0"),
        (rule("sample: 1", then="allow"), 5, "percent sign"),
    ],
    ids=lambda value: str(value)[-30:].replace("\0", ""),
)
def test_a_mistaken_file_is_refused(source, line, cause):
    found = problems_in(source)[0]
    assert found[0] == line and cause in found[1]


def test_mistakes_are_listed_together():
    assert [line for line, _ in problems_in(rule("x: 1", when="a = 1", then="no") + "reads: 1")] == [
        3,
        4,
        5,
        6,
    ]


def test_a_stored_version_that_is_no_longer_valid_loosens_nothing():
    assert stored(rule(when='risk == "old"', then="deny")).rules == (Rule("A", 'risk == "old"', "deny"),)
    assert [(each.when, each.then) for each in stored("gone: 1").rules] == [("true", "deny")]


def test_the_presets_and_the_manuals_examples_are_valid():
    manual = (Path(__file__).parents[2] / "docs/policy.md").read_text()
    assert [len(load(each).rules) for each in re.findall(r"```yaml\n(.*?)```", manual, re.S)] == [3, 1, 1]
    assert {name: load(source).reads for name, source in presets().items()}["ask-everything"] == "ask"


SIGNS = [
    *"\n\t:-[]{}()\"'\\#!&*|>?,.%\0\x85é😀\ud800",
    "  ",
    "---",
    "effects",
    ".matches(",
    ".all(e,",
    "1e999",
    "<<",
]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 9), st.sampled_from(SIGNS)), max_size=4))
def test_the_loader_raises_nothing_but_its_refusal(edits):
    source = CLEAN
    for at, cut, sign in edits:
        source = source[:at] + sign + source[at + cut :]
    try:
        assert load(source).rules == stored(source).rules
    except BadPolicy as refusal:
        assert all(1 <= line <= source.count("\n") + 1 and cause for line, cause in refusal.problems)


WORDS = "effects input risk tool e verb all matches in == != ( ) [ ] . , && ! 1 \"a\" b'a' r'(' true".split()


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=7).map(" ".join))
def test_a_condition_that_is_accepted_compiles(when):
    from policy.conditions import compiled

    with suppress(BadPolicy):
        assert compiled(load(rule(when=json.dumps(when))).rules[0].when).program


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_check_and_explain_need_no_database(tmp_path, encoding):
    (file := tmp_path / "policy.yaml").write_text(rule(when='subcommand == "ls"', then="deny"), encoding)
    assert "valid, with 1 rule." in CliRunner().invoke(main, ["policy", "check", str(file)]).output
    call = json.dumps({"tool": "Bash", "input": {"command": "pwd; ls"}})
    answer = json.loads(CliRunner().invoke(main, ["explain", "--policy", str(file)], call).output)
    assert (answer["verdict"], answer["why"]) == ("deny", "The rule “A” denies this call.")
    result = CliRunner().invoke(main, ["policy", "check", "-"], b"reads: ask\n# caf\xe9")
    assert result.exit_code == 1 and "Line 2: This is not UTF-8" in result.output
