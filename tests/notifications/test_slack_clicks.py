import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from harness.api import ok
from harness.slack import Slack, post_interaction, signed


def refusal(click):
    assert click.status == 200
    (reply,) = click.private
    assert reply["response_type"] == "ephemeral" and reply["replace_original"] is False
    return reply["blocks"][0]["text"]["text"]


def form(payload):
    return urlencode({"payload": json.dumps(payload)}).encode()


def test_a_linked_reviewer_approves_and_the_buttons_go(site):
    call, message = site.announced()
    click = site.click(message)
    assert (click.status, click.private) == (200, [])
    decided = site.agent.read(call)
    assert decided["status"] == "approved"
    assert (decided["decision"]["by"], decided["decision"]["channel"]) == (site.reviewers[0], "slack")
    site.settle()
    assert not message.buttons
    assert f"{site.reviewers[0]} approved this call in Slack." in message.text
    assert len(site.events(call)) == 3  # a redraw is not one more message


@pytest.mark.parametrize(
    ("who", "cause"),
    [
        ({"user": "USTRANGER"}, "link-slack YOUR_EMAIL T0SAMPLE USTRANGER"),
        ({"team": "TGUESTS"}, "not linked"),
        ({"user": "UAUDITOR"}, "reviewer role"),
        ({"user": "UOUTSIDER"}, "no role in this workspace"),
    ],
)
def test_others_are_refused_privately(site, who, cause):
    call, message = site.announced()
    assert cause in refusal(site.click(message, **who))
    site.settle()
    assert site.agent.read(call)["status"] == "pending"
    assert "Approve" in message.buttons


def test_a_deactivated_reviewer_is_refused(site):
    call, message = site.announced()
    site.sql("UPDATE accounts_user SET is_active = false WHERE email = %s", site.reviewers[0])
    try:
        assert "deactivated" in refusal(site.click(message))
    finally:
        site.sql("UPDATE accounts_user SET is_active = true")
    assert site.agent.read(call)["status"] == "pending"


def test_of_racing_clicks_one_wins_and_the_rest_learn_who(site):
    call, message = site.announced()
    seen = message.copy()
    with ThreadPoolExecutor(6) as pool:
        clicks = list(pool.map(lambda user: site.click(seen, user=user), ["UFIRST", "USECOND"] * 3))
    winner = site.agent.read(call)["decision"]["by"]
    assert [f"{winner} approved" in refusal(click) for click in clicks if click.private] == [True] * 5


@pytest.mark.parametrize("ending", ["denied", "expired", "withdrew"])
def test_however_a_call_ends_its_buttons_go_and_a_late_click_changes_nothing(site, ending):
    call, message = site.announced()
    seen = message.copy()
    if ending == "denied":
        ok(site.reviewer.decide(call, "deny", reason="Not today"))
    elif ending == "expired":
        site.sql("UPDATE approvals_call SET deadline = now() WHERE id = %s", call["id"])
    else:
        ok(site.agent.post(f"calls/{call['id']}/cancel"))
    status = site.agent.read(call)["status"]
    site.settle()
    assert not message.buttons and ending in message.text
    assert ending in refusal(site.click(seen))
    assert site.agent.read(call)["status"] == status


def test_the_button_is_bound_to_the_digest(site):
    call, message = site.announced()
    assert call["digest"] in message.buttons["Approve"]["value"]
    other = message.buttons["Approve"] | {"value": f"{call['id']} {'0' * 64}"}
    assert "has changed" in refusal(site.click(message, actions=[other]))
    assert site.agent.read(call)["status"] == "pending"


def test_a_copy_whose_post_was_never_confirmed_works_and_is_retired(site):
    site.slack.fail_next("internal_error", after_effect=True)
    call = site.agent.submit()
    site.settle()
    unconfirmed, confirmed = site.slack.about(call["url"])
    site.click(unconfirmed)
    site.settle()
    assert site.agent.read(call)["status"] == "approved"
    assert not unconfirmed.buttons and not confirmed.buttons


def test_buttons_outlive_a_crash(site):
    call, message = site.announced()
    site.server.kill()
    site.server.start()
    site.click(message)
    assert site.agent.read(call)["status"] == "approved"
    site.settle()
    assert not message.buttons


def test_the_link_button_decides_nothing(site):
    call, message = site.announced()
    click = site.click(message, label="Review")
    assert (click.status, click.private) == (200, [])
    assert site.agent.read(call)["status"] == "pending"


def test_a_reply_goes_only_to_slack(site):
    _, message = site.announced()
    with Slack() as elsewhere:
        foreign = elsewhere.click(site.server.url, message, user="USTRANGER")
    assert (foreign.status, foreign.private) == (200, [])


def test_only_a_fresh_and_right_signature_counts(site):
    call, message = site.announced()
    body = form(site.slack.payload(message))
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
        assert post_interaction(site.server.url, body, headers) == 401, headers
    assert post_interaction(site.server.url, b"\xff", signed(b"\xff")) == 401
    assert post_interaction(site.server.url, body, good | {"Host": "tunnel.example"}) == 400
    assert site.agent.http.get(f"{site.server.url}/slack/interactions").status_code == 405
    assert site.agent.read(call)["status"] == "pending"
    assert post_interaction(site.server.url, body, good) == 200
    assert site.agent.read(call)["status"] == "approved"


def test_a_signed_request_of_the_wrong_shape_is_a_400(site):
    call, message = site.announced()
    payload = site.slack.payload(message)
    for body in [
        b"",
        b"payload=%7B",
        form([]),
        form(payload | {"user": None}),
        form(payload | {"user": {"id": "U\0"}}),
        form(payload | {"actions": [{"action_id": "approve", "value": "nonsense"}]}),
    ]:
        assert post_interaction(site.server.url, body, signed(body)) == 400, body
    assert site.agent.read(call)["status"] == "pending"


def test_without_slack_set_up_nothing_is_accepted(server):
    for secret in ("", "anything"):
        assert post_interaction(server.url, b"payload={}", signed(b"payload={}", secret)) == 401
