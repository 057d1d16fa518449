"""Slack's signature says who sent a payload, not that it makes sense."""

import json
from urllib.parse import urlencode

import pytest
from harness.odd import spoiled
from harness.slack import post_interaction, signed


@pytest.mark.parametrize("label", ["Approve", "Deny", "Edit"])
def test_an_odd_value_in_any_field_fails_nothing(room, label, monkeypatch):
    call, message = room.announced()
    payload = room.slack.payload(message, label, user=room.first.member)
    if label != "Approve":
        modal, sent = room.click(message, label).modal, []
        monkeypatch.setattr(room.slack, "deliver", lambda _, each: sent.append(each) or (200, None))
        modal.submit(**{"reason": "Not today"} if label == "Deny" else {})
        [payload] = sent
        del payload["view"]["blocks"]  # which the server never reads
    earlier, statuses = len(room.site.server.log), {}
    for name, odd in spoiled(payload, 20):
        text = json.dumps(odd)
        if statuses:  # the last one may have decided its call
            fresh = room.agent.submit()
            text = text.replace(call["id"], fresh["id"]).replace(call["digest"], fresh["digest"])
        body = urlencode({"payload": text}).encode()
        statuses[name] = post_interaction(room.way, body, signed(body))
    room.settle()
    assert set(statuses.values()) == {200, 400}, statuses
    assert "Traceback" not in room.site.server.log[earlier:]
