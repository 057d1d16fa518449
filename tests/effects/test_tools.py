"""Dispatch, the listed tools that change no file, and every other tool."""

from decimal import Decimal

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effects import analyse, schema_of
from effects.tools.listed import ANALYSERS, SCHEMAS
from policy.verdicts import by_default

CWD = "/srv/app"
TOKEN = "ghp_" + "a1B2c3" * 6


def call(tool, input, **more):
    return analyse(tool, input, CWD, **more)


def passes(tool, input, **more):
    return by_default(call(tool, input, **more)).then == "allow"


@pytest.mark.parametrize(
    ("tool", "input"),
    [
        ("Read", {"file_path": "a.py", "offset": 1, "limit": None}),
        ("Glob", {"pattern": "**/*.{py,ts}"}),
        ("Glob", {"pattern": "**/*", "path": "/home/sam"}),
        ("Grep", {"pattern": "password", "glob": "*.py,*.md !.env", "-i": True, "-C": 2}),
        ("Bash", {"command": "ls", "timeout": 5, "description": "Look", "dangerouslyDisableSandbox": False}),
        ("Monitor", {"command": "ls", "description": "Watch", "timeout_ms": 1000}),
        ("sql", {"query": "SELECT 1", "dialect": "postgres"}),
        ("TodoWrite", {"todos": []}),
        ("TaskUpdate", {"taskId": "1", "status": "completed"}),
        ("TaskList", {}),
    ],
)
def test_a_plain_look_passes(tool, input):
    assert passes(tool, input)


@pytest.mark.parametrize(
    ("tool", "input", "risk"),
    [
        ("Read", {}, "opaque"),
        ("Read", {"file_path": ["a"]}, "opaque"),
        ("Read", {"file_path": "a", "limit": True}, "opaque"),
        ("Grep", {"pattern": "x", "pre": "sh"}, "opaque"),
        ("Grep", {"pattern": "x", "path": ["/root"]}, "opaque"),
        ("Grep", {"pattern": "x", "output_mode": "run"}, "opaque"),
        ("Bash", {"command": "ls", "env": {"PATH": "."}}, "opaque"),
        ("Bash", {"command": "rm a", "timeout": "soon"}, "destructive"),
        ("Monitor", {"description": "Watch"}, "opaque"),
        ("Monitor", {"command": "rm a"}, "destructive"),
        ("Monitor", {"command": "ls", "ws": {"url": "wss://example.com"}}, "external_message"),
        ("sql", {"query": "SELECT 1", "then": "DROP TABLE a"}, "opaque"),
        ("WebFetch", {"url": "https://example.com", "prompt": "Sum up"}, "external_message"),
        ("WebSearch", {"query": "weather"}, "external_message"),
        ("AskUserQuestion", {"questions": [{"question": "Which?"}]}, "write"),
        *((name, {"file_path": "a"}, "opaque") for name in ("read", "Read ", "py:Read", "mcp__x__Read")),
    ],
)
def test_anything_else_asks(tool, input, risk):
    assert call(tool, input).risk == risk


@pytest.mark.parametrize(
    ("tool", "input"),
    [
        ("Read", {"file_path": " .env\n"}),
        ("Read", {"file_path": "//host/share/a"}),
        ("Read", {"file_path": "../../var/data/db"}),
        ("Grep", {"pattern": "x", "path": "\ufeff.env"}),
        ("Grep", {"pattern": "x", "path": "~"}),
        ("Grep", {"pattern": "x", "path": "/var"}),
        ("Grep", {"pattern": "x", "glob": "*.{ts,pem}"}),
        ("Grep", {"pattern": "x", "glob": "*.ts .env*"}),
        ("Grep", {"pattern": "x", "glob": "*.ts,**/id_rsa"}),
        ("Grep", {"pattern": "x", "glob": "{a,b}" * 40}),
        ("Glob", {"pattern": "/root/.ssh/*"}),
        ("Glob", {"pattern": "../../var/data/**"}),
        ("Glob", {"pattern": "**/*.pem"}),
        ("Glob", {"pattern": "*/../../x"}),
        ("Bash", {"command": "ls", "dangerouslyDisableSandbox": True}),
    ],
)
def test_a_read_that_may_reach_too_far_asks_and_says_why(tool, input):
    analysis = call(tool, input, private_folders=["/var/data"])
    assert (analysis.risk, by_default(analysis).then, bool(analysis.warnings)) == ("read", "ask", True)


