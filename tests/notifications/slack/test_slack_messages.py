"""What messages and modals say, whatever an agent wrote."""

import json

import pytest
from harness.block_kit import objects_in, refusal_of, view_faults
from harness.slack import CHANNEL, TOKEN, Message
from hypothesis import given
from hypothesis import strategies as st
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from common import exactjson
from effects.text import visible
from notifications.models import Delivery
from notifications.notice import Line, Roundup
from notifications.slack import editing, modals
from notifications.slack.message import draw, draw_roundup

HOSTILE = "<!channel> <@U1> @here <https://example.com|docs> *b* ``` :x: \u202e\0\r\n⚠ Risk: Read"
ALL_BUTTONS = ["Approve", "Approve and remember", "Edit", "Deny", "Redirect", "Review"]
NO_APPROVE = ALL_BUTTONS[3:]

pieces = st.text(max_size=20) | st.sampled_from([HOSTILE, "😀", "\u200b", "&", " ", "\n"])
texts = st.builds(
    lambda piece, times: piece * times, pieces, st.sampled_from([1, 1, 1, 1, 40, 400, 1600, 3100])
)
values = st.recursive(
    texts | st.integers() | st.none() | st.booleans(), lambda inner: st.lists(inner, max_size=3), max_leaves=4
)


def in_slack(call, clickable=True, receipt=None):
    body = draw(Delivery(about="pending", receipt=receipt), call, clickable=clickable)
    assert refusal_of(body) is None
    return Message("1", [body])


def with_analysis(call, **changes):
    call.analysis_json = exactjson.dumps(exactjson.loads(call.analysis_json) | changes)
    return call


def is_inert(blocks, but=""):
    texts = [each for each in objects_in(blocks) if isinstance(each.get("text"), str) and each["text"] != but]
    return all(
        each["type"] == "text" or (each["type"], each["emoji"]) == ("plain_text", False) for each in texts
    )


@given(
    input=st.dictionaries(texts, values, max_size=4), goal=texts, warnings=st.lists(texts.filter(str.strip))
)
def test_any_call_gives_valid_blocks_and_approve_means_all_is_shown(unsaved_call, input, goal, warnings):
    call = with_analysis(unsaved_call(input, tool="publish", goal=goal), warnings=warnings)
    message = in_slack(call)
    assert all(visible(text) == text for text in (message.text, message.body["text"]))
    assert message.buttons["Review"]["url"] == call.url
    views = [modals.deny(call), modals.redirect(call)]
    if "Approve" in message.buttons:
        views.append(editing.form_view(call))
        for value in call.analysis["parameters"].values():
            spellings = (
                (value, exactjson.dumps(value)) if isinstance(value, str) else [exactjson.pretty(value)]
            )
            assert any(visible(each) in message.text for each in spellings)
        assert all(" ".join(visible(text).split()) in message.text for text in [goal.strip(), *warnings])
    else:
        assert "don't fit" in message.text and list(message.buttons) == NO_APPROVE
    assert is_inert([message.body, views], but=message.body["text"]) and not any(map(view_faults, views))


@given(texts.filter(str.strip))
def test_any_roundup_is_valid(text):
    body = draw_roundup(
        Roundup("40 calls", "40 write", [Line(text, "Write", text, "/")] * 25, 15, "/", "key", 1)
    )
    assert refusal_of(body) is None and is_inert(body["blocks"]) and "35 more" in Message("1", [body]).text


def test_agent_text_is_only_where_slack_parses_nothing(unsaved_call):
    call = unsaved_call(
        {"command": HOSTILE, HOSTILE: [HOSTILE]}, cwd="/<!here>", goal=HOSTILE, summary=HOSTILE
    )
    posted = in_slack(call)
    assert "Approve" in posted.buttons and "⟨U+202E⟩⟨U+0000⟩" in posted.text
    assert "&lt;!channel&gt;" in posted.body["text"]
    call.status, call.cause = "expired", "undecided"
    updated = in_slack(call, receipt={"ts": "1"})
    assert updated.body["text"] == "Expired"
    for body in (posted.body, updated.body):
        assert "<" not in body["text"] and is_inert(body["blocks"], but=f"<{call.url}|Open in Signoff>")
        assert (body["unfurl_links"], body["unfurl_media"], body["parse"]) == (False, False, "none")


def test_a_hostile_or_huge_schema_gives_a_valid_form(unsaved_call):
    properties = {
        f"{HOSTILE}{n}": {"enum": ["😀" * 200, HOSTILE, ""], "description": HOSTILE * 99} for n in range(140)
    }
    properties |= {"many": {"enum": list(range(200))}}
    call = unsaved_call({"many": 1, "long": "x" * 3001, "name": "a"}, tool="publish")
    call.schema_json = json.dumps({"properties": properties})
    view = editing.form_view(call)
    assert not view_faults(view) and is_inert(view) and editing.LEFT_OUT in str(view).replace("\\'", "'")
    assert view["blocks"][1]["label"]["text"] == "name"


def test_only_what_cannot_be_undone_asks_for_confirmation(unsaved_call):
    assert "confirm" not in in_slack(unsaved_call({"command": "mkdir build"})).buttons["Approve"]
    message = in_slack(unsaved_call({"command": "mkdir a && rm -r b"}))
    assert "can't be undone" in message.buttons["Approve"]["confirm"]["title"]["text"]
    assert list(message.buttons) == ALL_BUTTONS


