import pytest
from hypothesis import given
from hypothesis import strategies as st

from notifications.email.config import mail_server

PUBLIC_URL = "http://127.0.0.1:8000"


@pytest.mark.parametrize(
    ("url", "port", "tls"),
    [
        ("smtp://127.0.0.1:1025", 1025, "none"),
        ("SMTP://me:pw@LocalHost/", 25, "none"),
        ("smtp://me:pw@[::1]:1025", 1025, "none"),
        ("smtp://mail.example.com", 25, "if_offered"),
        ("smtp://me:pw@mail.example.com:587", 587, "starttls"),
        ("smtp://me@example.com:pw@localhost.example.com", 25, "starttls"),
        ("smtp://me:pw@mail.example.com:465", 465, "implicit"),
        ("smtps://mail.example.com", 465, "implicit"),
        ("smtp+starttls://mail.example.com", 587, "starttls"),
    ],
)
def test_email_urls(url, port, tls):
    server = mail_server(url, "", PUBLIC_URL)
    assert (server.port, server.tls, server.sender.addr_spec) == (port, tls, "signoff@localhost")


@pytest.mark.parametrize(
    "url",
    [
        "mail.example.com:25",
        "https://me:hunter2@mail.example.com:25",
        "smtp://",
        "smtp://me:hunter2/x@mail.example.com",
        "smtp://me:hunter2é@mail.example.com",
        "smtp://hunter2@mail.example.com",
        "smtp://mail.example.com:99999",
        "smtp://mail.example.com?tls=no",
    ],
)
def test_a_bad_email_url_is_named_without_its_password(url):
    with pytest.raises(ValueError, match="SIGNOFF_EMAIL_URL") as raised:
        mail_server(url, "", PUBLIC_URL)
    assert "hunter2" not in str(raised.value)


@given(st.text(max_size=12), st.sampled_from(["smtp://", "smtp://me:pw@", "smtp://me:pw@mail.example.com"]))
def test_any_url_is_refused_clearly_or_keeps_its_password_private(rest, opening):
    try:
        server = mail_server(opening + rest, "", PUBLIC_URL)
    except ValueError as error:
        assert str(error).startswith("SIGNOFF_EMAIL_URL")
    else:
        assert not server.password or server.tls in ("starttls", "implicit")


def test_the_sender():
    def sender(text):
        return str(mail_server("smtp://localhost", text, PUBLIC_URL).sender)

    assert sender("ops@example.com") == "Signoff <ops@example.com>"
    assert sender('"Ops, Zürich" <ops@example.com>') == '"Ops, Zürich" <ops@example.com>'
    for bad in ("ops", "a@example.com, b@example.com", "a@example.com\nBcc: b@example.com"):
        with pytest.raises(ValueError, match="SIGNOFF_EMAIL_FROM"):
            sender(bad)
