import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from harness.server import free_port
from hypothesis import given
from hypothesis import strategies as st
from signoff_client import (
    ApiError,
    AsyncClient,
    Client,
    ConfigError,
    InvalidInput,
    ToolCall,
    Unreachable,
    exact_json,
)
from signoff_client.output import MAX_OUTPUT_BYTES, reportable

AWKWARD = {
    "id": 2**63 - 1,
    "big": -(10**30),
    "price": Decimal("0.10"),
    "text": "a\0b\r\n שלום 🙂",
    "\0": [None, True],
}


class Blocking:
    """An AsyncClient behind Client's interface, so that one test covers both."""

    def __init__(self, *args, **kwargs):
        self._client, self._runner = AsyncClient(*args, **kwargs), asyncio.Runner()

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._runner.run(getattr(self._client, name)(*args, **kwargs))

    def close(self):
        self._runner.run(self._client.close())
        self._runner.close()


@pytest.fixture(params=[Client, Blocking], ids=["sync", "async"])
def connect(request, token):
    clients = []

    def connect(url, token=token, **options):
        clients.append(request.param(url, token, **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


def test_input_survives_exactly(server, connect, run_key):
    client = connect(server.url)
    call = client.get_call(client.submit(ToolCall(run_key, "1", "pay", AWKWARD)).id)
    assert call.input == AWKWARD
    assert str(call.input["price"]) == "0.10"


def test_requests_share_one_connection(relay, connect):
    client = connect(relay.url)
    assert [client.me()["name"] for _ in range(3)] == ["builder"] * 3
    assert relay.connections == 1


def test_a_lost_reply_does_not_queue_a_call_twice(relay, connect, reviewer, run_key):
    relay.lose_reply("/calls")
    call = connect(relay.url).submit(ToolCall(run_key, "1", "pay", {}))
    assert len(relay.requests) == 2
    assert [each.id for each in reviewer.calls(run_key)] == [call.id]


@pytest.mark.parametrize("status", [429, 500, 502, 503])
def test_passing_trouble_is_retried(relay, connect, status):
    for _ in range(2):
        relay.fake_reply("/me", status, b"<html>", {"Retry-After": "0"})
    assert connect(relay.url).me()["name"] == "builder"


@pytest.mark.parametrize("length", [7, 15, 25, 33, 34, 38, 39])
def test_a_reply_that_breaks_off_anywhere_is_asked_for_again(relay, connect, length):
    relay.break_reply("/me", b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}"[:length])
    assert connect(relay.url).me()["name"] == "builder"


def test_a_full_queue_is_an_answer(relay, connect, run_key):
    relay.fake_reply("/calls", 429, json.dumps({"code": "too_many_pending", "detail": "Full."}).encode())
    with pytest.raises(ApiError, match="Full"):
        connect(relay.url).submit(ToolCall(run_key, "1", "pay", {}))


def test_a_redirect_is_not_followed(relay, connect):
    relay.fake_reply("/me", 307, headers={"Location": f"{relay.url}/moved"})
    with pytest.raises(Unreachable, match=r"redirects to .*/moved"):
        connect(relay.url).me()
    assert relay.requests == ["GET /api/v1/me"]


def test_a_page_that_is_not_signoff_is_named_as_such(relay, connect):
    relay.fake_reply("/me", 200, b"<html>Sign in to the Wi-Fi</html>")
    with pytest.raises(Unreachable, match="Check SIGNOFF_URL"):
        connect(relay.url).me()


def test_an_absent_server_is_named(connect):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unreachable, match=url):
        connect(url, retry_seconds=0.1).me()


def test_a_wrong_token_is_refused_without_retries(relay, connect):
    with pytest.raises(ApiError) as refusal:
        connect(relay.url, "wrong").me()
    assert (refusal.value.status, len(relay.requests)) == (401, 1)


def test_waiting_ends_at_its_timeout(server, connect, run_key):
    client = connect(server.url)
    assert client.wait(client.submit(ToolCall(run_key, "1", "pay", {})).id, timeout=0.05).status == "pending"


def test_threads_get_their_own_replies_and_listing_reads_every_page(server, token, run_key):
    with Client(server.url, token) as client, ThreadPoolExecutor(8) as pool:
        calls = list(pool.map(lambda n: client.submit(ToolCall(run_key, str(n), "pay", {"n": n})), range(60)))
        assert [call.input["n"] for call in calls] == list(range(60))
        assert len(client.list_calls(run=run_key, limit=None)) == 60
        assert len(client.list_calls(run=run_key, limit=55)) == 55


def test_an_async_client_outlives_its_event_loop(server, token):
    client = AsyncClient(server.url, token)
    assert asyncio.run(client.me()) == asyncio.run(client.me())


def test_a_forked_child_opens_its_own_connection(relay, token):
    program = "c = signoff_client.Client(); c.me(); pid = os.fork(); c.me(); pid and os.waitpid(pid, 0)"
    env = {"SIGNOFF_URL": relay.url, "SIGNOFF_TOKEN": token}
    subprocess.run([sys.executable, "-c", f"import os, signoff_client; {program}"], env=env, check=True)
    assert (len(relay.requests), relay.connections) == (3, 2)


def test_the_blocking_path_imports_nothing_heavy(server, token):
    program = """
import sys, signoff_client.cli
with signoff_client.Gate().call("Read", {"file_path": "/srv/app/a"}, cwd="/srv/app"):
    print(*sys.modules)
"""
    env = {"SIGNOFF_URL": server.url, "SIGNOFF_TOKEN": token}
    loaded = set(subprocess.check_output([sys.executable, "-c", program], env=env, text=True).split())
    assert "http.client" in loaded
    assert not loaded & {"asyncio", "h11", "inspect", "dataclasses", "logging", "claude_agent_sdk"}


@pytest.mark.parametrize("url", [" {}/ \r\n", '"{}"', "{}/api/v1/", "{}//"])
@pytest.mark.parametrize("spelling", ["{}\n", " '{}' ", "Bearer {}"])
def test_loosely_typed_settings_work(server, token, monkeypatch, url, spelling):
    monkeypatch.setenv("SIGNOFF_URL", url.format(server.url.upper()))
    monkeypatch.setenv("SIGNOFF_TOKEN", spelling.format(token))
    with Client() as client:
        assert client.me()["name"] == "builder"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("SIGNOFF_URL", " ", "is not set"),
        ("SIGNOFF_URL", "127.0.0.1:8000", "must start with http"),
        ("SIGNOFF_URL", "http://127.0.0.1:port", "malformed"),
        ("SIGNOFF_URL", "http://me:hush@127.0.0.1", "plain"),
        ("SIGNOFF_URL", "http://127.0.0.1/a b", "plain"),
        ("SIGNOFF_TOKEN", "", "is not set"),
        ("SIGNOFF_TOKEN", "hush\nX-Other: 1", "line break"),
        ("SIGNOFF_RETRY_SECONDS", "soon", "number of seconds"),
    ],
)
def test_bad_settings_are_named_but_not_quoted(monkeypatch, name, value, cause):
    monkeypatch.setattr(
        os, "environ", {"SIGNOFF_URL": "http://127.0.0.1:1", "SIGNOFF_TOKEN": "t", name: value}
    )
    with pytest.raises(ConfigError, match=f"{name} .*{cause}") as error:
        Client()
    assert "hush" not in str(error.value)


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (float("nan"), "input.x is nan"),
        (Decimal("Infinity"), "input.x is Infinity"),
        ({1: "a"}, "input.x has a key of type int"),
        ([b"raw"], "input.x.0 is of type bytes"),
        ("\ud800", "lone surrogate"),
        (nested(70), "nested more than 64"),
        ("x" * 2**22, "at most 4 MiB"),
    ],
    ids=lambda value: str(value)[:20].encode("ascii", "replace").decode(),
)
def test_what_cannot_travel_exactly_is_not_sent(relay, token, value, cause):
    with pytest.raises(InvalidInput, match=cause):
        Client(relay.url, token).submit(ToolCall("run", "1", "pay", {"x": value}))
    assert relay.requests == []


def trees(leaves):
    return st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10
    )


SCALARS = st.none() | st.booleans() | st.integers() | st.text()


@given(trees(SCALARS | st.decimals(allow_nan=False, allow_infinity=False) | st.floats(-1e308, 1e308)))
def test_json_round_trips(value):
    assert exact_json.numbers_like(value, exact_json.loads(exact_json.dumps(value))) == value


@given(trees(SCALARS | st.floats() | st.binary() | st.text(st.characters(categories=["Cs"]))))
def test_any_output_can_be_reported(output):
    assert len(exact_json.dumps(reportable(output))) <= 6 * MAX_OUTPUT_BYTES
