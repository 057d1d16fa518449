"""A stand-in for Slack on loopback. No Django here: the client's tests use it too.

with Slack() as slack, Server(folder, env=slack.env) as server:
    server.cli("user", "link-slack", "reviewer@example.com", TEAM, USER)
    ...
    slack.click(server.url, slack.wait_for(call["url"]), "Deny").modal.submit(reason="Not today")

Give `SOCKET` for the server's URL, and `slack.socket_env` to the server, to click through Socket Mode.
"""

import asyncio
import hmac
import http.client
import itertools
import json
import math
import threading
import time
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

from aiohttp import web

from harness.block_kit import buttons_of, refusal_of, text_of, view_faults
from harness.server import free_port, wait_until

TOKEN, APP_TOKEN = "xoxb-sample-token", "xapp-sample-token"
SIGNING_SECRET = "sample-signing-secret"
CHANNEL, CHANNEL_ID = "#approvals", "C0APPROVALS"
TEAM, USER = "T0SAMPLE", "U0SAMPLE"
SOCKET = "Socket Mode"
TRIGGER_SECONDS = 3
# Method: requests a second, and the burst that is let through. Posts are counted for each channel.
RATES = {"chat.postMessage": (1, 5), "chat.update": (50 / 60, 10), "views.open": (100 / 60, 20)}


@dataclass
class Message:
    """`body` is the latest post or update; `history` has them all."""

    ts: str
    history: list[dict] = field(default_factory=list)
    channel: str = CHANNEL_ID

    @property
    def body(self):
        return self.history[-1]

    @property
    def buttons(self):
        return buttons_of(self.body.get("blocks"))

    @property
    def text(self):
        return text_of(self.body.get("blocks"))

    def copy(self):
        """The message as it is now, for a click from a screen that missed an update."""
        return Message(self.ts, [self.body], self.channel)


@dataclass
class Click:
    status: int = 0
    private: list[dict] = field(default_factory=list)  # what has been posted to this click's response_url
    modal: "Modal | None" = None
    seconds: float = 0  # until it was acknowledged

    def wait_for_reply(self):
        return wait_until(lambda: self.private, "a private reply")[0]


class Modal:
    """A stack of views on one person's screen. `errors` are those of the last submit."""

    def __init__(self, slack, way, sender, view):
        self.slack, self.way, self.sender = slack, way, sender
        self.id = f"V{next(slack._numbers)}"
        self.views, self.errors, self._typed = [view], {}, [{}]

    @property
    def text(self):
        return text_of(self.views[-1])

    @property
    def inputs(self):
        """By label."""
        return {each["label"]["text"]: each for each in self.views[-1]["blocks"] if each["type"] == "input"}

    def back(self):
        self.views.pop()
        self._typed.pop()

    def fill(self, **values):
        """By label or block id: text, an option's label or a list of them, or True to tick a box."""
        ids = {label: block["block_id"] for label, block in self.inputs.items()}
        assert all(name in ids or name in ids.values() for name in values), ids
        self._typed[-1] |= {ids.get(name, name): value for name, value in values.items()}
        return self

    def _state(self, block):
        element, typed = block["element"], self._typed[-1].get(block["block_id"])
        if element["type"] == "checkboxes":
            ticked = [
                each for each in element["options"] if typed is True or each["text"]["text"] in (typed or ())
            ]
            return {"selected_options": ticked}
        if element["type"] in ("static_select", "radio_buttons"):
            picked = [option for option in element["options"] if option["text"]["text"] == typed]
            return {"selected_option": element.get("initial_option") if typed is None else picked[0]}
        # Slack doesn't promise to keep the ends of a box, so this takes the worse case.
        return {"value": (element.get("initial_value", "") if typed is None else typed).strip() or None}

    def _send(self, **fields):
        values = {
            each["block_id"]: {each["element"]["action_id"]: self._state(each)}
            for each in self.inputs.values()
        }
        view = self.views[-1] | {"id": self.id, "state": {"values": values}}
        status, answer = self.slack.deliver(self.way, self.sender | {"view": view} | fields)
        assert status == 200
        return answer

    def press(self, label):
        action = buttons_of(self.views[-1])[label]
        self._send(type="block_actions", container={"type": "view", "view_id": self.id}, actions=[action])
        return self

    def submit(self, **values):
        answer = self.fill(**values)._send(type="view_submission") or {}
        action, self.errors = answer.get("response_action"), answer.get("errors", {})
        if action == "errors":
            assert self.errors and set(self.errors) <= {each["block_id"] for each in self.inputs.values()}
        elif action in ("update", "push"):
            assert not view_faults(answer["view"]) and (action == "update" or len(self.views) < 3)
            if action == "push":
                self.views.append({})
                self._typed.append({})
            self.views[-1] = answer["view"]
        elif action == "clear":
            self.views.clear()
        else:
            assert not answer
            self.back()
        return self