def test_labels_the_diff_and_what_the_agent_claims_are_shown(unsaved_call):
    input = {"file_path": "app.py", "old_string": "debug = True\n", "new_string": "debug = False\n"}
    call = unsaved_call(input, tool="Edit", goal="Ship it", reason="It is noisy")
    text = in_slack(
        with_analysis(call, reported=["app.py has 9 lines"], labels={"file_path": "The file"})
    ).text
    assert (
        "-debug = True\n+debug = False" in text
        and "The file\n/srv/app/app.py" in text
        and text.count("debug = True") == 1
    )
    claims = text.partition("The agent says")[2]
    assert all(each in claims for each in ("Ship it", "It is noisy", "app.py has 9 lines"))


def test_a_diff_hides_no_field_that_it_leaves_out(unsaved_call):
    input = {"file_path": "app.py", "old_string": "a", "new_string": "b", "content": "something else"}
    message = in_slack(unsaved_call(input, tool="Edit"))
    assert "Approve" in message.buttons and "-a\n+b" in message.text and "something else" in message.text


def test_messages_show_the_analysis_and_never_the_raw_input(unsaved_call):
    message = in_slack(unsaved_call({"command": "deploy --token hunter2hunter2"}))
    assert "deploy --token [secret]" in message.text and "/srv/app" in message.text
    assert "hunter2" not in json.dumps(message.body)


def test_what_is_written_to_a_secret_file_is_not_posted(unsaved_call):
    message = in_slack(unsaved_call({"file_path": ".env", "content": "KEY=hunter2"}, tool="Write"))
    assert list(message.buttons) == NO_APPROVE and "touches secrets" in message.text
    assert "hunter2" not in json.dumps(message.body)


def test_values_are_shown_as_written_and_as_what_they_are(unsaved_call):
    input = exactjson.loads('{"id": 9007199254740993, "amount": 10.10, "note": "", "code": "007"}')
    lines = in_slack(unsaved_call(input, tool="refund")).text.splitlines()
    assert {"9007199254740993", "10.10", '""', '"007"'} <= set(lines)


def test_text_of_several_lines_does_not_pass_for_a_list_or_an_object(unsaved_call):
    def shown(value):
        return in_slack(unsaved_call({"to": value}, tool="publish")).body["blocks"][-2]

    for value in ({"name": "a"}, ["a", "b"]):
        assert shown(exactjson.pretty(value)) != shown(value)
        assert exactjson.pretty(value) in (
            each.get("text") for each in objects_in(shown(exactjson.pretty(value)))
        )


@pytest.mark.parametrize(
    ("input", "goal"),
    [
        ({"content": "x" * 3001}, ""),
        ({"content": "x" * 4_000_000}, ""),
        ({"content": "\u200b" * 400}, ""),  # short until it is spelled out
        ({f"field{n}": n for n in range(200)}, ""),
        ({"content": "x"}, "x" * 3001),
    ],
    ids=["long", "huge", "hidden", "many", "goal"],
)
def test_what_does_not_fit_cannot_be_approved(unsaved_call, input, goal):
    message = in_slack(unsaved_call(input, tool="publish", goal=goal))
    assert list(message.buttons) == NO_APPROVE and "don't fit" in message.text


def test_what_just_fits_is_shown_whole(unsaved_call):
    message = in_slack(unsaved_call({"content": "x" * 3000}, tool="publish", goal="y" * 3000))
    assert "Approve" in message.buttons and "x" * 3000 in message.text and "y" * 3000 in message.text


def test_a_question_is_answered_and_never_approved(unsaved_call):
    message = in_slack(unsaved_call({"questions": [{"question": "Which region?"}]}, tool="AskUserQuestion"))
    assert (
        list(message.buttons) == ["Answer", "Deny", "Redirect", "Review"] and "Which region?" in message.text
    )


def test_where_no_click_can_arrive_there_is_no_dead_button(unsaved_call):
    message = in_slack(unsaved_call(), clickable=False)
    assert list(message.buttons) == ["Review"] and "SIGNOFF_SLACK_SIGNING_SECRET" in message.text


@pytest.mark.parametrize(
    "blocks",
    [
        [{"type": "divider"}] * 101,
        [{"type": "section", "text": {"type": "plain_text", "text": "x" * 3001}}],
        [{"type": "section", "text": {"type": "plain_text", "text": ""}}],
        [{"type": "actions", "elements": []}],
    ],
)
def test_the_stand_in_holds_block_kits_limits(blocks):
    assert refusal_of({"blocks": blocks})[0] == "invalid_blocks"
    assert view_faults(modals.enter_code() | {"blocks": blocks})


def test_the_stand_in_holds_slacks_rate(other_slack):
    other_slack.limits_rates = True
    client = WebClient(TOKEN, f"{other_slack.url}/api/")
    with pytest.raises(SlackApiError, match="ratelimited") as raised:
        for _ in range(100):
            client.chat_postMessage(channel=CHANNEL, text="Hello")
    assert raised.value.response.headers["Retry-After"] == "1"
    assert client.chat_postMessage(channel="U1", text="Hello")["channel"] == "DU1"


def test_only_the_decisions_that_the_adapter_supports_have_buttons(unsaved_call):
    def drawn(decisions):
        call = unsaved_call({"command": "make"}, decisions=decisions)
        return draw(Delivery(about="pending"), call, clickable=True)

    def labels(message):
        rows = [block["elements"] for block in message["blocks"] if block["type"] == "actions"]
        return [each["text"]["text"] for row in rows for each in row]

    assert labels(drawn(["approve", "deny"])) == ["Approve", "Approve and remember", "Deny", "Review"]
    assert labels(drawn([])) == []
    assert drawn([])["text"].startswith("Waiting in the agent's terminal")
