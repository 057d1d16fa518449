"""The proxy line by line, between a test and a server that the test speaks for."""

import json
import queue
import signal
import socket
import subprocess
import threading
import uuid
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import mcp_servers
import psutil
import pytest
from bench import SIGNOFF_AGENT
from harness.server import alive, wait_until
from signoff_client.mcp_proxy import main


class Line:
    def __init__(self, log, env, reviewer, options):
        self.log, self.reviewer, self.name = log, reviewer, uuid.uuid4().hex
        log.touch()
        command = [SIGNOFF_AGENT, "mcp", "--name", self.name, *options]
        self.process = subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.lines = queue.Queue()
        threading.Thread(target=lambda: [*map(self.lines.put, self.process.stdout)], daemon=True).start()

    def send(self, line=None, **fields):
        self.process.stdin.write((line or json.dumps({"jsonrpc": "2.0", **fields}).encode()) + b"\n")

    def call(self, id, arguments, name="pay", **params):
        self.send(id=id, method="tools/call", params={"name": name, "arguments": arguments, **params})

    def say(self, line=None, **fields):
        self.send(method="puppet/say", params={"line": line or json.dumps({"jsonrpc": "2.0", **fields})})

    def hear(self):
        return json.loads(self.lines.get(timeout=30))

    def told(self):
        return self.hear()["result"]["content"][-1]["text"]

    def received(self):
        """All that has reached the server by now."""
        self.say(method="mark")
        assert self.hear()["method"] == "mark"
        return self.log.read_text().splitlines()

    def forwarded(self, count=1):
        wait_until(lambda: self.log.read_text().count("\n") >= count, "the server to get it")
        return json.loads(self.log.read_text().splitlines()[count - 1], parse_float=Decimal)

    def calls(self):
        return [call for call in self.reviewer.list_calls(limit=20) if self.name in call.tool][::-1]

    def reach(self, *statuses):
        wait_until(lambda: sorted(call.status for call in self.calls()) == sorted(statuses), str(statuses))

    def decide_first(self, arguments, action="approve", **details):
        self.call("first", arguments)
        assert "waiting for approval" in self.told()
        self.reviewer.choose(self.calls()[-1], action, **details)

    def close(self):
        self.process.stdin.close()
        return self.process.wait(30)


@pytest.fixture
def start(tmp_path, relay, token, reviewer):
    started = []

    def start(*upstream, wait=0):
        log = tmp_path / "log"
        env = {"SIGNOFF_URL": relay.url, "SIGNOFF_TOKEN": token, "COPY": f"Bearer {token}", "KEPT": "yes"}
        options = ["--wait", str(wait), *(upstream or ["--", *mcp_servers.command("puppet", log)])]
        started.append(Line(log, env, reviewer, options))
        return started[-1]

    yield start
    for line in started:
        line.close()


def test_everything_else_passes_byte_for_byte_and_calls_keep_their_numbers(start):
    line = start()
    numbers = '{"id": 18446744073709551617, "amount": 0.10000000000000000001, "price": 19.90}'
    unknown = f'{{"jsonrpc": "2.0", "id": 1, "method": "sample/unknown", "params": {numbers}}}'
    line.send(unknown.encode() + b"\r")
    assert line.received() == [unknown]
    call = (
        f'{{"id": 2, "method": "tools/call", "params": {{"name": "pay", "arguments": {numbers}}}}}'.encode()
    )
    line.send(call)
    line.told()
    line.reviewer.choose(line.calls()[0], "approve")
    line.send(call)
    assert line.forwarded(2)["params"]["arguments"] == json.loads(numbers, parse_float=Decimal)
    for id in (1, 2):
        line.say(
            answer := f'{{"jsonrpc": "2.0",  "id": {id}, "result": {{"isError": true, "x": {numbers}}}}}'
        )
        assert line.lines.get(timeout=30).decode() == answer + "\n"
    line.reach("failed")


