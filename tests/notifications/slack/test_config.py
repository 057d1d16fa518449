import pytest
from django.test import override_settings
from harness.server import Server, free_port
from hypothesis import given
from hypothesis import strategies as st

from notifications.slack.api import tell_privately
from notifications.slack.config import channel_address, slack_app


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (("", "", "", "", "xapp-1"), "set SIGNOFF_SLACK_BOT_TOKEN"),
        (("xoxb-1", "", "", "", "xoxb-2"), "xapp-"),
        (("", "s", "", ""), "set SIGNOFF_SLACK_BOT_TOKEN"),
        (("", "", "C1", ""), "set SIGNOFF_SLACK_BOT_TOKEN"),
        (("xapp-1", "s", "C1", ""), "xoxb-"),
        (("xoxb-1", "s", "#a, #b", ""), "one channel"),
        (("xoxb-1", "s", "C1", "http://slack.example.com/api"), "SIGNOFF_SLACK_API_URL"),
        (("xoxb-1", "s", "C1", "slack.com"), "SIGNOFF_SLACK_API_URL"),
    ],
)
def test_bad_slack_settings(given, named):
    with pytest.raises(ValueError, match=named):
        slack_app(*given)


def test_which_response_urls_are_slacks():
    app = slack_app("xoxb-1", "s", "C1", "")
    assert app.owns("https://hooks.slack.com/actions/T1/2/x")
    for url in (
        "",
        "http://hooks.slack.com/x",
        "https://hooks.slack.com.example/",
        "https://slack.com@a.example/",
    ):
        assert not app.owns(url)


def test_a_private_reply_that_fails_is_logged_without_its_text(caplog):
    closed = f"http://127.0.0.1:{free_port()}/"
    with override_settings(SLACK_APP=slack_app("xoxb-1", "s", "C1", closed)):
        for response_url in (closed, ""):
            tell_privately(response_url, "Approved: rm -rf payroll")
    assert "is not Slack's" in caplog.text and "refused" in caplog.text
    assert "payroll" not in caplog.text


def test_a_bad_setting_is_one_line_at_start(tmp_path):
    result = Server(tmp_path, env={"SIGNOFF_SLACK_CHANNEL": "C1"}).run("serve", "--port", "0")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "SIGNOFF_SLACK_BOT_TOKEN" in line


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" #Approvals\n", "#approvals"),
        ("General", "general"),
        ("C012AB3CD", "C012AB3CD"),
        ("c012ab3cd", "C012AB3CD"),
        ("https://sample.slack.com/archives/C012AB3CD/p17000", "C012AB3CD"),
        ("https://app.slack.com/client/T012AB3CD/C012AB3CD", "C012AB3CD"),
        ("  ", ""),
    ],
)
def test_a_channel_as_people_type_it(typed, address):
    assert channel_address(typed) == address


@given(st.text(max_size=12) | st.text("#CGcg0a-", max_size=12))
def test_a_clean_channel_stays_as_it_is(typed):
    try:
        address = channel_address(typed)
    except ValueError as error:
        assert "one channel" in str(error)
    else:
        assert channel_address(address) == address
