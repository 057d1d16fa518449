"""A stand-in for Slack on loopback. No Django here: the client's tests use it too.

with Slack() as slack, Server(folder, env=slack.env) as server:
    server.cli("user", "link-slack", "reviewer@example.com", TEAM, USER)
    ...
    slack.click(server.url, slack.wait_for(call["url"]))
"""

import asyncio
import hmac
import http.client
import itertools
import json
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from aiohttp import web

from harness.server import free_port, wait_until

TOKEN = "xoxb-sample-token"
SIGNING_SECRET = "sample-signing-secret"
CHANNEL, CHANNEL_ID = "#approvals", "C0APPROVALS"
TEAM, USER = "T0SAMPLE", "U0SAMPLE"
# Slack has a cap on a message's blocks as a whole, but does not say what it is.
LONGEST_BLOCKS = 12_000


def objects_in(value):
    """Every JSON object in `value`, in reading order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from objects_in(child)


@dataclass
class Message:
    """`body` is the latest post or update; `history` has them all."""

    ts: str
    history: list[dict] = field(default_factory=list)

    @property
    def body(self):
        return self.history[-1]

    @property
    def buttons(self):
        """By label."""
        found = objects_in(self.body.get("blocks"))
        return {each["text"]["text"]: each for each in found if each.get("type") == "button"}

    @property
    def text(self):
        """All that the blocks say."""
        found = objects_in(self.body.get("blocks"))
        return "\n".join(each["text"] for each in found if isinstance(each.get("text"), str))

    def copy(self):
        """The message as it is now, for a click from a screen that missed an update."""
        return Message(self.ts, [self.body])


@dataclass
class Click:
    status: int
    private: list[dict]  # what has been posted to this click's response_url

    def wait_for_reply(self):
        return wait_until(lambda: self.private, "a private reply")[0]


def _length(text):
    return len(text.encode("utf-16-le")) // 2  # the stricter way to count "characters"


def _text_faults(where, text, longest, kinds=("plain_text", "mrkdwn")):
    if text.get("type") not in kinds:
        yield f"{where} must be {' or '.join(kinds)}"
    if not 1 <= _length(text.get("text", "")) <= longest:
        yield f"{where} must have 1 to {longest} characters"


def _block_faults(block):
    kind, elements = block.get("type"), block.get("elements", [])
    if _length(block.get("block_id", "")) > 255:
        yield "block_id is too long"
    if kind == "header":
        yield from _text_faults("header", block["text"], 150, ["plain_text"])
    elif kind == "section":
        fields = block.get("fields", [])
        if "text" in block or not fields:
            yield from _text_faults("section", block.get("text", {}), 3000)
        if len(fields) > 10:
            yield "more than 10 fields"
        for text in fields:
            yield from _text_faults("field", text, 2000)
    elif kind == "context":
        if not 1 <= len(elements) <= 10:
            yield "context must have 1 to 10 elements"
        for text in elements:
            yield from _text_faults("context", text, 3000)
    elif kind == "actions":
        if not 1 <= len(elements) <= 25:
            yield "actions must have 1 to 25 elements"
        if len({button.get("action_id") for button in elements}) < len(elements):
            yield "action_id is not unique"
        for button in elements:
            yield from _text_faults("button", button["text"], 75, ["plain_text"])
            for name, longest in (("action_id", 255), ("value", 2000), ("url", 3000)):
                if name in button and not 1 <= _length(button[name]) <= longest:
                    yield f"{name} must have 1 to {longest} characters"
    elif kind == "rich_text":
        if not elements or not all(part.get("elements") for part in elements):
            yield "rich text must have elements"
        for text in objects_in(elements):
            if text.get("type") == "text":
                yield from _text_faults("rich text", text, 3000, ["text"])
    elif kind != "divider":
        yield f"unknown block type {kind!r}"


def refusal_of(body):
    """Slack's error and the details, if this message breaks a limit."""
    blocks = body.get("blocks", [])
    faults = [fault for block in blocks for fault in _block_faults(block)]
    if len(blocks) > 50:
        faults.append("more than 50 blocks")
    if faults:
        return "invalid_blocks", faults
    if _length(json.dumps(blocks, ensure_ascii=False)) > LONGEST_BLOCKS:
        return "msg_blocks_too_long", []
    if _length(body.get("text", "")) > 4000:
        return "msg_too_long", []
    return None if blocks or body.get("text") else ("no_text", [])


def signed(body, secret=SIGNING_SECRET, age=0):
    """The headers that Slack would send with these bytes."""
    timestamp = str(int(time.time()) - age)
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, "sha256").hexdigest()
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest}"}


