"""Evidence as a reviewer sees it."""

import pytest
from harness.api import ok
from harness.evidence import REFUND, TAINTED, cite, citing, claim, library, source, troubled
from harness.rules import asking
from playwright.sync_api import expect

from approvals.pages.evidence.links import link_to
from policy.actions import apply_policy

MARKUP = "<img src=x onerror=alert(1)>"
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def test_problems_show_unfolded_wherever_a_call_is_approved_or_audited(open_as, agent, reviewer):
    call = agent.submit(**REFUND, evidence=troubled())
    page = open_as(reviewer, call["url"])
    for url in (call["url"], f"{call['url']}/record", f"/calls/together?do=approve&call={call['id']}"):
        page.goto(url)
        alarms, seen = page.inner_text(".alarms"), page.inner_text(".evidence")
        assert "does not match" in alarms
        assert "recipient pat@example.net" in alarms
        assert "read_ticket" in page.inner_text("dd:has-text('pat@example.net') > .origin")
        expected = [
            *("the agent's own report", "Refunds never need a photo.", "Refunds above $200 need a photo."),
            *("No support", "Retracted", "courier damage report", "When the parcel arrived."),
            *("1 criterion was not met", "No date was looked up.", "1 of 4: 95", "1 of 4: no call at all"),
        ]
        assert [each for each in expected if each not in seen] == []
        assert "The order can be refunded." not in seen
        assert "%" not in seen
    page.goto(call["url"])
    page.click("text=1 claim whose quote is in its source")
    assert page.inner_text(".supported blockquote").startswith("Damaged goods are refunded in full within")


def test_a_retry_that_policy_invited_is_not_flagged(open_as, team, agent, reviewer):
    apply_policy(team.operator, asking({"when": "evidence.supported == 0", "then": "deny"}))
    assert agent.submit(**REFUND, run="r")["status"] == "denied"
    call = agent.submit(**REFUND, run="r", call_id="2", evidence=citing(claim(cite())))
    assert "already refused" not in open_as(reviewer, call["url"]).inner_text("main")


def test_after_an_edit_the_evidence_is_said_to_be_for_the_original(open_as, agent, reviewer):
    call = agent.submit(**REFUND, evidence=citing(claim(cite()), origins=[TAINTED]))
    ok(reviewer.decide(call, "edit", input=REFUND["input"] | {"to": "sam@example.com"}))
    page = open_as(reviewer, call["url"])
    assert "original input" in page.inner_text(".evidence")
    assert page.locator(".alarms, .origin").count() == 0
    page.goto(f"{call['url']}/record")
    assert page.locator(".alarms").count() == 1  # in the first version only


def test_evidence_is_checked_exactly_and_shown_masked_as_text(open_as, agent, reviewer):
    said = f"{MARKUP} {SECRET}"
    evidence = {
        "sources": [source(said, source="javascript:alert(1)", title=said)],
        "claims": [claim(cite(said), text=said), claim(cite(said[:-1] + "x"))],
        "unknowns": [said],
        "origins": [TAINTED | {"value": said, "tool": said, "excerpt": said}],
        "checks": {"result": "failed", "rounds": [{"result": "failed", "criteria": [{"criterion": said}]}]},
        "proposals": [{"tool": said}, {"tool": "refund", "input": {said: said}}],
    }
    call = agent.submit(**REFUND, evidence=evidence)
    assert [each["status"] for each in call["findings"]["claims"]] == ["supported", "mismatched"]
    assert SECRET[:20] not in str(reviewer.read(call))
    page = open_as(reviewer, call["url"])
    for url in (call["url"], f"{call['url']}/record"):
        page.goto(url)
        assert SECRET[:20] not in page.content()
        assert MARKUP in page.inner_text(".evidence")
        assert page.locator("main img, .evidence a").count() == 0


def test_many_sources_take_a_few_lines_and_no_evidence_takes_none(open_as, agent, reviewer):
    evidence = library(250)
    evidence["claims"][-1] = claim(cite("Forged", 249))
    page = open_as(reviewer, agent.submit(**REFUND, evidence=evidence)["url"])
    assert "Forged" in page.inner_text(".evidence")
    assert len(page.inner_text(".evidence")) < 1200
    page.click("text=250 sources")
    page.click("p:has-text('50 more sources') a")
    expect(page.locator(".sources > li")).to_have_count(250)
    page.goto(agent.submit(**REFUND)["url"])
    assert "evidence" not in page.inner_html("main").lower()


@pytest.mark.parametrize(
    ("address", "link"),
    [
        (" HTTPS://KB.example.com/a?b#c", ("https://kb.example.com/a?b#c", "kb.example.com")),
        ("https://bank.example@other.example:8/", ("https://other.example:8/", "other.example:8")),
        ("https://bücher.example", ("https://xn--bcher-kva.example", "xn--bcher-kva.example")),
        *((each, None) for each in ("kb://1", "//a.example", "https:a.example", "https://[", "http://a:b")),
        *((each, None) for each in ("https://a.example\\@b.example", "ht\ntp://a.example", "http://%61.b")),
    ],
)
def test_only_web_addresses_become_links_and_show_their_real_host(address, link):
    assert link_to(address) == link
