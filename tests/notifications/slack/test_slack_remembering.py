"""Approve and remember, from a Slack message."""

from harness.api import ok

BUTTON = "Approve and remember"


def test_the_modal_shows_the_words_that_are_then_saved(room):
    call, message = room.announced("pytest -q")
    assert "reviewer role" in room.refusal(message, BUTTON, user=room.admin.member)
    modal = room.click(message, BUTTON).modal
    shown = modal.text
    assert room.status(call) == "pending"
    assert not modal.submit(scope="This subcommand", In="Every run of this agent", For="1 day").views
    (grant,) = ok(room.first.get("grants"))["items"]
    assert grant["words"] in shown and grant["author"] == room.first.name
    assert room.agent.read(call)["decision"]["channel"] == "slack"
    assert room.agent.submit("pytest -x")["status"] == "approved"


def test_what_is_final_needs_a_tick_and_a_late_modal_saves_nothing(room):
    call, message = room.announced("rm -rf build")
    modal, late = (room.click(message, BUTTON).modal for _ in range(2))
    assert list(modal.submit().errors) == ["confirmed"] and room.status(call) == "pending"
    modal.submit(confirmed=True)
    assert room.status(call) == "approved"
    assert "Nothing was changed" in late.submit(confirmed=True).text
    assert len(ok(room.first.get("grants"))["items"]) == 1
