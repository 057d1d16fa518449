"""In this process, since a real connection can't come from any address that we like."""

import asyncio
import json

import pytest

from signoff import environment
from signoff.datadir import SetupError
from signoff.doorway import PROBES, Doorway

NAME, PROXY, VISITOR = "signoff.example.com", "10.0.0.2", "198.51.100.7"
PUBLIC = f"https://{NAME}"
KINDS = ["/history", "/api/v1/me", "/live"]


def arrive(path, peer=PROXY, public_url=PUBLIC, query=b"", **headers):
    """What the app saw, or None if it was not reached; and the answer's status, headers and text."""
    seen, sent = [], []

    async def app(scope, receive, send):
        seen.append((scope["scheme"], scope["client"][0]))
        await send({"type": "http.response.start", "status": 200, "headers": []})

    async def send(message):
        sent.append(message)

    kind, scheme = ("websocket", "ws") if path == "/live" else ("http", "http")
    named = [(k.replace("_", "-").encode(), v.encode()) for k, v in ({"host": NAME} | headers).items()]
    scope = {"type": kind, "scheme": scheme, "path": path, "query_string": query, "headers": named}
    scope |= {"client": (peer, 50000), "server": ("10.0.1.9", 8000)}
    asyncio.run(Doorway(app, public_url, ["10.0.0.0/24"])(scope, None, send))
    answer = sent[0].get("status", 403), dict(sent[0].get("headers", ())), sent[-1].get("body", b"").decode()
    return seen[0] if seen else None, *answer


@pytest.mark.parametrize("path", KINDS)
@pytest.mark.parametrize("said", [{"x_forwarded_proto": "https"}, {"x_forwarded_proto": "http, HTTPS"}, {}])
def test_a_trusted_proxy_names_the_visitor(path, said):
    seen, _, headers, _ = arrive(path, x_forwarded_for=f"203.0.113.1, {VISITOR}", origin=PUBLIC, **said)
    assert seen == ("wss" if path == "/live" else "https", VISITOR)
    assert headers[b"strict-transport-security"].startswith(b"max-age=31536000")


def test_plain_http_redirects_a_page_and_refuses_a_program():
    seen, status, headers, _ = arrive("//a b", query=b"q=%C3%A9&x=1", x_forwarded_proto="http")
    assert (seen, status, headers[b"location"]) == (None, 308, f"{PUBLIC}/a%20b?q=%C3%A9&x=1".encode())
    seen, status, _, text = arrive("/api/v1/me", x_forwarded_proto="http")
    assert (seen, status, json.loads(text)["code"]) == (None, 400, "https_only")
    assert arrive("/live", x_forwarded_proto="http")[0] is None


@pytest.mark.parametrize("path", KINDS)
def test_anybody_elses_headers_count_for_nothing_and_cause_no_loop(path):
    claims = {"x_forwarded_proto": "https", "x_forwarded_for": PROXY}
    seen, _, headers, text = arrive(path, VISITOR, **claims)
    assert seen is None and b"location" not in headers
    assert path == "/live" or f"add {VISITOR} to SIGNOFF_TRUSTED_PROXIES" in text
    assert arrive(path, VISITOR, host="localhost")[0] is None
    seen, _, headers, _ = arrive(path, VISITOR, f"http://{NAME}", **claims)
    assert (seen, headers) == (("ws" if path == "/live" else "http", VISITOR), {})


@pytest.mark.parametrize("path", KINDS)
def test_only_our_names_are_answered(path):
    for host in ("other.example", f"{NAME}.other.example", f"{NAME}@other.example", "", "[::1"):
        assert arrive(path, host=host, x_forwarded_host=NAME)[0] is None, host
    for host in (NAME.upper(), f"{NAME}:443", "localhost:8000", "[::1]:8000"):
        assert arrive(path, host=host)[0], host


@pytest.mark.parametrize("path", KINDS[1:])
def test_other_origins_are_refused(path):
    for origin in ("https://other.example", f"http://{NAME}", "null", "http://localhost:3000"):
        for host in (NAME, "localhost:8000"):
            assert arrive(path, origin=origin, host=host)[:2] == (None, 403)


@pytest.mark.parametrize("path", KINDS[:2])
def test_a_refusal_has_a_request_id(path):
    assert arrive(path, host="other.example", x_request_id="ours-1")[2][b"x-request-id"] == b"ours-1"
    assert arrive(path, x_forwarded_proto="http")[2][b"x-request-id"]


def test_probes_and_this_machines_agents_need_no_proxy():
    assert all(arrive(path, VISITOR, host="10.0.1.9:8000")[0] for path in PROBES)
    assert arrive("/api/v1/me", "127.0.0.1", host="127.0.0.1:8000")[0]
    assert arrive("/api/v1/me", "10.0.1.9", host="10.0.1.9:8000")[0]


def test_the_list_of_proxies_as_people_type_it(monkeypatch):
    def read(typed):
        monkeypatch.setenv("SIGNOFF_TRUSTED_PROXIES", typed)
        return environment.trusted_proxies()

    assert read(" 10.1.2.3/8,[::1]\n192.0.2.1 ") == ["10.0.0.0/8", "::1/128", "192.0.2.1/32"]
    assert (read(""), read("None")) == (["127.0.0.1/32", "::1/128"], [])
    for typed in ("*", "proxy.example.com", "10.0.0.0/33"):
        with pytest.raises(SetupError, match="SIGNOFF_TRUSTED_PROXIES must list"):
            read(typed)
