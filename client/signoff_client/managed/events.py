"""A session's state, worked out from its events alone. So any process can take over, with nothing saved."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from anthropic import Anthropic, BaseModel

from ..evidence.checks import NEEDS_REVISION, OUTCOME_EVENT, checks_from_outcome
from ..exchange import warn
from ..origins.conversation import Recent, Said
from ..records import JsonObject

# A stream that is silent for this long may be dead without anyone having closed it.
SILENT_SECONDS = 60.0
LONGEST_PAUSE_SECONDS = 5.0
_USES = ("agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use")
_RESULTS = {
    "agent.tool_result": "tool_use_id",
    "user.tool_result": "tool_use_id",
    "agent.mcp_tool_result": "mcp_tool_use_id",
    "user.custom_tool_result": "custom_tool_use_id",
}
_STARTS = ("user.message", "user.define_outcome", "session.status_running", "session.status_rescheduled")


def text_of(event: JsonObject) -> str:
    return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in event.get("content") or ())


@dataclass
class Ask:
    """A tool event that needs a confirmation."""

    use: JsonObject
    goal: str | None
    # The first confirmation, which is the one that counts.
    answer: str | None = None
    result: JsonObject | None = None
    # Its turn, thread or session has ended.
    is_over: bool = False
    # The verdicts that came before it. Later ones would change what a reviewer has seen.
    checks: JsonObject | None = None

    @property
    def id(self) -> str:
        return str(self.use["id"])

    @property
    def thread(self) -> str | None:
        return self.use.get("session_thread_id") or None

    @property
    def is_open(self) -> bool:
        return not (self.answer or self.result or self.is_over)


class Log:
    def __init__(self, client: Anthropic, session_id: str) -> None:
        self._sessions, self._id = client.beta.sessions, session_id
        self._seen: set[str] = set()
        self._goal: str | None = None
        self._of_this_turn: dict[str, Ask] = {}
        self._verdicts: list[JsonObject] = []
        self.asks: dict[str, Ask] = {}
        self.unasked: list[JsonObject] = []
        self.text = ""
        # None while the session works or needs something.
        self.stop_reason: str | None = "not_started"
        self._prompts, self._calls = Recent(), Recent()

    def open_asks(self) -> list[Ask]:
        return [ask for ask in self._of_this_turn.values() if ask.is_open]

    def conversation(self) -> list[Said]:
        return self._prompts.all() + self._calls.all()

    def catch_up(self) -> None:
        for event in self._sessions.events.list(self._id, order="asc"):
            self.add(event)

    def read_results(self, thread: str) -> None:
        """A subagent's requests are copied to the session's events, but its results may not be."""
        for event in self._sessions.threads.events.list(thread, session_id=self._id):
            if event.type in _RESULTS:
                self.add(event)

    def add(self, received: BaseModel) -> None:
        event: JsonObject = received.to_dict(warnings=False)
        if "id" not in event or event["id"] in self._seen:
            return
        self._seen.add(event["id"])
        kind = event["type"]
        self._remember(kind, event)
        self._follow_outcome(event)
        if kind in _USES:
            self._add_use(event)
        elif kind in _RESULTS and (ask := self.asks.get(event[_RESULTS[kind]])):
            ask.result = event
        elif kind == "user.tool_confirmation" and (ask := self.asks.get(event["tool_use_id"])):
            ask.answer = ask.answer or event["result"]
        elif kind == "agent.message":
            self.text = text_of(event)
        elif kind in _STARTS:
            self.stop_reason = None
            self._goal = event.get("description") or text_of(event) or self._goal
        elif kind in ("session.status_idle", "session.thread_status_idle"):
            self._stop(event, event["stop_reason"])
        elif kind in ("session.status_terminated", "session.thread_status_terminated", "session.deleted"):
            self._stop(event, {"type": "terminated"})

    def _follow_outcome(self, event: JsonObject) -> None:
        """A verdict on finished work says nothing about what the user asks for next."""
        has_ended = bool(self._verdicts) and self._verdicts[-1].get("result") != NEEDS_REVISION
        if event["type"] == OUTCOME_EVENT:
            self._verdicts.append(event)
        elif event["type"] == "user.define_outcome" or (event["type"] == "user.message" and has_ended):
            self._verdicts = []

    def _remember(self, kind: str, event: JsonObject) -> None:
        if kind in _USES:
            self._calls.add(Said("agent", event.get("input"), event.get("name"), event["id"]))
        elif kind in _RESULTS:
            self._calls.add(Said("tool", event.get("content"), None, event[_RESULTS[kind]]))
        elif kind in ("user.message", "user.define_outcome"):
            self._prompts.add(Said("user", event.get("description") or text_of(event)))

    def _add_use(self, use: JsonObject) -> None:
        permission = use.get("evaluated_permission")
        if permission == "allow":
            self.unasked.append(use)
        elif permission not in (None, "deny"):  # One that we don't know is put to Signoff too.
            self.asks[use["id"]] = self._of_this_turn[use["id"]] = Ask(use, self._goal)
            self.asks[use["id"]].checks = checks_from_outcome(self._verdicts)

    def _stop(self, event: JsonObject, reason: JsonObject) -> None:
        thread = event.get("session_thread_id") if ".thread_" in event["type"] else None
        if not thread:
            self.stop_reason = None if reason["type"] == "requires_action" else reason["type"]
        if reason["type"] == "requires_action":
            for ask in filter(None, map(self.asks.get, reason["event_ids"])):
                ask.is_over, self._of_this_turn[ask.id] = False, ask
        elif reason["type"] != "retries_exhausted":  # After that, a session still takes answers.
            for ask in [ask for ask in self._of_this_turn.values() if thread in (None, ask.thread)]:
                self._of_this_turn.pop(ask.id).is_over = True


def listen(
    client: Anthropic, session_id: str, tell: Callable[[BaseModel | None], None], done: threading.Event
) -> None:
    """Passes on the live events, and None wherever some may have been missed. A stream replays nothing."""
    pause = 0.05
    while not done.is_set():
        try:
            with client.beta.sessions.events.stream(session_id, timeout=SILENT_SECONDS) as stream:
                tell(None)
                for event in stream:
                    if done.is_set():
                        return
                    tell(event)
                    pause = 0.05
        except Exception as error:  # If the cause lasts, reading the list raises it for the caller.
            if pause == LONGEST_PAUSE_SECONDS:
                warn("The session's event stream is down, so its event list is read instead. %s", error)
            tell(None)
        done.wait(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
