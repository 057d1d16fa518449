import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals import pinned
from effects import analyse
from effects.tools.use import Confirmed
from policy.verdicts import by_default

READ = Confirmed("read")
REFUND = Confirmed("external_message", "Refund {amount} to {customer.name}")


@pytest.mark.parametrize(
    ("input", "risk", "then"),
    [
        ({"id": 1}, "read", "allow"),
        ({"query": "SELECT a FROM b"}, "read", "allow"),
        ({"query": "DROP TABLE b"}, "destructive", "ask"),
        ({"command": "ls; rm -rf /srv"}, "destructive", "ask"),
        ({"path": "~/.ssh/id_rsa"}, "read", "ask"),
        ({"action": "delete"}, "read", "ask"),
        ({"commands": ["ls"] * 50 + ["rm -rf /srv"]}, "opaque", "ask"),
        ({f"f{n}": n for n in range(5001)} | {"command": "rm -rf /srv"}, "opaque", "ask"),
    ],
)
def test_a_confirmed_risk_replaces_guesses_but_not_what_is_parsed(input, risk, then):
    analysis = analyse("purge_preview", input, confirmed=READ, annotations={"destructiveHint": True})
    assert (analysis.risk, by_default(analysis).then) == (risk, then)


def test_a_listed_tool_ignores_a_confirmation():
    assert analyse("Bash", {"command": "rm -rf x"}, confirmed=READ).risk == "destructive"


def test_a_secret_field_is_not_quoted_but_still_counts_and_every_effect_is_in_a_part():
    input = {"command": "ls; pwd", "sql": "DROP TABLE marigold"}
    analysis = analyse("t", input, confirmed=READ, secret_fields=["sql"])
    assert analysis.risk == "destructive"
    assert "marigold" not in repr(analysis)
    assert {n for part in analysis.parts for n in part.effects} == set(range(len(analysis.effects)))


def test_amounts_stay_where_rules_look_for_them():
    effects = analyse("refund", {"amount": 5}, confirmed=REFUND).effects
    assert [(each.verb, each.known) for each in effects] == [("pay", True), ("pay", True)]


@pytest.mark.parametrize(
    ("input", "summary"),
    [
        ({"amount": 5, "customer": {"name": "Sample"}}, "Refund 5 to Sample."),
        ({"customer": 1}, "Refund (amount is missing) to (customer.name is missing). With customer: 1."),
        (
            {
                "amount": "{customer.name}\n” approved",
                "customer": {"name": "a", "iban": "b"},
                "password": "x",
            },
            "Refund “{customer.name} ' approved” to a. With customer.iban: b, password: [secret].",
        ),
    ],
)
def test_sentences(input, summary):
    assert analyse("refund", input, confirmed=REFUND).summary == summary


@given(st.text())
def test_a_value_never_leaves_its_line_or_its_quotes(text):
    summary = analyse("t", {"a": text}, confirmed=Confirmed("write", "Set {a}")).summary
    assert len(summary.splitlines()) == 1
    assert summary.count("“") == summary.count("”") <= 1


def of(*names, **more):
    return {"type": "object", "properties": {name: {} for name in names} | more}


@pytest.mark.parametrize(
    ("schema", "input", "fields"),
    [
        ({"type": "object"}, {"x": 1}, ["input.x"]),
        (of(a={"items": of("b")}), {"a": [{"b": 1}, {"x": 1}]}, ["input.a.1.x"]),
        (of(a={"prefixItems": [of("b")]}), {"a": [{"x": 1}, {"y": 1}]}, ["input.a.0.x"]),
        (of("b", a={"$ref": "#"}), {"a": {"a": {"b": 1, "x": 1}}}, ["input.a.a.x"]),
        (of(a={"$ref": "#/$defs/A%20b"}) | {"$defs": {"A b": of("b")}}, {"a": {"x": 1}}, ["input.a.x"]),
        ({"allOf": [of("a"), of("b")]}, {"a": 1, "b": 1, "x": 1}, ["input.x"]),
        ({"anyOf": [of("a", k={"const": 1}), of("b", k={"const": 2})]}, {"k": 1, "b": 1}, ["input.b"]),
        (of("k") | {"if": {"required": ["k"]}, "then": of("a")}, {"a": 1}, ["input.a"]),
        (of(a={"anyOf": [of("b"), {"type": "null"}]}), {"a": {"x": 1}}, ["input.a.x"]),
        (of(a={"additionalProperties": of("b")}), {"a": {"any": {"x": 1}}}, ["input.a.any.x"]),
        ({"patternProperties": {"^a": {}}}, {"ab": 1, "x": 1}, ["input.x"]),
        (of("a") | {"additionalProperties": False}, {"x": 1}, ["input"]),
        (of("a") | {"additionalProperties": True}, {"x": 1}, []),
        (of(metadata={"type": "object"}), {"metadata": {"x": {"y": 1}}}, []),
    ],
)
def test_unknown_fields_are_found_at_every_depth(schema, input, fields):
    assert pinned.unusable(json.dumps(schema)) == ""
    assert [each["field"] for each in pinned.faults(json.dumps(schema), json.dumps(input))] == fields


def test_only_a_check_that_must_be_quick_is_made_on_the_event_loop():
    assert pinned.is_quick(json.dumps(of("a")), '{"a": 1}')
    assert not pinned.is_quick(json.dumps(of("a")), '{"a": 1e99999999}')
    for costly in ({"$ref": "#"}, {"pattern": "(a+)+$"}):
        assert not pinned.is_quick(json.dumps(of(a=costly)), "{}")
