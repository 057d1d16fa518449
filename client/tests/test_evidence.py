"""Evidence from a conversation, with the real `anthropic` package's objects."""

import json

import anthropic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_model import cite, say, use
from signoff_client import ConfigError, InvalidInput, Waiting
from signoff_client.evidence import evidence_from, search_results, with_sources

POLICY = {"source": "kb://policy", "title": "Policy", "content": ["Broken goods are refunded.", "No cash."]}
TICKET = {"source": "kb://ticket", "title": "Ticket", "content": "It arrived broken."}


def asked(*found):
    return [{"role": "user", "content": search_results(found)}]


def claims_in(*replies):
    messages = asked(POLICY) + [{"role": "assistant", "content": each} for each in replies]
    claims = evidence_from(messages).get("claims", [])
    return [
        (each["text"], "retracted" if each.get("retracted") else len(each["citations"])) for each in claims
    ]


def test_sources_are_counted_as_the_api_counts_them_from_objects_or_dicts(bench):
    searches = [use("search", query="broken"), use("search", query="cash", year=2020)]
    bench.script(searches, [cite("It broke.", 1, 0, "It arrived broken.")])
    request = with_sources([POLICY], bench.goal, model="asked", max_tokens=99)
    with anthropic.Anthropic(base_url=bench.model.url, api_key="dummy") as claude:
        first = claude.messages.create(**request)
        results = [
            {"type": "tool_result", "tool_use_id": each["id"], "content": search_results(found)}
            for each, found in zip(searches, ([TICKET, POLICY], []), strict=True)
        ]
        messages = request["messages"]
        messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
        response = claude.messages.create(**request)
    evidence = evidence_from(messages, response)
    assert evidence == evidence_from(bench.conversation.requests[1]["messages"], response.to_dict())
    assert [each["source"] for each in evidence["sources"]] == ["kb://policy", "kb://ticket", "kb://policy"]
    assert evidence["claims"] == [
        {"text": "It broke.", "citations": response.to_dict()["content"][0]["citations"]}
    ]
    assert evidence["searches"] == [
        {"query": "broken", "found": 2},
        {"query": '{"query": "cash", "year": 2020}', "found": 0},
    ]
    assert evidence_from([{"role": "user", "content": "Hi"}], response) is None


def test_only_the_uncited_sentences_that_matter_are_claims():
    reply = [
        say("Thanks! Let me check the order first. Is that the right one?\nAccording to our own policy, "),
        cite("broken goods are refunded", 0, 0, "Broken"),
        say(", plus 5.50 EUR. The customer is a member. Here is what I found:\n1. Total 39.50"),
    ]
    assert claims_in([say("An early remark about nothing.")], reply) == [
        ("broken goods are refunded", 1),
        ("plus 5.50 EUR.", 0),
        ("The customer is a member.", 0),
        ("Total 39.50", 0),
    ]


@pytest.mark.parametrize("line", ["Retracted: Cash is fine.", '- **RETRACTED:** "cash  is fine"\r\n'])
def test_a_claim_can_be_retracted_and_made_again(line):
    first = [cite("Cash is fine.", 0, 1, "No cash."), say(" "), cite("It is refunded.", 0, 0, "Broken")]
    assert claims_in(first, [say(line)]) == [("Cash is fine.", "retracted"), ("It is refunded.", 1)]
    assert claims_in(first, [say(line)], first[:1]) == [("It is refunded.", 1), ("Cash is fine.", 1)]
    assert claims_in([say("Retracted: "), first[0]]) == [("Cash is fine.", "retracted")]


def test_a_retraction_spares_the_correction_that_contains_its_words():
    correction, line = (
        cite("Cash is paid out only in shops.", 0, 1, "No"),
        say("\nRetracted: Cash is paid out\n"),
    )
    expected = {("Cash is paid out", "retracted"), ("Cash is paid out only in shops.", 1)}
    assert set(claims_in([say("Cash is paid out.")], [correction, line])) == expected
    assert set(claims_in([line, correction])) == expected
    assert claims_in([correction], [line]) == [("Cash is paid out only in shops.", "retracted")]


def test_what_is_unknown_is_no_claim():
    evidence = evidence_from(asked(POLICY), {"content": [say("Unknown: who paid the 5 EUR\nunknown:")]})
    assert (evidence["unknowns"], "claims" in evidence) == (["who paid the 5 EUR"], False)


def passage(evidence, citation):
    index, start, end = (citation[f"{name}_index"] for name in ("search_result", "start_block", "end_block"))
    sources = evidence.get("sources", [])
    return (
        (sources[index]["source"], sources[index]["content"][start:end])
        if 0 <= index < len(sources)
        else None
    )


@given(
    st.lists(st.lists(st.integers(1, 400), min_size=1, max_size=4), min_size=1, max_size=12),
    st.lists(st.tuples(st.integers(-1, 12), st.integers(-1, 4)), max_size=8),
    st.integers(1000, 6000),
)
def test_shortened_evidence_fits_and_each_citation_points_where_it_did(lengths, pointers, limit):
    found = [
        {"source": f"kb://{n}", "title": "T", "content": ["é" * length for length in each]}
        for n, each in enumerate(lengths)
    ]
    reply = {"content": [cite(f"Claim {n}.", *pointer, "é") for n, pointer in enumerate(pointers)]}
    whole, short = evidence_from(asked(*found), reply), evidence_from(asked(*found), reply, max_bytes=limit)
    assert len(json.dumps(short, ensure_ascii=False).encode()) <= limit
    before = {each["text"]: passage(whole, each["citations"][0]) for each in whole.get("claims", [])}
    for claim in short.get("claims", []):
        assert passage(short, claim["citations"][0]) == before[claim["text"]]
    for name in ("sources", "claims"):
        assert len(short.get(name, [])) + short.get("left_out", {}).get(name, 0) == len(whole.get(name, []))


@pytest.mark.parametrize(("count", "words"), [(300, 5000), (2100, 1)])
def test_the_server_takes_what_was_too_large_or_too_many(gate, count, words):
    found = [
        {"source": f"kb://{n}", "title": "T", "content": [f"Fact {n}", "pad " * words]} for n in range(count)
    ]
    evidence = evidence_from(asked(*found), {"content": [cite("So it is.", 7, 0, "Fact 7")]})
    assert evidence["left_out"]["sources"]
    assert passage(evidence, evidence["claims"][0]["citations"][0]) == ("kb://7", [say("Fact 7")])
    with pytest.raises(Waiting), gate.call("refund", {}, evidence=evidence, wait=False):
        pass


def test_sources_all_have_citations_on_and_bad_ones_are_named():
    blocks = search_results([POLICY | {"citations": {"enabled": False}}, TICKET])
    assert [each["citations"] for each in blocks] == [{"enabled": True}] * 2
    assert search_results(blocks) == blocks
    assert search_results([]) == [say("The search found nothing.")]
    for name, value in (("source", " "), ("title", None), ("content", []), ("content", ["a", 1])):
        with pytest.raises(InvalidInput, match=f"{name}.* 1 |1 needs a {name}"):
            search_results([POLICY, TICKET | {name: value}])


def test_sources_are_refused_with_structured_output():
    shaped = {"output_config": {"format": {"type": "json_schema"}}}
    for options in (shaped, {"extra_body": shaped}, {"output_format": dict}):
        with pytest.raises(ConfigError, match="structured output"):
            with_sources([POLICY], "Why?", **options)
    assert with_sources([POLICY], "Why?", output_config={"effort": "low"})["output_config"]
