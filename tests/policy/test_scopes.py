"""What is offered for a call, and that no grant matches outside its wording."""

import posixpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.assessment import Subject, assess
from common import exactjson
from policy.facts import Facts
from policy.grants import offers
from policy.loading import load
from policy.rules import DEFAULT
from policy.scopes import Remembered
from policy.verdicts import judge

CWD = "/srv/app"
REFUND = {"amount": 50, "currency": "usd", "order_id": "A1", "destination": "card_1"}


def facts(tool, input, cwd=CWD):
    input_json = exactjson.dumps(input)
    return Facts(tool, input_json, cwd, assess(Subject(tool, input_json, cwd)).analysis_json, {}, {})


def bash(command, cwd=CWD, **fields):
    return facts("Bash", {"command": command, **fields}, cwd)


def write(path, cwd=CWD):
    return facts("Write", {"file_path": path, "content": "x"}, cwd)


def offered(call, policy=DEFAULT):
    return {each.id: each for each in offers(policy, call, "A summary.")}


def allows(offer, call):
    return judge(DEFAULT, call, [Remembered(1, offer.scope_json)]).then == "allow"


@pytest.mark.parametrize(
    ("call", "ids"),
    [
        (bash("pytest -q"), ["exact", "subcommand"]),
        (bash("pytest -q", cwd=None), ["exact"]),
        (bash("pytest -q && rm -rf build"), ["exact"]),
        (bash("pytest -q; cat .env"), ["exact"]),
        (bash("git push origin $BRANCH"), ["exact"]),
        (bash("python -c 'print(1)'"), ["exact"]),
        (bash("cd /other && pytest"), ["exact"]),
        (bash("ls"), []),
        (write("src/a.py"), ["exact", "folder", "working_folder"]),
        (write("a.py"), ["exact", "folder"]),
        (write(".git/hooks/pre-commit"), ["exact"]),
        (write("/etc/motd"), ["exact"]),
        (write("/a", cwd="/"), ["exact"]),
        (facts("refund", REFUND), ["exact", "amount", "amount_any_reference"]),
        (facts("refund", REFUND | {"amount": "50"}), ["exact"]),
        (facts("refund", REFUND | {"amount": -1}), ["exact"]),
        (facts("AskUserQuestion", {"questions": []}), []),
    ],
    ids=lambda each: getattr(each, "input_json", "")[:50],
)
def test_what_is_offered_and_that_each_offer_lets_the_same_call_pass(call, ids):
    found = offered(call)
    assert list(found) == ids
    assert all(allows(each, call) for each in found.values())


def test_a_chain_names_each_part_that_needs_it_and_no_other():
    chain = bash("git status && pytest -q && git push origin main")
    words = offered(chain)["subcommand"].words
    assert "“pytest”" in words and "“git push”" in words and "git status" not in words
    policy = load("rules: [{name: Tests, when: 'subcommand == \"pytest\"', then: allow}]")
    assert "pytest" not in offered(chain, policy)["subcommand"].words
    assert "“git status”" in offered(chain, load("reads: ask"))["subcommand"].words
    assert not offered(chain, load("rules: [{name: Push, when: 'subcommand == \"git push\"', then: ask}]"))


def test_a_grant_holds_no_secret():
    call = bash("curl -H 'Authorization: Bearer sample-s3cret-9f8e7d6c5b4a' https://example.com/a")
    assert offered(call) and "s3cret" not in str(offered(call))
    assert allows(offered(call)["exact"], call)
    assert not allows(offered(call)["exact"], call._replace(input_json=call.input_json.replace("9f", "00")))


def test_an_exact_grant_ignores_only_the_order_of_fields():
    grant = offered(bash("rm -rf build", description="Clean"))["exact"]
    assert allows(grant, facts("Bash", {"description": "Clean", "command": "rm -rf build"}))
    assert not allows(grant, bash("rm -rf build/", description="Clean"))
    assert not allows(grant, bash("rm -rf build", "/srv", description="Clean"))
    assert not allows(grant, facts("Monitor", {"description": "Clean", "command": "rm -rf build"}))


# Whether each is within "pytest with any arguments, and git push of main to origin", or only reads.
COMMANDS = {
    **dict.fromkeys(("pytest", "pytest -x tests/a.py", "git push origin main", "git status", "ls src"), True),
    **dict.fromkeys(
        (
            *("git push --force origin main", "git push other main", "git push origin release", "rm a"),
            *("pytest > .git/config", "pytest $(make x)", "sudo pytest", "PYTHONPATH=x pytest", "./pytest"),
            *("pytest /etc/a.py", "pytest ../a.py", "pytest --rootdir=~", "git -C /other push origin main"),
            *("pytest $HOME/a", "pytest {/etc,a}", "pytest .{.,}/a", "pytest .?/a"),
            *("cd /other", "cd", "cd ..", "cat .env", "make deploy", "pytests", "echo a > b"),
            *("git -c core.sshCommand=x push origin main", "ssh host pytest", "export PATH=bin"),
        ),
        False,
    ),
}


@pytest.mark.parametrize("other", COMMANDS)
@settings(max_examples=12)
@given(
    within=st.lists(st.sampled_from([each for each in COMMANDS if COMMANDS[each]]), max_size=2),
    joint=st.sampled_from([" && ", "; ", " || ", "\n"]),
    fields=st.sampled_from(
        [{}, {}, {"description": "Other"}, {"dangerouslyDisableSandbox": True}, {"cwd": "/srv"}]
    ),
)
def test_no_subcommand_grant_matches_outside_its_wording(within, other, joint, fields):
    grant = offered(bash("pytest -q && git push origin main"))["subcommand"]
    expected = COMMANDS[other] and fields.keys() <= {"description"}
    assert allows(grant, bash(joint.join([*within, other, "pytest"]), **fields)) == expected


@given(st.lists(st.sampled_from(["src", "src", "srcs", "..", ".", "a", ".claude"]), max_size=4))
def test_no_folder_grant_matches_outside_its_wording(steps):
    grant = offered(write("src/a.py"))["folder"]
    assert "under /srv/app/src " in grant.words
    path = "/".join([CWD, *steps, "settings.json"])
    real = posixpath.normpath(path)
    expected = real.startswith("/srv/app/src/") and "/.claude/" not in real
    assert allows(grant, write(path)) == expected
    assert allows(grant, facts("Edit", {"file_path": path, "old_string": "a", "new_string": "b"})) == expected
    assert not allows(grant, bash(f"ln -s /etc {path}"))


NUMBERS = st.integers(-5, 60) | st.sampled_from(
    ["50.0", "50.000000000000000001", "5e1", "1e999", "-0.1"]
).map(exactjson.Number)


@given(
    NUMBERS | st.sampled_from(["5", True, None, [5]]),
    st.sampled_from(
        [
            {},
            {"order_id": "B"},
            {"order_id": ["A", "B"]},
            {"currency": "kwd"},
            {"destination": "x"},
            {"times": 9},
        ]
    ),
    st.sampled_from(["refund", "refund", "payout"]),
)
def test_no_amount_grant_matches_outside_its_wording(amount, changes, tool):
    found, call = offered(facts("refund", REFUND)), facts(tool, REFUND | {"amount": amount} | changes)
    assert "from 0 to 50 (usd), with any text as “order_id”." in found["amount_any_reference"].words
    within = tool == "refund" and type(amount) in (int, exactjson.Number) and 0 <= amount <= 50
    assert allows(found["amount"], call) == (within and not changes)
    assert allows(found["amount_any_reference"], call) == (within and changes in ({}, {"order_id": "B"}))
