"""Deny, Redirect and Edit."""

import json
import uuid

from harness.api import ok

from common import exactjson

REFUND = {
    "type": "object",
    "properties": {
        "amount": {"type": "number", "maximum": 5000},
        "currency": {"enum": ["EUR", "USD"]},
        "note": {"type": "string"},
    },
    "required": ["amount", "currency"],
}


def submit_exactly(room, tool, input_json):
    body = f'{{"run": "{uuid.uuid4()}", "call_id": "1", "tool": "{tool}", "input": {input_json}}}'
    call = ok(room.agent.http.post("calls", content=body, headers={"Content-Type": "application/json"}))
    return call, room.slack.wait_for(call["url"])


def test_deny_needs_a_reason_and_can_stop_the_run(either_room):
    room = either_room
    call, message = room.announced(run="one")
    modal = room.click(message, "Deny").modal
    assert modal.submit(reason="  ").errors == {"reason": "It must not be empty"}
    assert room.status(call) == "pending"
    assert not modal.submit(reason="Not <!here> today", alternative="Use staging", stop=True).views
    denied = room.agent.read(call)
    assert (denied["status"], denied["decision"]["channel"]) == ("denied", "slack")
    assert "Reason: Not <!here> today\nWhat to do instead: Use staging" in denied["message"]
    assert room.agent.submit(run="one", call_id="2")["status"] == "denied"
    room.settle()
    assert "Reason: Not <!here> today" in message.text and not message.buttons


def test_a_plain_denial_leaves_the_run_going(room):
    _, message = room.announced(run="one")
    assert not room.click(message, "Deny").modal.submit(reason="No").views
    assert room.agent.submit(run="one", call_id="2")["status"] == "pending"


def test_redirect(either_room):
    call, message = either_room.announced()
    modal = either_room.click(message, "Redirect").modal
    assert list(modal.submit().errors) == ["instruction"]
    assert not modal.submit(instruction="Write the tests first").views
    redirected = either_room.agent.read(call)
    assert redirected["status"] == "redirected" and "Write the tests first" in redirected["message"]


def test_an_edit_shows_its_effect_and_what_cannot_be_undone_takes_a_tick(either_room):
    room = either_room
    call, message = room.announced("mkdir build")
    modal = room.click(message, "Edit").modal
    assert "Nothing has changed" in str(modal.submit().errors)
    modal.submit(command="rm -r ../cache")
    assert "Deletes /srv/cache" in modal.text and "Risk: Destructive" in modal.text
    assert list(modal.submit().errors) == ["confirmed"] and room.status(call) == "pending"
    modal.back()
    assert "confirmed" not in str(modal.submit(command="mkdir dist").views[-1])
    modal.back()
    assert not modal.submit(command="rm -r ../tmp").submit(confirmed=True, reason="Only this").views
    edited = room.agent.read(call)
    assert (edited["status"], edited["input"]) == ("approved", {"command": "rm -r ../tmp"})
    assert (edited["decision"]["action"], edited["decision"]["reason"]) == ("edit", "Only this")
    room.settle()
    assert "rm -r ../tmp" in message.text and "mkdir" not in message.text


def test_an_edit_is_checked_in_place_against_the_schema(room):
    call, message = room.announced(tool="refund", input={"amount": 900, "currency": "EUR"}, schema=REFUND)
    modal = room.click(message, "Edit").modal
    box = modal.inputs["amount"]["block_id"]
    for typed, cause in [
        ("ten", "Type a number"),
        ("1,200", "could mean"),
        ("6000", "5000"),
        ("", "required"),
    ]:
        assert cause in modal.submit(amount=typed).errors[box]
    assert not modal.submit(amount="1 200.5", currency="USD", note="Half").submit().views
    assert room.agent.read(call)["input"] == {"amount": 1200.5, "currency": "USD", "note": "Half"}


def test_what_was_not_touched_stays_exact(room):
    untouched = (
        r'"id":9007199254740993,"rate":10.10,"empty":"","none":null,"flag":true,"list":[1e3,"1"],'
        r'"text":" a\r\nb\r\n","mixed":"a\r\nb\n\u0000\u202e","tab":"\t","looks":"⟨U+0041⟩"'
    )
    call, message = submit_exactly(room, "set_options", f'{{"name":"old",{untouched}}}')
    modal = room.click(message, "Edit").modal.submit(name="new")
    assert "You changed name." in modal.text and not modal.submit().views
    edited = exactjson.loads(room.agent.get(f"calls/{call['id']}").content)["input"]
    assert exactjson.dumps(edited) == exactjson.dumps(exactjson.loads(f'{{"name":"new",{untouched}}}'))