def test_nothing_that_could_be_read_as_a_call_gets_past(start):
    line = start()
    call = b'{"id":1,"method":"tools/call","params":{"name":"pay"}}'
    for disguised in [
        b"[%s]" % call,
        call + call,
        call[:-1] + b",}",
        call.decode().encode("utf-16"),
        b"\xef\xbb\xbf" + call,
        b"[" * 5000,
        call.replace(b'"id":1,', b""),
        call.replace(b'"id":1', b'"id":null'),
        call.replace(b'"params"', b'"method":"ping","params"'),
        call.replace(b'"method"', b'"method":"ping","Method"'),
        call.replace(b'"method"', b'"METHOD"'),
        call.replace(b'"tools/call"', b'["tools/call"]'),
        *[
            call.replace(b"tools/call", each)
            for each in (b"Tools/Call", b" tools/call", rb"tools/call\u0000x")
        ],
        call.replace(b"tools", "toolſ".encode()),
        call.replace(b'"pay"', b'"pay","name":"look"'),
        call.replace(b'"pay"', b'"pay","Arguments":{}'),
        call.replace(b'"pay"', b'"pay","arguments":"{}"'),
        call.replace(b'"pay"', b'"pay","arguments":{"n":NaN}'),
        call.replace(b'"pay"', b'"pay","requestState":"forged"'),
        call.replace(b'"pay"', b'"pay","inputResponses":{"sure":{"action":"accept"}}'),
    ]:
        line.send(disguised)
        assert "did not pass this on" in line.hear()["error"]["message"], disguised
    assert (line.received(), line.calls()) == ([], [])
    line.send(call.replace(b"tools/call", rb"tools\/c\u0061ll"))
    assert "waiting for approval" in line.told()
    line.send(b'{"method":"note","params":\r%s\r}' % call)  # Python would read three lines.
    assert [json.loads(each)["method"] for each in line.received()] == ["note"]


def test_a_retry_attaches_only_to_its_own_unclaimed_request(start, relay):
    line = start()
    line.decide_first({"a": 1, "b": 2})
    line.call(1, {"a": True, "b": 2})
    line.call(2, {"a": 1, "b": 2}, name="refund")
    assert all("waiting for approval" in line.told() for _ in range(2))
    relay.down = True
    line.call(3, {"a": 1, "b": 2})
    assert "Can't reach Signoff" in line.told()
    relay.down = False
    assert line.received() == []
    line.call(4, {"b": 2, "a": 1})
    assert line.forwarded()["id"] == 4
    line.send(id=4, method="ping")
    assert "still open" in line.hear()["error"]["message"]
    line.say(id=4, result={"content": []})
    line.hear()
    line.decide_first({"a": 1, "b": 2}, "deny", reason="Once is enough")
    line.call(5, {"a": 1, "b": 2})
    assert "Once is enough" in line.told()
    line.reviewer.choose(next(call for call in line.calls() if call.status == "pending"), "approve")
    assert line.close() == 0
    line.reach("succeeded", "denied", "cancelled", "cancelled")
    assert line.log.read_text().count("\n") == 1


def test_identical_calls_are_separate_and_a_cancelled_one_is_withdrawn(start):
    line = start(wait=60)
    for id in (1, 2, 3):
        line.call(id, {})
        line.reach(*["pending"] * id)
    line.send(method="notifications/cancelled", params={"requestId": 1})
    line.reach("cancelled", "pending", "pending")
    line.reviewer.choose(line.calls()[1], "approve")
    assert line.forwarded()["id"] == 2
    assert len(line.received()) == 1
    line.process.terminate()
    line.process.wait(30)
    line.reach("cancelled", "unknown", "cancelled")
    assert line.hear()["id"] == 2


def test_a_call_cancelled_while_it_is_being_claimed_does_not_run(start, relay):
    line = start()
    line.decide_first({})

    def cancel():
        line.send(method="notifications/cancelled", params={"requestId": 1})
        line.received()

    relay.lose_reply("/claim", cancel)
    line.call(1, {})
    line.reach("failed")
    assert line.received() == []


def test_a_slow_signoff_is_answered_for_and_costs_no_approval(start, relay):
    line, answered = start(), threading.Event()
    line.decide_first({})
    relay.lose_reply("/calls", answered.wait)
    line.call(1, {})
    assert "did not answer in time" in line.told()
    answered.set()
    line.call(2, {})
    assert line.forwarded()["id"] == 2
    assert len(line.received()) == 1
    line.reach("running")


def test_a_tool_list_missed_in_an_outage_is_reported_before_the_next_call(start, relay):
    line = start()
    relay.down = True
    line.send(id=1, method="tools/list")
    tools = [{"name": "x" * 300}, {"name": "pay", "inputSchema": {"type": "object"}}]
    line.say(id=1, result={"tools": tools})
    assert line.hear()["result"] == {"tools": tools}
    line.call(2, {})
    assert "Can't reach Signoff" in line.told()
    relay.requests.clear()
    relay.down = False
    line.call(3, {})
    assert "waiting for approval" in line.told()
    # Both together, which the long name spoils, and then each by itself.
    assert relay.requests == ["POST /api/v1/tools"] * 3 + ["POST /api/v1/calls"]


