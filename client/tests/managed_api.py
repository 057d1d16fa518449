"""A loopback stand-in for one Managed Agents session, written from the types in the `anthropic` package.

Its model makes the scripted calls in one turn. Nothing runs until all are answered. Streams replay nothing.
"""

import json
import threading
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from anthropic import Anthropic
from anthropic.types.beta.sessions import BetaManagedAgentsSessionEvent
from pydantic import TypeAdapter
from signoff_client.managed import always_ask

PAGE = 3
EVENT = TypeAdapter(BetaManagedAgentsSessionEvent)
RESULTS = {
    "agent.tool_use": ("agent.tool_result", "tool_use_id"),
    "agent.mcp_tool_use": ("agent.mcp_tool_result", "mcp_tool_use_id"),
    "agent.custom_tool_use": ("user.custom_tool_result", "custom_tool_use_id"),
}


def use(name, input, type="agent.tool_use", **fields):
    return {"type": type, "name": name, "input": input, "evaluated_permission": "ask"} | fields


def text(words):
    return [{"type": "text", "text": words}]


class ManagedApi:
    def __init__(self, *uses, run=lambda use: "Done"):
        self.id, self.script, self.run = f"sesn_{uuid.uuid4().hex}", uses, run
        tools = always_ask([{"type": "agent_toolset_20260401"}])
        self.agent = {"id": "agent_1", "model": {"id": "scripted"}, "tools": tools}
        self.events, self.thread_events, self.uses, self.ran = [], [], {}, []
        self.answers = {}
        # Every confirmation that arrived, also those that were refused.
        self.confirmations = []
        # What to do with the next confirmations instead of the usual: "lose the reply", or a function.
        self.mishaps = []
        self.announces_idle = True
        self.streams = self.generation = 0
        self.changed = threading.Condition()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.api = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.client = Anthropic(base_url=self.url, api_key="dummy")
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.drop_streams()
        self._http.shutdown()
        self._http.server_close()

    def drop_streams(self):
        with self.changed:
            self.generation += 1
            self.changed.notify_all()

    def emit(self, type, into=None, **fields):
        event = {"id": f"sevt_{uuid.uuid4().hex}", "type": type, **fields}
        event["processed_at"] = datetime.now(UTC).isoformat()
        EVENT.validate_python(event)
        with self.changed:
            (self.events if into is None else into).append(event)
            self.changed.notify_all()
        return event

    def say(self, goal):
        self.receive({"type": "user.message", "content": text(goal)})

    def heard(self):
        return json.dumps([each for each in self.events if each["type"].endswith("tool_result")])

    def open_ids(self):
        return [id for id in self.uses if id not in self.answers]

    def receive(self, event):
        """False if the session refuses it."""
        with self.changed:
            if event["type"] == "user.tool_confirmation":
                self.confirmations.append(event)
                if event["tool_use_id"] not in self.open_ids():
                    return False
                self.answers[event["tool_use_id"]] = event
            self.emit(**event)
            if event["type"] == "user.message":
                self.emit("session.status_running")
                for each in self.script:
                    made = self.emit(**each)
                    if each["evaluated_permission"] == "ask":
                        self.uses[made["id"]] = made
            if event["type"] == "user.interrupt":
                self._end_turn()
            elif not self.open_ids():
                self._run_all()
            elif self.announces_idle:
                waits = {"type": "requires_action", "event_ids": self.open_ids()}
                self.emit("session.status_idle", stop_reason=waits)
            return True

    def _run_all(self):
        self.emit("session.status_running")
        for id, each in self.uses.items():
            failed, output = True, self.answers[id].get("deny_message", "Denied")
            if self.answers[id]["result"] == "allow":
                self.ran.append(each["input"])
                try:
                    failed, output = False, self.run(each)
                except OSError as error:
                    output = str(error)
            kind, key = RESULTS[each["type"]]
            into = self.thread_events if "session_thread_id" in each else None
            self.emit(kind, into, content=text(output), is_error=failed, **{key: id})
        self.emit("agent.message", content=text("All done."))
        self._end_turn()

    def _end_turn(self):
        self.uses = {}
        self.emit("session.status_idle", stop_reason={"type": "end_turn"})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _reply(self, body, status=200):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        api, address = self.server.api, urlsplit(self.path)
        if address.path.endswith("/stream"):
            return self._stream(api)
        if not address.path.endswith("/events"):
            return self._reply({"id": api.id, "agent": api.agent})
        start = int(parse_qs(address.query).get("page", [0])[0])
        with api.changed:
            events = list(api.thread_events if "/threads/" in address.path else api.events)
        following = str(start + PAGE) if start + PAGE < len(events) else None
        return self._reply({"data": events[start : start + PAGE], "next_page": following})

    def _stream(self, api):
        with api.changed:
            sent, generation = len(api.events), api.generation
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            api.streams += 1
            while generation == api.generation:
                for event in api.events[sent:]:
                    try:
                        self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                    except OSError:
                        return
                sent = len(api.events)
                api.changed.wait()

    def do_POST(self):
        api, path = self.server.api, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if path == "/v1/agents":
            api.agent["tools"] = body["tools"]
            return self._reply(api.agent)
        if path == "/v1/sessions":
            return self._reply({"id": api.id, "agent": api.agent})
        [event] = body["events"]
        mishap = api.mishaps.pop(0) if api.mishaps and "result" in event else None
        if callable(mishap):
            return mishap()
        if not api.receive(event):
            return self._reply({"type": "error", "error": {"type": "invalid_request_error"}}, 400)
        return None if mishap else self._reply({"data": []})