def test_a_touched_text_keeps_its_line_ends(room):
    call, message = room.announced(tool="set_note", input={"text": "  one\r\ntwo\r\n"})
    modal = room.click(message, "Edit").modal
    shown = modal.inputs["text"]["element"]["initial_value"]
    assert not modal.submit(text=shown.replace("two", "2\n3")).submit().views
    assert room.agent.read(call)["input"] == {"text": "  one\r\n2\r\n3\r\n"}


def test_a_secret_never_reaches_slack_and_survives_an_edit(room):
    secret = "sample-" + uuid.uuid4().hex
    call, message = room.announced(f"API_TOKEN={secret} make deploy", goal=f"Use password={secret}")
    modal = room.click(message, "Edit").modal
    shown = modal.inputs["command"]["element"]["initial_value"]
    placeholder = shown.split()[0].removeprefix("API_TOKEN=")
    assert "would show" in str(modal.submit(command=f"mkdir {placeholder}").errors)
    views = json.dumps(modal.submit(command=shown.replace("deploy", "preview")).views)
    assert not modal.submit().views
    assert room.agent.read(call)["input"]["command"] == f"API_TOKEN={secret} make preview"
    room.settle()
    assert secret not in views + json.dumps(room.slack.requests)


def test_items_are_added_and_removed_as_json(either_room):
    call, message = either_room.announced(tool="set_tags", input={"tags": ["a"], "count": 1, "draft": True})
    modal = either_room.click(message, "Edit").modal
    (label,) = (
        each["elements"][0]["text"]["text"] for each in modal.views[0]["blocks"] if each["type"] == "actions"
    )
    assert "count: Type a number" in modal.fill(count="many").press(label).text
    shown = modal.fill(count="2").press(label).inputs["JSON"]["element"]["initial_value"]
    assert json.loads(shown) == {"tags": ["a"], "count": 2, "draft": True}
    assert "line 1" in modal.submit(JSON="{tags}").errors["json"]
    assert not modal.submit(JSON='{"tags": ["a", "b"], "count": 2}').submit().views
    assert either_room.agent.read(call)["input"] == {"tags": ["a", "b"], "count": 2}


def test_an_edit_that_cannot_be_shown_whole_cannot_be_approved(room):
    call, message = room.announced()
    modal = room.click(message, "Edit").modal
    assert "too large" in str(modal.submit(command="make " + "\u200b" * 1000).errors)
    assert "touches secrets" in str(modal.submit(command="cat .env").errors)
    assert len(modal.views) == 1 and room.status(call) == "pending"


def test_a_modal_that_was_overtaken_says_by_whom_and_keeps_what_was_typed(room):
    call, message = room.announced()
    deny, edit = (room.click(message, label).modal for label in ("Deny", "Edit"))
    edit.submit(command="make preview")
    room.second.approve(call)
    for modal in (deny.fill(reason="No"), edit):
        depth = len(modal.views)
        assert f"{room.second.name} approved" in modal.submit().text and len(modal.views) == depth + 1
    assert room.agent.read(call)["input"] == call["input"]


def test_whoever_loses_the_role_learns_nothing_more_from_an_open_modal(room):
    call, message = room.announced()
    deny, edit, preview, toggle = (
        room.click(message, label).modal for label in ("Deny", "Edit", "Edit", "Edit")
    )
    preview.submit(command="make preview")
    room.site.sql("UPDATE accounts_membership SET roles = '{auditor}' WHERE user_id = %s", room.first.id)
    toggle.press("Edit as JSON, to add or remove")
    for modal in (deny.submit(reason="No"), edit.submit(command="rm x"), preview.submit(), toggle):
        assert "reviewer role" in modal.text and "/srv" not in modal.text and "make" not in modal.text
    assert room.status(call) == "pending"


def test_a_trigger_that_came_too_late_is_explained(room):
    _, message = room.announced()
    assert "expired_trigger_id" in room.refusal(message, "Deny", delay=3.1)
