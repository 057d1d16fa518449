"""Nobody approves from a message without seeing the evidence's worst problems."""

import json

import pytest
from harness.evidence import REFUND, troubled

from approvals.evidence.checking import check
from notifications.email.message import about_call
from notifications.models import Delivery
from notifications.slack.message import draw

LINES = ("a citation that does not match its source", "only in a tool result: the recipient pat@example.net")


@pytest.fixture
def call(unsaved_call):
    evidence = json.dumps(troubled())
    findings = check(evidence, "refund", json.dumps(REFUND["input"])).findings_json
    return unsaved_call(**REFUND, evidence_json=evidence, findings_json=findings)


@pytest.mark.parametrize("brief", [False, True])
def test_slack_says_them(call, brief):
    message = json.dumps(draw(Delivery(about="pending"), call, clickable=True, brief=brief))
    assert all(line in message for line in LINES)


def test_email_says_them(call):
    mail = about_call(call, Delivery(pk=1, about="pending"), [], "example.com")
    for part in ("plain", "html"):
        assert all(line in mail.get_body((part,)).get_content() for line in LINES)
