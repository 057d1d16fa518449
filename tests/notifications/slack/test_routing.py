"""Who is told in Slack, and what comes of Slack's refusals."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.api import ok


def places(room, call):
    room.settle()
    return sorted(message.channel for message in room.slack.about(call["url"]))


def add_team(room, channel=None):
    team_id = room.site.insert("accounts_team", workspace_id=room.office.id, name=f"Ops {channel}")
    if channel:
        room.site.insert("slack_destination", workspace_id=room.office.id, team_id=team_id, channel=channel)
    return team_id


def give_agent_to(room, team_id):
    room.site.sql("UPDATE accounts_agent SET team_id = %s WHERE workspace_id = %s", team_id, room.office.id)


def test_a_teams_calls_go_to_its_channel_if_it_has_one(room):
    channel_id = room.slack.add_channel(name := f"#ops-{room.office.tag}")
    give_agent_to(room, add_team(room))
    call = room.agent.submit()
    assert places(room, call) == [room.channel_id]
    team_id = add_team(room, name)
    room.first.look("/")
    room.first.send(call["url"], action="hand_over", to=f"team {team_id}")
    assert places(room, call) == sorted([room.channel_id, channel_id])
    give_agent_to(room, team_id)
    assert places(room, room.agent.submit()) == [channel_id]

    room.site.sql("DELETE FROM slack_destination WHERE workspace_id = %s", room.office.id)
    copies = room.slack.about(call["url"])
    room.click(copies[1])
    assert places(room, room.agent.submit()) == []
    assert [copy.buttons for copy in copies] == [{}, {}]


def test_another_workspace_does_not_get_the_default_channel(room, office):
    call = office.agent.submit()
    office.settle()
    assert office.told(call) and not room.slack.about(call["url"])


def test_direct_messages_go_to_linked_reviewers_who_want_that_risk(room):
    unlinked = room.office.person("unlinked", "reviewer")
    for person in (room.first, room.admin, unlinked):
        room.prefer(person, direct_messages=True)
    room.prefer(room.second, direct_messages=True, lowest_risk="destructive")
    first, second = (f"D{person.member}" for person in (room.first, room.second))
    assert places(room, room.agent.submit("mkdir build")) == [room.channel_id, first]
    call = room.agent.submit("rm -r build")
    assert places(room, call) == sorted([room.channel_id, first, second])
    assert (call["id"], room.second.name) in room.office.logged(channel="slack")

    room.prefer(room.second)
    copies = {message.channel: message for message in room.slack.about(call["url"])}
    room.click(copies[first])
    assert places(room, room.agent.submit("rm -r dist")) == [room.channel_id, first]
    assert not any(copy.buttons for copy in copies.values())


@pytest.mark.parametrize(
    "choice", [{"lowest_risk": "read"}, {"lowest_risk": "destructive", "direct_messages": "on"}]
)
def test_a_direct_message_that_is_no_longer_wanted_is_not_sent_after_an_outage(room, choice):
    for person in (room.first, room.second):
        room.prefer(person, direct_messages=True)
    with room.site.down(room.slack):
        call = room.agent.submit("mkdir build")
        room.office.wait_for_error(call, "slack")
        assert "Saved." in room.first.send("/settings/notifications", email="off", **choice).text
    assert places(room, call) == [room.channel_id, f"D{room.second.member}"]


def test_a_dead_channel_holds_up_no_other_and_loses_nothing(room):
    room.prefer(room.first, direct_messages=True)
    del room.slack.channels[room.channel]
    calls = room.office.submit_many(2)
    assert [room.slack.wait_for(call["url"]).channel for call in calls] == [f"D{room.first.member}"] * 2
    assert "channel_not_found. Check the channel's name" in room.office.wait_for_error(calls[0], "slack")
    room.slack.channels[room.channel] = room.channel_id
    assert all(room.channel_id in places(room, call) for call in calls)


def test_slack_is_left_alone_for_as_long_as_it_asks(room):
    room.slack.fail_next("ratelimited", status=429, retry_after=600)
    call = room.agent.submit()
    assert "ratelimited" in room.office.wait_for_error(call, "slack")
    paused = "SELECT paused_until > now() + interval '500 s' FROM notifications_lane WHERE name = %s"
    assert room.site.sql(paused, f"slack:{room.channel}") == [(True,)]
    room.office.pass_time(600)
    assert places(room, call) == [room.channel_id]


def test_blocks_that_slack_refuses_give_way_to_the_review_page(room):
    room.slack.fail_next("msg_blocks_too_long", method="chat.postMessage")
    _, message = room.announced()
    assert list(message.buttons) == ["Deny", "Redirect", "Review"]


def test_a_message_that_was_deleted_is_given_up(room):
    call, message = room.announced()
    room.slack.messages.remove(message)
    ok(room.second.decide(call, "approve"))
    room.settle()
    assert room.office.deliveries(call, "slack") == [("sent", "Slack said message_not_found")]


def test_a_burst_becomes_a_few_messages_within_slacks_rate(room):
    room.slack.limits_rates = True
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(room.agent.submit, (f"make part-{n}" for n in range(100))))
    roundup = room.slack.wait_for("need a person")
    assert roundup.buttons["Open the inbox"]["url"].endswith(f"/?workspace={room.office.id}")
    assert not room.slack.throttled and len(room.slack.messages) <= 12
    assert room.click(roundup, "Open the inbox").private == []
