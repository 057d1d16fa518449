"""What Signoff finds in evidence, and what it refuses."""

import json

import pytest
from harness.api import ok, refused
from harness.evidence import CAP, REFUND, RULE, TAINTED, cite, citing, claim, library, source
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.evidence.checking import check


def checked(evidence, input=REFUND["input"], edit=None):
    return check(json.dumps(evidence), "refund", json.dumps(input), edit and json.dumps(edit))


def found(*args, **options):
    return json.loads(checked(*args, **options).findings_json)


@pytest.mark.parametrize(
    ("citation", "result", "status"),
    [
        (cite(source="kb://refunds", title="Refund  policy"), "matches", "supported"),
        (cite(RULE + CAP, end=2, title=None), "matches", "supported"),
        (cite("refunded\r\n in\u00a0full "), "matches", "supported"),
        (cite(" \n"), "empty", "unsupported"),
        (cite("."), "empty", "unsupported"),
        (cite(RULE.replace("30", "90")), "other_text", "mismatched"),
        (cite(CAP), "other_text", "mismatched"),
        (cite(index=1), "no_source", "mismatched"),
        (cite(index=-1), "no_source", "mismatched"),
        (cite(index=2**70), "no_source", "mismatched"),
        (cite(end=0), "no_blocks", "mismatched"),
        (cite(end=3), "no_blocks", "mismatched"),
        (cite(start=-2), "no_blocks", "mismatched"),
        (cite(source="kb://law"), "other_source", "mismatched"),
        (cite(title="The law"), "other_title", "mismatched"),
    ],
)
def test_each_pointer_and_quote_is_checked(citation, result, status):
    [finding] = found(citing(claim(citation)))["claims"]
    assert (finding["citations"][0]["result"], finding["status"]) == (result, status)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("ab é\n", max_size=6), min_size=1, max_size=4), st.data())
def test_a_true_quote_always_matches_and_one_with_a_letter_added_never(blocks, data):
    start = data.draw(st.integers(0, len(blocks) - 1))
    end = data.draw(st.integers(start + 1, len(blocks)))
    quote = data.draw(st.sampled_from(["", " ", "\n"])).join(blocks[start:end])
    claims = [claim(cite(text, 0, start, end)) for text in (quote, quote + "a")]
    statuses = [each["status"] for each in found({"sources": [source(*blocks)], "claims": claims})["claims"]]
    assert statuses == ["supported" if quote.strip() else "unsupported", "mismatched"]


def test_a_forged_or_retracted_claim_is_not_supported_by_a_true_citation():
    summary = found(citing(claim(cite(), cite("Forged")), claim(cite(), retracted=True)))["summary"]
    assert [summary[name] for name in ("supported", "mismatched", "retracted")] == [0, 1, 1]


def test_samples_are_compared_field_by_field():
    input = {"amount": 1, "payee": {"iban": "A", "name": "Pat"}}
    others = [{}, {"amount": 1.0}, {"amount": True}, {"payee": {"name": "Pat"}}, {"note": None}]
    proposals = [{"tool": "refund", "input": input | each} for each in others]
    findings = found({"proposals": [*proposals, {"tool": None}, {"tool": "credit", "input": {}}]}, input)
    assert findings["summary"]["disputed"] == ["amount", "payee", "payee.iban", "note"]
    assert findings["summary"]["dissenting"] == 5
    samples = findings["samples"]
    assert (samples["no_call"], len(samples["other_tools"])) == (1, 1)
    variants = [{"proposal": 3, "count": 1, "absent": True}]
    assert samples["disputes"][1] == {"path": ["payee", "iban"], "agreeing": 4, "variants": variants}


@pytest.mark.parametrize(
    ("change", "fields"),
    [
        ({"amount": 5}, ["to"]),
        ({"to": ["sam@example.com", "Pat@Example.net"]}, ["to"]),
        ({"to": "sam@example.com", "cc": "Pat <pat@example.net>"}, ["cc"]),
        ({"to": "sam@example.com"}, []),
        ({"to": "expat@example.net"}, []),
        ({"to": "pat@example.net.au"}, []),
    ],
)
def test_an_origin_lasts_while_its_value_is_in_the_input(change, fields):
    findings = found({"origins": [TAINTED]}, edit=REFUND["input"] | change)
    assert findings["summary"]["from_tool_results"] == fields


def test_citing_one_long_block_again_and_again_is_bounded():
    evidence = {"sources": [source("x" * 500_000)], "claims": [claim(*[cite("y")] * 100)]}
    assert checked(evidence).faults[0]["field"] == "evidence.claims"


@pytest.mark.parametrize(
    ("evidence", "field"),
    [
        ({"sources": "kb://refunds"}, "sources"),
        ({"sources": [source()] * 2001}, "sources"),
        ({"claims": ["It is so."]}, "claims.0"),
        (citing(claim(cite(index=True))), "claims.0.citations.0.search_result_index"),
        ({"searches": [{"query": "a", "found": -1}]}, "searches.0.found"),
        ({"origins": [TAINTED | {"seen": "web"}]}, "origins.0.seen"),
        ({"checks": {"result": "great"}}, "checks.result"),
        ({"checks": {"result": "satisfied", "criteria": [{"criterion": "a", "met": False}]}}, "checks"),
        ({"sources": [source() | {"content": [RULE]}]}, "sources.0.content"),
        (citing(claim({"type": "web_search_result_location", "cited_text": RULE})), "claims.0.citations.0"),
    ],
)
def test_a_malformed_key_is_refused_by_name(agent, evidence, field):
    problem = refused(agent.post("calls", run="r", call_id="1", **REFUND, evidence=evidence), 422)
    assert problem["errors"][0]["field"] == f"evidence.{field}"


def test_findings_are_in_replies_until_the_call_is_erased(team, agent):
    assert agent.submit(evidence={"own": 1})["findings"] is None
    call, admin = agent.submit(**REFUND, evidence=library(1000)), team.person("admin", "reviewer")
    assert admin.read(call)["findings"] == call["findings"]
    assert call["findings"]["summary"]["supported"] == 1000
    ok(admin.decide(call, "deny", reason="No"))
    ok(admin.post(f"calls/{call['id']}/erase"))
    assert admin.read(call)["findings"] is None


def test_one_call_comes_with_its_evidence_and_a_list_does_not(agent, reviewer):
    secret = "ghp_" + "a1B2c3" * 6
    evidence = citing(claim(cite()), unknowns=[f"Whether {secret} works."])
    call = agent.submit(**REFUND, evidence=evidence)
    path = f"calls/{call['id']}"
    assert ok(agent.get(path))["evidence"] == evidence
    for seen in (ok(reviewer.get(path)), ok(reviewer.get(f"{path}/record"))["call"]):
        assert seen["evidence"]["sources"] == evidence["sources"]
        assert secret not in json.dumps(seen)
    assert not any("evidence" in each for each in [call, *ok(agent.get("calls"))["items"]])
