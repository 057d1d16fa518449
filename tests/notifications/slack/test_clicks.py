"""Approve, and what holds for every button."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from django.conf import settings
from harness.api import ok
from harness.server import wait_until
from harness.slack import post_interaction, signed

BUTTONS = ("Approve", "Edit", "Deny", "Redirect")


def form(payload):
    return urlencode({"payload": json.dumps(payload)}).encode()


def test_a_linked_reviewer_approves_and_the_message_follows_the_call(either_room):
    room = either_room
    call, message = room.announced()
    click = room.click(message)
    assert (click.status, click.private) == (200, [])
    decision = room.agent.read(call)["decision"]
    assert (decision["action"], decision["by"], decision["channel"]) == ("approve", room.first.name, "slack")
    logged = "SELECT actor_name, channel FROM audit_event WHERE call_id = %s AND kind = 'call.approved'"
    assert room.site.sql(logged, call["id"]) == [(room.first.name, "slack")]
    room.settle()
    assert not message.buttons and f"{room.first.name} approved this call in Slack." in message.text
    ok(room.agent.claim(call))
    ok(room.agent.post(f"calls/{call['id']}/outcome", status="succeeded"))
    room.settle()
    assert message.text.startswith("Succeeded")
    assert len(room.office.logged(channel="slack")) == 1  # a redraw is not one more message


def test_others_are_refused_privately_and_get_no_modal(either_room, new_room):
    room, outsider = either_room, new_room().first
    auditor = room.link(room.office.person("auditor", "auditor"))
    call, message = room.announced("make deploy-marker")
    room.site.sql("UPDATE accounts_user SET is_active = false WHERE id = %s", room.second.id)
    for who, cause in [
        ({"user": "USTRANGER"}, "not linked"),
        ({"team": "TGUESTS"}, "not linked"),
        ({"user": auditor.member}, "reviewer role"),
        ({"user": room.admin.member}, "reviewer role"),
        ({"user": outsider.member}, "no role in this workspace"),
        ({"user": room.second.member}, "deactivated"),
    ]:
        for label in BUTTONS:
            assert cause in (text := room.refusal(message, label, **who)) and "marker" not in text
    seen = message.copy()
    assert room.status(call) == "pending"
    room.click(message)
    assert room.first.name not in room.refusal(seen, user=outsider.member)


def test_of_racing_clicks_one_wins_and_the_rest_learn_who(room):
    call, message = room.announced()
    seen = message.copy()
    with ThreadPoolExecutor(6) as pool:
        clicks = list(pool.map(lambda who: room.click(seen, user=who.member), [room.first, room.second] * 3))
    winner = room.agent.read(call)["decision"]["by"]
    assert [f"{winner} approved" in each["text"] for click in clicks for each in click.private] == [True] * 5


@pytest.mark.parametrize("ending", ["denied", "edited", "expired", "withdrew"])
def test_however_a_call_ends_its_buttons_go_and_a_late_click_changes_nothing(room, ending):
    call, message = room.announced()
    seen = message.copy()
    if ending == "denied":
        ok(room.second.decide(call, "deny", reason="Not today"))
    elif ending == "edited":
        ok(room.second.decide(call, "edit", input={"command": "make preview"}))
    elif ending == "expired":
        room.site.sql("UPDATE approvals_call SET deadline = now() WHERE id = %s", call["id"])
    else:
        ok(room.agent.post(f"calls/{call['id']}/cancel"))
    before = room.agent.read(call)
    room.settle()
    assert not message.buttons and ending in message.text
    assert before["input"]["command"] in message.text
    for label in BUTTONS:
        assert ending in room.refusal(seen, label)
    assert room.agent.read(call) == before


def test_the_buttons_are_bound_to_the_digest(room):
    call, message = room.announced()
    for label in BUTTONS:
        other = message.buttons[label] | {"value": f"{call['id']} {'0' * 64}"}
        assert "has changed" in room.refusal(message, label, actions=[other])
    assert room.status(call) == "pending"


@pytest.mark.parametrize("label", ["Approve", "Deny", "Review"])
def test_a_copy_whose_post_was_never_confirmed_is_redrawn_once_it_is_clicked(room, label):
    room.slack.fail_next("internal_error", after_effect=True)
    call = room.agent.submit()
    room.settle()
    unconfirmed, confirmed = room.slack.about(call["url"])
    room.click(unconfirmed, label)
    if label != "Approve":
        room.settle()
        assert room.status(call) == "pending" and "Approve" in unconfirmed.buttons
        room.second.approve(call)
    room.settle()
    assert room.status(call) == "approved" and not unconfirmed.buttons and not confirmed.buttons


def test_a_copy_whose_redraw_was_given_up_is_redrawn_by_a_click(room):
    call, message = room.announced()
    room.slack.fail_next("cant_update_message")
    room.second.approve(call)
    room.settle()
    assert "approved" in room.refusal(message)
    room.settle()
    assert not message.buttons


def test_the_link_button_decides_nothing_and_says_nothing(room):
    call, message = room.announced()
    for user in (room.first.member, "USTRANGER"):
        click = room.click(message, "Review", user=user)
        assert (click.status, click.private) == (200, [])
    assert room.status(call) == "pending"


def test_a_reply_goes_only_to_slack(room, other_slack):
    _, message = room.announced()
    foreign = other_slack.click(room.way, message, user="USTRANGER")
    assert (foreign.status, foreign.private) == (200, [])


def test_a_click_counts_while_every_page_thread_is_stuck(room):
    call, message = room.announced()
    room.first.look("/")
    stuck = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'django_session'::regclass"
    with ThreadPoolExecutor(settings.PAGE_THREADS + 1) as pool, room.site.database.transaction():
        room.site.sql("LOCK django_session")
        pages = [pool.submit(room.first.look, "/") for _ in range(settings.PAGE_THREADS + 1)]
        wait_until(lambda: room.site.sql(stuck) == [(settings.PAGE_THREADS,)], "the pages to be stuck")
        assert room.click(message).status == 200
        assert room.status(call) == "approved" and not any(page.done() for page in pages)


def test_work_that_is_held_up_is_acknowledged_all_the_same_and_goes_on(either_room):
    room = either_room
    call, message = room.announced()
    modal = room.click(message, "Deny").modal
    with room.site.database.transaction():
        room.site.sql("SELECT 1 FROM approvals_call WHERE id = %s FOR UPDATE", call["id"])
        assert "still working" in modal.submit(reason="Not today").text
    assert room.agent.read(call, wait=30)["status"] == "denied"


def test_only_a_fresh_and_right_signature_counts(room):
    call, message = room.announced()
    body = form(room.slack.payload(message, user=room.first.member))
    good = signed(body)
    for headers in [
        {},
        signed(body, secret="another"),
        signed(body, secret=""),
        signed(body, age=400),
        signed(body, age=-400),
        signed(body + b"&more"),
        good | {"X-Slack-Request-Timestamp": "soon"},
        good | {"X-Slack-Request-Timestamp": "9" * 400},
        good | {"X-Slack-Signature": "v0=é"},
        good | {"X-Slack-Signature": ""},
    ]:
        assert post_interaction(room.way, body, headers) == 401, headers
    assert post_interaction(room.way, b"\xff", signed(b"\xff")) == 401
    assert room.agent.http.post(f"{room.way}/slack/interactions", content=b"x" * 2_100_000).status_code == 413
    assert room.agent.http.get(f"{room.way}/slack/interactions").status_code == 405
    assert room.status(call) == "pending"
    assert post_interaction(room.way, body, good) == 200
    assert room.status(call) == "approved"


def test_a_signed_request_of_the_wrong_shape_changes_nothing(room):
    call, message = room.announced()
    payload = room.slack.payload(message, user=room.first.member)
    for body in [
        b"",
        b"payload=%7B",
        form([]),
        *(form(payload | {"user": each}) for each in (None, {"id": "U\0"})),
    ]:
        assert post_interaction(room.way, body, signed(body)) == 400, body
    assert post_interaction(room.way, b"ssl_check=1", signed(b"ssl_check=1")) == 200
    assert "changed nothing" in room.refusal(message, actions=[{"action_id": "approve", "value": "nonsense"}])
    assert room.status(call) == "pending"


def test_without_slack_set_up_nothing_is_accepted(server):
    for secret in ("", "anything"):
        assert post_interaction(server.url, b"payload={}", signed(b"payload={}", secret)) == 401
