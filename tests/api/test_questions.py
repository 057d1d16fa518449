"""The shape of a question, and what counts as its answer."""

import pytest
from harness.api import ok, refused
from harness.questions import FILLED, PAYEE, TWO, asking, form, question

from approvals.pages.editing.difference import labelled
from approvals.pages.editing.form import Form


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (asking(), "input.questions: Ask 1 to 4 questions at once, not 0"),
        (asking(*(question(f"{n}?") for n in range(5))), "not 5"),
        (asking(question(), question("Which region? ")), "Two questions have the same text"),
        (asking(question(" ")), "input.questions.0.question: Write 1 to"),
        (asking(question(labels="A")), "input.questions.0.options: Give 2 to 4 options, not 1"),
        (asking(question(labels="ABCDE")), "not 5"),
        (asking(question(labels=("A", "A "))), "Two options have the same label"),
        (asking(question(header="x" * 13)), "header: Shorten it from 13 characters to 12"),
        (form({"type": "string"}), 'Give it "type": "object"'),
        (form({"type": "object", "properties": {"a": {"type": "text"}}}), "Correct this JSON Schema"),
        (form({"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}}), "Correct this JSON Schema"),
    ],
)
def test_a_misshapen_question_is_refused_with_advice(agent, call, advice):
    assert advice in refused(agent.post("calls", run="r", call_id="1", **call), 422)["detail"]


def test_answers_must_be_complete_and_a_comma_survives(agent, reviewer):
    call = agent.submit(**TWO)
    good = {"Which region?": "Paris, France", "Which checks?": "Unit, Browser"}
    for region, cause in [
        (None, "Pick an option"),
        (" ", "Pick an option"),
        (["Oslo", "Paris, France"], "takes one answer"),
        (7, "Give text"),
    ]:
        problem = refused(reviewer.decide(call, "answer", answers=good | {"Which region?": region}), 422)
        [error] = problem["errors"]
        assert error["field"] == "answers.Which region?" and cause in error["cause"]
    assert "not asked" in refused(reviewer.decide(call, "answer", answers=good | {"?": "x"}), 422)["detail"]
    answers = ok(reviewer.decide(call, "answer", answers=good))["decision"]["answers"]
    assert answers == {"Which region?": "Paris, France", "Which checks?": ["Unit", "Browser"]}


def test_a_form_takes_only_valid_values_and_is_never_approved(agent, reviewer):
    call = agent.submit(**form(PAYEE))
    assert call["why"] == "A question always goes to a person."
    for action, more in [("approve", {}), ("approve", {"remember": True}), ("edit", {"input": {}})]:
        assert "is a question" in refused(reviewer.decide(call, action, **more), 422)["detail"]
    problem = refused(reviewer.decide(call, "answer", answers=FILLED | {"account": 0}), 422)
    assert [each["field"] for each in problem["errors"]] == ["answers.account"]
    assert "swordfish" not in ok(reviewer.decide(call, "answer", answers=FILLED)).__repr__()
    assert agent.read(call)["decision"]["answers"] == FILLED


@pytest.mark.parametrize("keyword", ["properties", "required"])
def test_a_form_may_not_have_a_secret_for_a_name(agent, keyword):
    secret = "ghp_" + "a1B2c3" * 6
    inner = {"type": "object", keyword: {secret: {}} if keyword == "properties" else [secret]}
    asked = form({"type": "object", "properties": {"keys": inner}})
    problem = refused(agent.post("calls", run="r", call_id="1", **asked), 422)
    assert "looks like a secret" in problem["detail"]
    assert secret not in str(problem)


def test_a_secret_in_a_name_is_masked_in_an_editor_too():
    secret = "ghp_" + "a1B2c3" * 6
    [field] = Form({"type": "object", "properties": {secret: {"type": "string"}}}, {}).root.children
    assert secret not in field.label + labelled(field.path)