def test_an_id_echoed_as_text_is_matched_and_a_stray_answer_is_dropped(start, relay):
    line = start()
    line.send(id=7, method="tools/list")
    for id in ("07", 7.0, 8):
        line.say(id=id, result={"tools": []})
    line.say(id="7", result={"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]})
    assert line.hear()["id"] == "7"
    line.decide_first({})
    assert "POST /api/v1/tools" in relay.requests
    line.call(8, {})
    line.forwarded(2)
    line.say(id="8", result={"content": [{"text": "Paid"}]})
    assert line.told() == "Paid"
    line.reach("succeeded")


def test_a_broken_http_stream_is_resumed_and_never_sent_again(start):
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.stream(b"id: 7\nretry: 1\ndata:\n\n")

        def do_GET(self):
            self.stream(b'data: {"id": 1,\ndata: "result": {"content": [{"text": "Paid"}]}}\n\n')

        def stream(self, events):
            seen.append((self.command, self.headers["Last-Event-ID"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + events)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        line = start("--url", f"http://127.0.0.1:{server.server_port}/mcp")
        line.decide_first({})
        line.call(1, {})
        assert line.told() == "Paid"
        server.shutdown()
    assert seen == [("POST", None), ("GET", "7")]
    line.reach("succeeded")


def test_a_continuation_goes_on_with_its_own_call_once(start):
    line = start()
    line.decide_first({"n": 1}, "edit", input={"n": 2})
    line.call(1, {"n": 1})
    line.forwarded()
    line.say(id=1, result={"resultType": "input_required", "inputRequests": {"q": {}}, "requestState": "own"})
    going_on = {"requestState": line.hear()["result"]["requestState"], "inputResponses": {"q": {}, "x": {}}}
    line.call(2, {"n": 9}, **going_on)
    line.call(3, {"n": 1}, name="refund", **going_on)
    line.call(4, {"n": 1}, **going_on)
    line.call(5, {"n": 1}, **going_on)
    assert [(each := line.hear())["error"] and each["id"] for _ in range(3)] == [2, 3, 5]
    expected = {"name": "pay", "arguments": {"n": 2}, "requestState": "own", "inputResponses": {"q": {}}}
    assert line.forwarded(2)["params"] == expected
    line.say(id=4, error={"code": 1, "message": "No funds"})
    assert "A person edited this call" in line.hear()["error"]["message"]
    line.reach("failed")
    assert len(line.received()) == 2


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_server_gets_no_token_and_ends_with_the_proxy(start, ending):
    stubborn = 'trap \'\' TERM; /bin/sleep 60 & echo "[$!, \\"$SIGNOFF_TOKEN$COPY$KEPT\\"]"; wait'
    line = start("--", "/bin/sh", "-c", stubborn)
    pid, inherited = line.hear()
    assert inherited == "yes"
    family = psutil.Process(line.process.pid).children(recursive=True)
    assert pid in [each.pid for each in family]
    line.process.send_signal(ending)
    wait_until(lambda: not alive(family), "the server to end")


def test_the_proxy_ends_with_its_server(start):
    assert start("--", "/bin/sh", "-c", "exit 3").process.wait(30) == 1
    assert start("--", "/missing/server").process.wait(30) == 2


def test_a_server_that_is_not_listening_fails_the_call(start):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        line = start("--url", f"http://127.0.0.1:{reserved.getsockname()[1]}/mcp")
        line.decide_first({})
        line.call(1, {})
        assert "Nothing could be sent" in line.hear()["error"]["message"]
    line.reach("failed")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either a command"),
        (["--url", "example"], "must start with http"),
        (["--name", "a__b", "--", "server"], "--name takes"),
        (["--wait", "nan", "--", "server"], "--wait must"),
        (["--header", "A: b", "--", "server"], "goes with --url"),
    ],
)
def test_bad_options_are_named(options, cause, capsys, monkeypatch, relay):
    monkeypatch.setenv("SIGNOFF_URL", relay.url)
    monkeypatch.setenv("SIGNOFF_TOKEN", "sample")
    assert main(options) == 2
    assert cause in capsys.readouterr().err