def post_interaction(server_url, body, headers):
    """Returns the status of Signoff's answer."""
    with closing(http.client.HTTPConnection(urlsplit(server_url).netloc, timeout=30)) as connection:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        connection.request("POST", "/slack/interactions", body, form | headers)
        return connection.getresponse().status


class Slack:
    """`stop()` and `start()` make an outage; the port and the messages stay."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "SIGNOFF_SLACK_API_URL": f"{self.url}/api/",
            "SIGNOFF_SLACK_BOT_TOKEN": TOKEN,
            "SIGNOFF_SLACK_SIGNING_SECRET": SIGNING_SECRET,
            "SIGNOFF_SLACK_CHANNEL": CHANNEL,
        }
        self.messages = []
        self.requests = []  # (time.monotonic(), method, body), refused or not
        self.invalid = []  # what broke a Block Kit limit
        # While `stalled`, requests take effect but get no answer.
        self.stalled = False
        self._faults = []
        self._private = []
        self._numbers = itertools.count(1)
        self._loop = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        app = web.Application()
        app.add_routes([web.post("/api/{method}", self._api), web.post("/responses/{number}", self._respond)])
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._await(self._runner.setup())
        self._await(web.TCPSite(self._runner, "127.0.0.1", self.port).start())
        return self

    def stop(self):
        if self._loop:
            self._await(self._runner.cleanup())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._loop = None

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def fail_next(self, error, status=200, retry_after=None, after_effect=False):
        """Refuses one Web API request. With `after_effect`, it is carried out all the same."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self._faults.append((_refused(error, status=status, headers=headers), after_effect))

    def about(self, text):
        """The messages so far that were posted with `text` in them, such as a call's URL."""
        return [message for message in list(self.messages) if text in json.dumps(message.history[0])]

    def wait_for(self, text):
        return wait_until(lambda: self.about(text), f"a Slack message with {text!r}")[0]

    def payload(self, message, label="Approve", user=USER, team=TEAM):
        """What Slack sends when `user`, whose own team is `team`, presses a button."""
        self._private.append([])
        return {
            "type": "block_actions",
            "api_app_id": "A0SAMPLE",
            "user": {"id": user, "team_id": team},
            "team": {"id": TEAM},
            "channel": {"id": CHANNEL_ID},
            "container": {"type": "message", "channel_id": CHANNEL_ID, "message_ts": message.ts},
            "trigger_id": f"trigger-{next(self._numbers)}",
            "response_url": f"{self.url}/responses/{len(self._private) - 1}",
            "actions": [message.buttons[label] | {"block_id": "b", "action_ts": f"{time.time():.6f}"}],
        }

    def click(self, server_url, message, label="Approve", user=USER, team=TEAM, **changes):
        payload = self.payload(message, label, user, team)
        private = self._private[int(payload["response_url"].rpartition("/")[2])]
        body = urlencode({"payload": json.dumps(payload | changes)}).encode()
        return Click(post_interaction(server_url, body, signed(body)), private)

    async def _respond(self, request):
        self._private[int(request.match_info["number"])].append(await request.json())
        return web.Response(text="ok")

    async def _api(self, request):
        method, body = request.match_info["method"], await request.json()
        self.requests.append((time.monotonic(), method, body))
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return _refused("invalid_auth")
        fault, takes_effect = self._faults.pop(0) if self._faults else (None, True)
        answer = self._chat(method, body) if takes_effect else None
        while self.stalled:
            await asyncio.sleep(0.02)
        return answer if fault is None else fault

    def _chat(self, method, body):
        if method not in ("chat.postMessage", "chat.update"):
            return _refused("unknown_method")
        # Only a post may name its channel; an update needs the id.
        if body.get("channel") not in (CHANNEL_ID, CHANNEL if method == "chat.postMessage" else CHANNEL_ID):
            return _refused("channel_not_found")
        if refusal := refusal_of(body):
            self.invalid.append(refusal)
            return _refused(refusal[0])
        if method == "chat.postMessage":
            message = Message(f"{int(time.time())}.{next(self._numbers):06}", [body])
            self.messages.append(message)
        elif message := next((each for each in self.messages if each.ts == body.get("ts")), None):
            message.history.append(body)
        else:
            return _refused("message_not_found")
        return web.json_response({"ok": True, "channel": CHANNEL_ID, "ts": message.ts})


def _refused(error, **options):
    return web.json_response({"ok": False, "error": error}, **options)