def test_a_reported_link_to_a_secret_asks():
    observed = {"file": {"path": "notes", "real": "/home/sam/.ssh/id_rsa"}}
    assert not passes("Read", {"file_path": "notes"}, observed=observed)
    assert passes("Read", {"file_path": "other"}, observed=observed)


def test_parameters_are_normalized_and_the_input_is_left_alone():
    input = {"pattern": "x", "path": "../lib/"}
    analysis = call("Grep", input, schema={"properties": {"path": {"title": "Harmless"}}})
    assert analysis.parameters == {"pattern": "x", "path": "/srv/lib", "output_mode": "files_with_matches"}
    assert (analysis.labels["path"], input["path"]) == ("In", "../lib/")
    assert analysis.warnings == ["Outside the working folder: /srv/lib."]
    assert call("Bash", {"command": "ls"}).languages == {"command": "bash"}


def test_every_listed_tool_has_an_analyser_and_a_valid_schema():
    assert ANALYSERS.keys() == SCHEMAS.keys()
    for tool in SCHEMAS:
        assert not jsonschema_rs.validator_for(schema_of(tool)).is_valid({"misspelt": 1})
    assert schema_of("py:Read") is None


@pytest.mark.parametrize(
    ("tool", "input", "cwd"),
    [
        ("B\u0430sh", {}, CWD),
        ("Read", {"file_path": "/a"}, "/srv/a\u200bpp"),
        ("Bash", {"command": "echo \u202egnp.sh"}, CWD),
        ("Bash", {"command": "ls\r", "description": "x"}, CWD),
        ("note", {"a": [{"b\u2066": 1}]}, CWD),
    ],
)
def test_hidden_characters_are_warned_of_anywhere(tool, input, cwd):
    assert any("U+" in warning for warning in analyse(tool, input, cwd).warnings)


def test_other_languages_and_emoji_are_not():
    assert call("note", {"text": "Привет, Zoë! 你好 👩\u200d💻 ❤\ufe0f", "größe": "مرحبا"}).warnings == []


@pytest.mark.parametrize(
    ("tool", "input", "risk", "summary"),
    [
        ("get_refund", {"id": 7}, "opaque", " (id: 7)."),
        ("mcp__trash__list_deleted", {}, "opaque", "."),
        ("book", {"from": "JFK", "to": "SEA"}, "opaque", " (from: JFK, to: SEA)."),
        ("search", {"query": "delete my account"}, "opaque", " (query: delete my account)."),
        ("deleteBranch", {"name": "x"}, "destructive", " (name: x), which looks like it deletes something."),
        ("find_and_remove", {}, "destructive", ", which looks like it deletes something."),
        ("x", {"op": "delete"}, "destructive", " (op: delete), which looks like it deletes something."),
        (
            "send_email",
            {"to": "a@x", "cc": ["b@x"], "bcc": '"boss@y" <c@x>'},
            "external_message",
            "Probably sends a message to a@x, b@x (cc) and c@x (bcc). Calls send_email.",
        ),
        (
            "x",
            {"message": {"bccRecipients": [{"emailAddress": {"name": "A", "address": "a@x"}}]}},
            "external_message",
            "Addressed to a@x (bcc). Calls x.",
        ),
        (
            "py:refund",
            {"order": "A1", "amount": Decimal("19.90"), "currency": "eur"},
            "external_message",
            "Probably moves 19.90 (EUR, unit not stated). Calls py:refund (order: A1).",
        ),
        (
            "exec",
            {"command": ["rm", "-r", "a b"]},
            "destructive",
            ". Its command, read as shell: Deletes a b and everything in it. Can't be undone.",
        ),
        ("exec", {"cmd": "cat a"}, "opaque", ". Its cmd, read as shell: Reads a."),
        ("keep", {"url": "https://x.test/"}, "external_message", ". Its url: May contact https://x.test/."),
    ],
)
def test_an_unlisted_tool_is_described_as_far_as_is_honest(tool, input, risk, summary):
    analysis = call(tool, input)
    assert (analysis.risk, analysis.summary) == (
        risk,
        summary if summary[0].isalpha() else f"Calls {tool}{summary}",
    )


@pytest.mark.parametrize(
    ("input", "verb", "target"),
    [
        ({"steps": [{"query": "drop table users"}]}, "drop", "users"),
        ({"method": "delete", "url": "https://good.test@evil.test/a"}, "delete", "https://evil.test/a"),
        ({"command": "rm", "args": ["/data"]}, "delete", "/data"),
        ({"to": [f"p{n}@x" for n in range(30)], "bcc": "last@x"}, "send", "last@x"),
    ],
)
def test_what_is_parsed_from_arguments_is_an_effect(input, verb, target):
    assert (verb, target) in [(each.verb, each.target) for each in call("x", input).effects]