def signed(body, secret=SIGNING_SECRET, age=0):
    """The headers that Slack would send with these bytes."""
    timestamp = str(int(time.time()) - age)
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, "sha256").hexdigest()
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest}"}


def _post(server_url, body, headers):
    with closing(http.client.HTTPConnection(urlsplit(server_url).netloc, timeout=30)) as connection:
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        connection.request("POST", "/slack/interactions", body, form | headers)
        response = connection.getresponse()
        return response.status, response.read()


def post_interaction(server_url, body, headers):
    """Returns the status of Signoff's answer."""
    return _post(server_url, body, headers)[0]


class Slack:
    """`stop()` and `start()` make an outage; the port and the messages stay."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        bot = {"SIGNOFF_SLACK_API_URL": f"{self.url}/api/", "SIGNOFF_SLACK_BOT_TOKEN": TOKEN}
        self.env = bot | {"SIGNOFF_SLACK_SIGNING_SECRET": SIGNING_SECRET, "SIGNOFF_SLACK_CHANNEL": CHANNEL}
        self.socket_env = bot | {"SIGNOFF_SLACK_APP_TOKEN": APP_TOKEN, "SIGNOFF_SLACK_CHANNEL": CHANNEL}
        self.channels = {CHANNEL: CHANNEL_ID}  # those that the app has been invited to
        self.messages = []
        self.requests = []  # (time.monotonic(), method, body), refused or not
        self.invalid = []  # what broke a Block Kit limit
        # Tests that skip Signoff's pacing leave this off.
        self.limits_rates = False
        self.throttled = []  # the methods that got a 429 for it
        # While `stalled`, requests take effect but get no answer.
        self.stalled = False
        self.sockets = []  # the open ones
        self._faults, self._clicks = [], {}
        self._triggers, self._modals, self._envelopes, self._allowances = {}, {}, {}, {}
        self._tickets = set()
        self._numbers = itertools.count(1)
        self._loop = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        app = web.Application()
        app.add_routes([web.post("/api/{method}", self._api), web.post("/responses/{number}", self._respond)])
        app.add_routes([web.get("/socket", self._socket)])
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

    def fail_next(self, error, status=200, retry_after=None, after_effect=False, method=None):
        """Refuses one Web API request. With `after_effect`, it is carried out all the same."""
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self._faults.append((method, _refused(error, status=status, headers=headers), after_effect))

    def add_channel(self, name):
        """Returns its id."""
        return self.channels.setdefault(name, f"C0SAMPLE{next(self._numbers)}")

    def about(self, text):
        """The messages so far that were posted with `text` in them, such as a call's URL."""
        return [message for message in list(self.messages) if text in json.dumps(message.history[0])]

    def wait_for(self, text):
        return wait_until(lambda: self.about(text), f"a Slack message with {text!r}")[0]

    def payload(self, message, label="Approve", user=USER, team=TEAM):
        """What Slack sends when `user`, whose own team is `team`, presses a button."""
        number = next(self._numbers)
        self._clicks[number] = Click()
        return {
            "type": "block_actions",
            "api_app_id": "A0SAMPLE",
            "user": {"id": user, "team_id": team, "username": f"name-of-{user.lower()}"},
            "team": {"id": TEAM, "domain": "sample"},
            "channel": {"id": message.channel},
            "container": {"type": "message", "channel_id": message.channel, "message_ts": message.ts},
            "trigger_id": f"trigger-{number}",
            "response_url": f"{self.url}/responses/{number}",
            "actions": [message.buttons[label] | {"block_id": "b", "action_ts": f"{time.time():.6f}"}],
        }

    def click(self, way, message, label="Approve", user=USER, team=TEAM, delay=0, **changes):
        """`way` is the server's URL, or `SOCKET`. `delay` is how old the trigger is when it arrives."""
        payload = self.payload(message, label, user, team)
        click, started = self._click_at(payload["response_url"]), time.monotonic()
        sender = {name: payload[name] for name in ("user", "team", "api_app_id")}
        self._triggers[payload["trigger_id"]] = (started - delay, click, way, sender)
        click.status, _ = self.deliver(way, payload | changes)
        click.seconds = time.monotonic() - started
        return click

    def _click_at(self, url):
        return self._clicks[int(url.rpartition("/")[2])]

    def deliver(self, way, payload):
        """Returns the status and the JSON of Signoff's answer."""
        if way != SOCKET:
            body = urlencode({"payload": json.dumps(payload)}).encode()
            status, answer = _post(way, body, signed(body))
            return status, json.loads(answer) if status == 200 and answer else None
        socket, envelope_id = self.wait_for_socket(), f"envelope-{next(self._numbers)}"
        answer = self._envelopes[envelope_id] = Future()
        envelope = {"type": "interactive", "envelope_id": envelope_id, "payload": payload}
        self._await(
            socket.send_json(envelope | {"accepts_response_payload": payload["type"] == "view_submission"})
        )
        return 200, answer.result(30)

    def wait_for_socket(self):
        return wait_until(lambda: list(self.sockets), "a Socket Mode connection")[-1]

    def retire_socket(self, *, politely):
        """Returns once Signoff has opened another."""
        old = self.wait_for_socket()
        if politely:
            self._await(old.send_json({"type": "disconnect", "reason": "refresh_requested"}))
        else:
            self._await(old.close())
        wait_until(
            lambda: any(each is not old for each in list(self.sockets)), "a new Socket Mode connection"
        )
        self._await(old.close())

    async def _socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            return web.Response(status=401)
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": len(self.sockets) + 1})
        self.sockets.append(socket)
        try:
            async for frame in socket:
                if frame.type == web.WSMsgType.TEXT:
                    answer = frame.json()
                    self._envelopes.pop(answer["envelope_id"]).set_result(answer.get("payload"))
        finally:
            self.sockets.remove(socket)
        return socket

    async def _respond(self, request):
        body = await request.json()
        if refusal := refusal_of(body):
            self.invalid.append(refusal)
            return web.Response(status=400, text=refusal[0])
        self._click_at(request.path).private.append(body)
        return web.Response(text="ok")

    async def _api(self, request):
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else {}
        self.requests.append((time.monotonic(), method, body))
        token = APP_TOKEN if method == "apps.connections.open" else TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return _refused("invalid_auth")
        if self.limits_rates and (seconds := self._seconds_to_wait(method, body)):
            self.throttled.append(method)
            return _refused("ratelimited", status=429, headers={"Retry-After": str(seconds)})
        places = [n for n, (wanted, *_) in enumerate(self._faults) if wanted in (None, method)]
        _, fault, takes_effect = self._faults.pop(places[0]) if places else (None, None, True)
        handle = getattr(self, "_" + method.replace(".", "_"), lambda _: _refused("unknown_method"))
        answer = handle(body) if takes_effect else None
        while self.stalled:
            await asyncio.sleep(0.02)
        return answer if fault is None else fault

    def _seconds_to_wait(self, method, body):
        if method not in RATES:
            return 0
        (rate, burst), now = RATES[method], time.monotonic()
        key = (method, method == "chat.postMessage" and self._channel_id(body.get("channel", "")))
        left, at = self._allowances.get(key, (burst, now))
        left = min(burst, left + (now - at) * rate)
        self._allowances[key] = (left - (left >= 1), now)
        return 0 if left >= 1 else math.ceil((1 - left) / rate)

    def _channel_id(self, address):
        if address.startswith("U"):
            return f"D{address}"
        return (
            address
            if address in self.channels.values()
            else self.channels.get(f"#{address.removeprefix('#')}")
        )

    def _refusal(self, error, faults):
        self.invalid.append((error, faults))
        return _refused(error)

    def _auth_test(self, body):
        return _done(team_id=TEAM)

    def _apps_connections_open(self, body):
        self._tickets.add(ticket := str(next(self._numbers)))
        return _done(url=f"ws://127.0.0.1:{self.port}/socket?ticket={ticket}")

    def _chat_postMessage(self, body):
        if not (channel := self._channel_id(body.get("channel", ""))):
            return _refused("channel_not_found")
        if refusal := refusal_of(body):
            return self._refusal(*refusal)
        self.messages.append(
            message := Message(f"{int(time.time())}.{next(self._numbers):06}", [body], channel)
        )
        return _done(channel=channel, ts=message.ts)

    def _chat_update(self, body):
        # Only a post may name its channel; an update needs the id.
        found = [
            each for each in self.messages if (each.channel, each.ts) == (body.get("channel"), body.get("ts"))
        ]
        if not found:
            return _refused("message_not_found")
        if refusal := refusal_of(body):
            return self._refusal(*refusal)
        found[0].history.append(body)
        return _done(channel=found[0].channel, ts=found[0].ts)

    def _views_open(self, body):
        if body.get("trigger_id") not in self._triggers:
            return _refused("invalid_trigger_id")
        issued_at, click, way, sender = self._triggers[body["trigger_id"]]
        if click.modal:
            return _refused("exchanged_trigger_id")
        if time.monotonic() - issued_at > TRIGGER_SECONDS:
            return _refused("expired_trigger_id")
        if faults := view_faults(body["view"]):
            return self._refusal("invalid_arguments", faults)
        click.modal = modal = Modal(self, way, sender, body["view"])
        self._modals[modal.id] = modal
        return _done(view={"id": modal.id})

    def _views_update(self, body):
        if not (modal := self._modals.get(body.get("view_id"))) or not modal.views:
            return _refused("not_found")
        if faults := view_faults(body["view"]):
            return self._refusal("invalid_arguments", faults)
        modal.views[-1] = body["view"]
        return _done(view={"id": modal.id})


def _done(**fields):
    return web.json_response({"ok": True, **fields})


def _refused(error, **options):
    return web.json_response({"ok": False, "error": error}, **options)
