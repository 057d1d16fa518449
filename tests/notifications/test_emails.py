"""What emails say, whatever an agent wrote."""

import email
import email.policy
import html
import re

import pytest
from harness.smtp import Mail
from hypothesis import example, given
from hypothesis import strategies as st

from common import exactjson
from effects.text import one_line, visible
from notifications.email.message import about_call, about_many
from notifications.models import Delivery
from notifications.notice import Line, Roundup, notice_of

HOSTILE = (
    '<a href="https://example.com">docs</a> {{ x }} <script>x</script> \u202e\0\u2028\r\nBcc: a@example.com'
)
HEADERS = {"Subject", "Date", "Message-ID", "Auto-Submitted", "X-Auto-Response-Suppress"}
HEADERS |= {"MIME-Version", "Content-Type"}

pieces = st.text(max_size=20) | st.sampled_from([HOSTILE, "=?utf-8?q?=0ABcc:_a?=", "😀", "\u200b", "&", "\n"])
texts = st.builds(lambda piece, times: piece * times, pieces, st.sampled_from([1, 1, 1, 40, 400, 3100]))


def received(message):
    sent = message.as_bytes()
    assert sent.isascii() and max(map(len, sent.splitlines())) <= 998 and len(sent) < 400_000
    mail = Mail([], email.message_from_bytes(sent, policy=email.policy.default), False)
    assert not mail.message.defects and mail.subject.isprintable() and visible(mail.text) == mail.text
    return mail


def as_mail(call, thread=(), domain="example.com"):
    return received(about_call(call, Delivery(pk=1, about="pending"), list(thread), domain))


def assert_both_parts_say(mail, facts):
    words = html.unescape(re.sub(r"<[^>]*>", "", mail.html))
    assert all(fact in mail.text and fact in words for fact in facts)
    assert re.findall(r'<a href="([^"]*)"', mail.html) == re.findall(r"(?m)^http\S+$", mail.text)


@given(command=texts, summary=texts, goal=texts, warnings=st.lists(texts, max_size=12))
@example(command="ls", summary="x" * 4_000_000, goal="😀" * 1_000_000, warnings=["\u200b" * 1000] * 500)
def test_any_call_gives_a_valid_email_whose_parts_agree(unsaved_call, command, summary, goal, warnings):
    call = unsaved_call({"command": command}, goal=goal, summary=summary, agent_name=goal)
    call.analysis_json = exactjson.dumps(exactjson.loads(call.analysis_json) | {"warnings": warnings})
    mail, notice = as_mail(call), notice_of(call)
    assert set(mail.message.keys()) == HEADERS
    assert_both_parts_say(mail, [notice.headline, notice.summary, notice.risk, notice.goal, *notice.warnings])


@given(text=texts)
def test_any_roundup_gives_a_valid_email_whose_parts_agree(text):
    line = Line(one_line(text, 500), "Write", "builder", "https://signoff.example.com/calls/1")
    headline = f"9 calls need a person in {one_line(text, 100)}"
    roundup = Roundup(headline, "9 write", [line] * 2, 7, "https://signoff.example.com/", "key", 1)
    mail = received(about_many(roundup, False, "example.com"))
    assert set(mail.message.keys()) == HEADERS
    assert_both_parts_say(mail, [headline, line.summary, "9 write", "builder", "And 7 more"])


def test_agent_text_stays_text(unsaved_call):
    mail = as_mail(unsaved_call(summary=f"=?utf-8?q?hidden?= {HOSTILE}", goal=f"x\nRisk: Read {HOSTILE}"))
    assert "<script>" not in mail.html and "&lt;script&gt;" in mail.html
    assert "<script>" in mail.text and mail.text.count("\nRisk: ") == 1
    assert "utf-8?q?hidden" in mail.subject


@pytest.mark.parametrize("domain", ["example.com", f"{'long' * 15}.example.com"])
def test_ids_are_stable_and_are_never_encoded(unsaved_call, domain):
    call = unsaved_call()
    first = as_mail(call, domain=domain).message["Message-ID"]
    assert first == as_mail(call, domain=domain).message["Message-ID"]
    reply = about_call(call, Delivery(pk=2, about="pending"), [first], domain)
    assert reply.as_bytes().count(first.encode()) == 2


def test_an_email_never_has_the_raw_input(unsaved_call):
    mail = as_mail(unsaved_call({"file_path": ".env", "content": "KEY=hunter2"}, tool="Write"))
    assert ".env" in mail.text and "hunter2" not in mail.text + mail.html


def test_a_question_asks_for_an_answer(unsaved_call):
    call = unsaved_call({"questions": [{"question": "Which region?"}]}, tool="AskUserQuestion")
    assert as_mail(call).subject.startswith("[Answer needed]")


def test_a_notice_asks_for_no_approval(unsaved_call):
    mail = as_mail(unsaved_call(decisions=[]))
    assert mail.subject.startswith("[Waiting in the agent's terminal]")
    assert_both_parts_say(mail, ["waits for someone in the agent's terminal", "Open in Signoff"])
