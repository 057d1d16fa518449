"""The address guard as pure functions, and single posts to loopback. Nothing else is ever connected to."""

import time
from email.utils import formatdate
from ipaddress import IPv6Address

import pytest
from harness.receiver import Receiver
from hypothesis import given
from hypothesis import strategies as st

from common.errors import Invalid
from notifications.channel import Outage, Undelivered
from notifications.webhooks import posting
from notifications.webhooks.addresses import Target, is_public, target_of
from notifications.webhooks.models import Endpoint

PRIVATE = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.169.254 168.63.129.16 172.16.0.1
192.0.0.192 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1
::ffff:a00:1 ::ffff:0:0 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 fc00::1 fd00::1 fe80::1 fe80::1%eth0
fec0::1 ff02::1"""


def test_which_addresses_are_public():
    assert not list(filter(is_public, PRIVATE.split()))
    assert all(map(is_public, ["1.2.3.4", "172.32.0.1", "2a00::1", "::ffff:1.2.3.4", "64:ff9b::102:304"]))


@given(st.ip_addresses(v=4))
def test_an_ipv4_address_is_judged_alike_in_each_ipv6_form(ip):
    forms = (f"::ffff:{ip}", f"64:ff9b::{ip}", str(IPv6Address(b"\x20\x02" + ip.packed + bytes(10))))
    assert {is_public(form) for form in forms} == {is_public(str(ip))}


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("example.com/hook", "whole address"),
        ("file:///hook", "whole address"),
        ("https://example.com:0/", "whole address"),
        ("https://example.com/a\r\nX: y", "whole address"),
        ("https://example.com/" + "x" * 2000, "at most"),
        ("https://me:pw@example.com/", "user and password"),
        ("http://example.com/", "Use https"),
        ("https://LOCALHOST/", "private"),
        ("https://10.0.0.1/", "private"),
        ("https://[::ffff:127.0.0.1]/", "private"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_url_is_refused_with_its_cause(url, cause):
    with pytest.raises(Invalid, match=cause):
        target_of(url, allows_private=False)


def test_a_url_as_people_type_it():
    assert target_of("HTTPS://Bücher.Example?a=%20é#top", False) == Target(
        True, "xn--bcher-kva.example", 443, "/?a=%20%C3%A9"
    )


@given(st.sampled_from(["https://", "https://[", "https://example.com"]), st.text(max_size=12))
def test_any_url_is_refused_or_is_safe_in_a_request(opening, rest):
    try:
        target = target_of(opening + rest, allows_private=True)
    except Invalid as refusal:
        assert refusal.errors[0]["field"] == "url"
    else:
        assert all("!" <= character <= "~" for character in target.host + target.path)


def post(url, allows_private=True):
    posting.post(Endpoint(url=url, allows_private=allows_private, salt="sample"), "msg_1", b"{}")


@pytest.mark.parametrize("loopback", ["127.1", "2130706433", "0x7f.0.0.1"])
def test_the_address_is_checked_however_it_is_spelled(receiver, loopback):
    with pytest.raises(Outage, match="private address"):
        post(f"https://{loopback}:{receiver.port}/", allows_private=False)
    assert receiver.connections == 0
    post(f"http://{loopback}:{receiver.port}/")
    assert receiver.connections == 1


@pytest.mark.parametrize(("status", "kind"), [(307, Undelivered), (404, Undelivered), (503, Outage)])
def test_only_2xx_counts_and_no_redirect_is_followed(receiver, status, kind):
    receiver.answers["/key-123"] = (status, {"Location": f"{receiver.url}/elsewhere"})
    with pytest.raises(Undelivered, match=str(status)) as raised:
        post(f"{receiver.url}/key-123")
    assert raised.type is kind and "key-123" not in str(raised.value) and receiver.connections == 1


@pytest.mark.parametrize("answer", ["hang", "drip"])
def test_the_time_limit_is_for_the_whole_exchange(tls, trusted, monkeypatch, answer):
    monkeypatch.setattr(posting, "TIME_LIMIT_SECONDS", 0.4)
    with Receiver(tls) as receiver, pytest.raises(Outage, match="did not answer within"):
        receiver.answers["/"] = answer
        post(receiver.url)


def test_a_trusted_certificate_must_name_the_host(tls, trusted):
    with Receiver(tls) as receiver:
        post(receiver.url)
        with pytest.raises(Outage, match="CERTIFICATE_VERIFY"):
            post(f"https://localhost:{receiver.port}")
    assert [each.headers["Host"] for each in receiver.posts] == [f"127.0.0.1:{receiver.port}"]


def test_an_untrusted_certificate_gets_nothing(tls):
    with Receiver(tls) as receiver, pytest.raises(Outage, match="CERTIFICATE_VERIFY"):
        post(receiver.url)
    assert not receiver.posts


def test_retry_after_is_seconds_or_a_date():
    assert posting.seconds_asked_for(" 120 ") == 120
    assert 3000 < posting.seconds_asked_for(formatdate(time.time() + 3600, usegmt=True)) <= 3600
    for useless in ("", "soon", "-5", "nan", formatdate(0, usegmt=True), "1 Jan 99999 00:00:00 GMT"):
        assert posting.seconds_asked_for(useless) == 0