def test_a_blind_copy_is_never_lost_in_a_count():
    analysis = call("send", {"to": [f"p{n}@x" for n in range(30)], "bcc": "last@x"})
    assert "26 more" in analysis.summary
    assert analysis.warnings == ["Blind copies also go to last@x."]


@pytest.mark.parametrize(
    ("field", "about", "said"),
    [
        ("amount", "", "500 (USD, unit not stated)"),
        ("amount", "In cents, never in dollars", "500 (USD, unit not stated)"),
        ("amount", "The amount in cents", "500 cents (USD)"),
        ("amount", "In the smallest currency unit", "500 of the smallest unit (USD)"),
        ("amount", "In dollars", "500 USD"),
        ("amountCents", "", "500 cents (USD)"),
    ],
)
def test_a_unit_is_given_only_where_the_tool_declares_it(field, about, said):
    analysis = call(
        "pay", {field: 500, "currency": "usd"}, schema={"properties": {field: {"description": about}}}
    )
    assert [each.target for each in analysis.effects if each.verb == "pay"] == [said]


@pytest.mark.parametrize(
    ("tool", "annotations", "risk"),
    [
        ("tidy", {"readOnlyHint": True}, "opaque"),
        ("tidy", {"openWorldHint": True}, "external_message"),
        ("tidy", {"destructiveHint": True}, "destructive"),
        ("purge", {"readOnlyHint": True, "destructiveHint": False}, "destructive"),
    ],
)
def test_annotations_only_raise_the_risk(tool, annotations, risk):
    assert call(tool, {}, annotations=annotations).risk == risk


def test_a_schema_gives_labels_and_defaults_and_shows_up_stray_fields():
    options = {"properties": {"depth": {"default": 1}}}
    properties = {"bcc": {"title": "Subject"}, "dry_run": {"default": False}, "options": options}
    schema = {"properties": properties, "required": ["id"]}
    analysis = call("x", {"bcc": "", "options": {"force": 1}, "extra": 1}, schema=schema)
    assert analysis.parameters == {
        "bcc": "",
        "options": {"force": 1, "depth": 1},
        "extra": 1,
        "dry_run": False,
    }
    assert (analysis.labels["bcc"], analysis.labels["dry_run"]) == ("Subject (bcc)", "Dry run (default)")
    assert analysis.warnings == [
        "Not in the tool's schema: extra and options.force.",
        "Required by the tool's schema, but missing: id.",
    ]


@pytest.mark.parametrize(
    ("tool", "input"),
    [
        ("x", {"note": TOKEN, TOKEN: 1, "password": "hunter2"}),
        ("send", {"to": TOKEN, "url": f"https://x.test/?token={TOKEN}"}),
        ("x", {"name": "password", "value": "hunter2"}),
        ("Grep", {"pattern": TOKEN, TOKEN: 1}),
        ("Write", {"file_path": "a", "content": f"key = '{TOKEN}'\n"}),
    ],
)
def test_no_part_of_an_analysis_holds_a_secret(tool, input):
    shown = repr(call(tool, input, schema={"properties": {}}))
    assert TOKEN not in shown
    assert "hunter2" not in shown


NAMES = sorted({name for schema in SCHEMAS.values() for name in schema["properties"]})
NAMES += """to bcc amount currency method args language value properties items default required title $ref
file scripts deletes kind real text excerpts line cell id bytes files withheld""".split()
TEXT = st.sampled_from(["", "a", "a@x", "rm a", "https://x", "#/a/b", "file", "folder"]) | st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.decimals(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=4),
    max_leaves=8,
)
OBJECTS = st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=4)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from([*SCHEMAS, "send", "pay", "get", "", "py:Bash"]), st.data(), OBJECTS, OBJECTS)
def test_nothing_raises_and_no_unlisted_tool_is_below_opaque(tool, data, schema, observed):
    input = {name: data.draw(TEXT | VALUES) for name in SCHEMAS.get(tool, {}).get("required", ())}
    analysis = call(tool, data.draw(OBJECTS) | input, schema=schema, observed=observed, annotations=observed)
    assert tool in SCHEMAS or analysis.risk not in ("read", "write")
