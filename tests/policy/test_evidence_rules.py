"""The variable `evidence`, on the real server."""

import json

import pytest
from harness.api import ok, refused
from harness.evidence import REFUND, TAINTED, cite, citing, claim

from approvals.autonomy.replaying import replay
from policy.actions import apply_policy
from policy.linting import mistakes_in

UNCITED = 'tool == "refund" && evidence.supported == 0'
INJECTED = '"to" in evidence.from_tool_results'


def denying(*conditions):
    rule = {"then": "deny", "reason": "Cite the policy."}
    return json.dumps({"rules": [rule | {"name": f"Rule {n}", "when": c} for n, c in enumerate(conditions)]})


def test_a_refund_goes_back_until_it_has_a_supported_citation(team, agent):
    apply_policy(team.operator, denying(UNCITED))
    for evidence in (None, {"note": 1}, citing(claim()), citing(claim(cite("All is refunded.")))):
        call = agent.submit(**REFUND, evidence=evidence)
        assert call["status"] == "denied"
        assert "may call the tool again" in call["message"]
        assert "Cite the policy." in call["message"]
        assert "Do not retry" not in call["message"]
    assert agent.submit(**REFUND, evidence=citing(claim(cite())))["status"] == "pending"


@pytest.mark.parametrize("conditions", [(UNCITED, "input.amount > 100"), (INJECTED,)])
def test_no_retry_is_invited_where_evidence_would_not_help(team, agent, conditions):
    apply_policy(team.operator, denying(*conditions))
    assert "Do not retry" in agent.submit(**REFUND, evidence={"origins": [TAINTED]})["message"]


def test_rules_see_evidence_at_the_claim_on_an_edit_and_in_a_backtest(team, agent, reviewer):
    evidence = citing(claim(cite()), origins=[TAINTED])
    kept, changed, bare = (agent.submit(**REFUND, evidence=each) for each in (evidence, evidence, None))
    changed = ok(reviewer.decide(changed, "edit", input=REFUND["input"] | {"to": "sam@example.com"}))
    reviewer.approve(kept), reviewer.approve(bare)
    assert list(replay(team.id, denying(INJECTED)))[-1].report.denied.count == 2  # as they were first sent

    apply_policy(team.operator, denying(UNCITED, INJECTED, "evidence.edited && input.amount > 500"))
    assert ok(agent.claim(changed))["claimed"]
    assert refused(agent.claim(kept), 409)["call"]["status"] == "denied"
    assert "may call the tool again" in refused(agent.claim(bare), 409)["call"]["message"]
    call = agent.submit(**REFUND, evidence=citing(claim(cite())))
    assert "Rule 2" in refused(reviewer.decide(call, "edit", input={"amount": 900}), 422)["detail"]


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("evidence.suported == 0", "supported"),
        ('evidence.supported == "0"', "a number"),
        ('evidence.check == "passed"', "satisfied"),
        ("evidence.disputed == 0", "not a single value"),
        ("evidence.disputed > 0", "size()"),
        ("evidence.supported", "true or false"),
    ],
)
def test_the_loader_names_a_mistake(when, said):
    assert said in " ".join(mistakes_in(when))


def test_the_loader_accepts_what_is_right():
    right = [UNCITED, INJECTED, 'evidence.check != ""', 'evidence.disputed.exists(f, f == "to")']
    assert [mistakes_in(each) for each in [*right, "evidence.disputed.size() > 0"]] == [[]] * 5
