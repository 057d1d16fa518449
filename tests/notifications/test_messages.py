"""What messages say, whatever an agent wrote."""

import email
import email.policy
import json
from email.headerregistry import Address

import pytest
from harness.slack import Message, objects_in, refusal_of
from harness.smtp import Mail
from hypothesis import given
from hypothesis import strategies as st

from common import exactjson
from effects.text import visible
from notifications.email.message import compose
from notifications.models import Delivery
from notifications.slack.message import draw

HOSTILE = (
    "<!channel> <@U1> <https://example.com|docs> *b* ``` <script>x</script> \u202e\0\r\nBcc: a@example.com"
)
HEADERS = {"Subject", "From", "To", "Date", "Message-ID", "Auto-Submitted", "X-Auto-Response-Suppress"}
HEADERS |= {"MIME-Version", "Content-Type"}

pieces = st.text(max_size=20) | st.sampled_from(
    [HOSTILE, "=?utf-8?q?=0ABcc:_a?=", "😀", "\u200b", "&", " ", "\n"]
)
texts = st.builds(lambda piece, times: piece * times, pieces, st.sampled_from([1, 1, 1, 40, 400, 1600, 3100]))
values = st.recursive(
    texts | st.integers() | st.none(), lambda inner: st.lists(inner, max_size=3), max_leaves=4
)


def in_slack(call, clickable=True, receipt=None):
    body = draw(Delivery(about="pending", receipt=receipt), call, clickable=clickable)
    assert refusal_of(body) is None
    return Message("1", [body])


def as_mail(call):
    sent = compose(call, Address("Signoff", "signoff", "example.com"), "first@example.com", 1).as_bytes()
    assert sent.isascii() and max(map(len, sent.splitlines())) <= 998
    return Mail([], email.message_from_bytes(sent, policy=email.policy.default), False)


def with_analysis(call, **changes):
    return exactjson.dumps(exactjson.loads(call.analysis_json) | changes)


@given(input=st.dictionaries(texts, values, max_size=4), command=texts, goal=texts, warnings=st.lists(texts))
def test_any_call_gives_valid_messages_and_approve_means_all_is_shown(
    unsaved_call, input, command, goal, warnings
):
    call = unsaved_call(input | {"command": command}, goal=goal)
    call.analysis_json = with_analysis(call, warnings=warnings)
    message, mail = in_slack(call), as_mail(call)
    assert set(mail.message.keys()) == HEADERS and mail.subject.isprintable()
    assert all(visible(text) == text for text in (message.text, message.body["text"], mail.text))
    assert message.buttons["Review"]["url"] == call.url
    if "Approve" in message.buttons:
        for value in call.analysis["parameters"].values():
            assert not (isinstance(value, str) and value.strip()) or visible(value) in message.text
    else:
        assert "don't fit" in message.text


def test_agent_text_is_only_where_slack_parses_nothing(unsaved_call):
    call = unsaved_call({"command": HOSTILE, HOSTILE: [HOSTILE]}, cwd="/<!here>", goal=HOSTILE)
    posted = in_slack(call)
    assert "Approve" in posted.buttons and "⟨U+202E⟩⟨U+0000⟩" in posted.text
    assert "&lt;!channel&gt;" in posted.body["text"]
    call.status, call.cause = "expired", "undecided"
    updated = in_slack(call, receipt={"ts": "1"})
    assert updated.body["text"] == "Expired"
    for body in (posted.body, updated.body):
        assert "<" not in body["text"]
        assert (body["unfurl_links"], body["unfurl_media"], body["parse"]) == (False, False, "none")
        for each in objects_in(body["blocks"]):
            if isinstance(each.get("text"), str) and each["text"] != f"<{call.url}|Open in Signoff>":
                assert each["type"] == "text" or (each["type"], each["emoji"]) == ("plain_text", False)


def test_agent_text_stays_text_in_an_email(unsaved_call):
    mail = as_mail(
        unsaved_call({"command": f"=?utf-8?q?hidden?= {HOSTILE}"}, goal=f"x\nRisk: Read {HOSTILE}")
    )
    assert "<script>" not in mail.html and "&lt;script&gt;" in mail.html and mail.html.count("<a ") == 1
    assert "<script>" in mail.text and mail.text.count("\nRisk: ") == 1


def test_an_encoded_word_in_the_subject_is_not_decoded(unsaved_call):
    assert "utf-8?q?hidden" in as_mail(unsaved_call(summary="=?utf-8?q?hidden?=")).subject


def test_messages_show_the_analysis_and_never_the_raw_input(unsaved_call):
    call = unsaved_call(
        {"command": "deploy --token ****"}, input_json='{"command": "deploy --token hunter2"}'
    )
    call.analysis_json = with_analysis(call, warnings=["Uses a secret."])
    message, mail = in_slack(call), as_mail(call)
    assert "deploy --token ****" in message.text and "/srv/app" in message.text
    for sent in (json.dumps(message.body), mail.text, mail.html):
        assert "hunter2" not in sent and "Uses a secret." in sent


def test_what_is_written_to_a_secret_file_is_not_posted(unsaved_call):
    call = unsaved_call({"file_path": ".env", "content": "KEY=hunter2"}, tool="Write")
    message = in_slack(call)
    assert list(message.buttons) == ["Review"] and "touches secrets" in message.text
    assert "hunter2" not in json.dumps(message.body) + as_mail(call).text


def test_numbers_are_shown_as_written(unsaved_call):
    input = exactjson.loads('{"id": 9007199254740993, "amount": 10.10, "note": ""}')
    lines = in_slack(unsaved_call(input, tool="refund")).text.splitlines()
    assert {"9007199254740993", "10.10", '""'} <= set(lines)


@pytest.mark.parametrize(
    "input",
    [
        {"content": "x" * 3001},
        {"content": "x" * 4_000_000},
        {"content": "\u200b" * 400},  # short until it is spelled out
        {f"field{n}": n for n in range(200)},
    ],
    ids=["long", "huge", "hidden", "many"],
)
def test_what_does_not_fit_gets_only_the_review_page(unsaved_call, input):
    message = in_slack(unsaved_call(input, tool="publish"))
    assert list(message.buttons) == ["Review"] and "don't fit" in message.text


def test_what_just_fits_is_shown_whole(unsaved_call):
    message = in_slack(unsaved_call({"content": "x" * 3000}, tool="publish"))
    assert "Approve" in message.buttons and "x" * 3000 in message.text


def test_a_question_has_no_approve(unsaved_call):
    call = unsaved_call({"questions": [{"question": "Which region?"}]}, tool="AskUserQuestion")
    message = in_slack(call)
    assert list(message.buttons) == ["Review"] and "Which region?" in message.text
    assert as_mail(call).subject.startswith("Answer needed")


def test_without_a_signing_secret_there_is_no_dead_button(unsaved_call):
    message = in_slack(unsaved_call(), clickable=False)
    assert list(message.buttons) == ["Review"] and "SIGNOFF_SLACK_SIGNING_SECRET" in message.text


@pytest.mark.parametrize(
    "blocks",
    [
        [{"type": "divider"}] * 51,
        [{"type": "section", "text": {"type": "plain_text", "text": "x" * 3001}}],
        [{"type": "section", "text": {"type": "plain_text", "text": ""}}],
        [{"type": "actions", "elements": []}],
    ],
)
def test_the_stand_in_holds_slacks_limits(blocks):
    assert refusal_of({"blocks": blocks})[0] == "invalid_blocks"
