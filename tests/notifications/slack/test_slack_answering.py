"""Answering questions and forms in a modal."""

from harness.questions import CHECKS, FILLED, PAYEE, asking, form, question


def test_questions_are_checked_in_place_and_a_long_option_is_whole(room):
    long = "Somewhere far away " * 6 + "indeed"
    call, message = room.announced(**asking(question(labels=("Oslo", long)), CHECKS))
    assert "Runs in Oslo" in message.text and "Risk" not in message.text
    modal = room.click(message, "Answer").modal
    assert long in modal.text
    assert list(modal.submit().errors) == ["choice-0", "choice-1"]
    modal.submit(**{"choice-0": "Oslo", "own-0": "Lima", "choice-1": ["Lint, then types", "Unit"]})
    assert list(modal.errors) == ["choice-0"] and "one answer" in modal.errors["choice-0"]
    assert not modal.submit(**{"choice-0": "Something else"}).views
    answers = room.agent.read(call)["decision"]["answers"]
    assert answers == {"Which region?": "Lima", "Which checks?": ["Lint, then types", "Unit"]}


def test_a_form_is_checked_in_place(room):
    call, message = room.announced(**form(PAYEE))
    modal = room.click(message, "Answer").modal.fill(urgent="false", **{"contact › password": "swordfish"})
    names = {label: block["block_id"] for label, block in modal.inputs.items()}
    assert list(modal.submit(account="0", tags="a, b").errors) == [names["tags"]]
    assert list(modal.submit(tags='["a, b"]').errors) == [names["account"]]
    assert not modal.submit(account=str(FILLED["account"])).views
    assert room.agent.read(call)["decision"]["answers"] == FILLED
