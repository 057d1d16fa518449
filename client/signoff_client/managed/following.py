"""Follows a session through its turn. One thread acts; the others only wake it."""

import math
import queue
import threading
import time
from collections.abc import Collection
from contextlib import closing, nullcontext, suppress
from typing import NamedTuple

from anthropic import Anthropic, APIConnectionError, APIStatusError, BaseModel
from anthropic.types.beta import BetaManagedAgentsSession

from ..errors import ConfigError, SignoffError, Unreachable
from ..exchange import warn
from ..gate import Gate
from ..records import Call
from .confirming import Confirmer
from .events import Ask, Log, listen
from .tools import in_signoff, ungated

ROUND_SECONDS = 1.0
WATCH_SECONDS = 10.0


class Result(NamedTuple):
    # "waiting", "terminated", "not_started", or the session's own. Only "end_turn" is success.
    stop_reason: str
    # The agent's latest message.
    text: str
    waiting_for: list[Call]
    # The tools that the session has run without asking.
    unasked: list[str]


def follow(
    client: Anthropic,
    session_id: str,
    *,
    wait: bool = True,
    allow_ungated: Collection[str] = (),
    gate: Gate | None = None,
) -> Result:
    """Answers the session's tool confirmations until its turn ends.

    Without `wait`, it returns once only people are missing. Call it again later, from any process.
    """
    session = client.beta.sessions.retrieve(session_id)
    if loose := [name for name in ungated(session.agent) if name not in allow_ungated]:
        raise ConfigError(
            f"These could run without asking Signoff: {', '.join(loose)}. "
            "Create the agent with tools=always_ask([...]), or name them in allow_ungated."
        )
    used = gate or Gate()
    with nullcontext() if gate else closing(used.client):
        return _Follower(client, session, used, wait).run()


def _is_outage(error: Exception) -> bool:
    if isinstance(error, APIStatusError):
        return error.status_code in (408, 429) or error.status_code >= 500
    return not isinstance(error, Unreachable) or error.temporary


class _Follower:
    def __init__(self, client: Anthropic, session: BetaManagedAgentsSession, gate: Gate, wait: bool) -> None:
        self._gate, self._wait = gate, wait
        self._log = Log(client, session.id)
        self._confirmer = Confirmer(client, session, self._log, gate)
        # A live event, the id of a request that was decided, or None for "read the whole list".
        self._news: queue.SimpleQueue[BaseModel | str | None] = queue.SimpleQueue()
        self._done = threading.Event()
        self._listener = threading.Thread(
            target=listen, args=(client, session.id, self._news.put, self._done), daemon=True
        )
        self._watched: set[str] = set()
        self._is_behind = True

    def run(self) -> Result:
        try:
            self._confirmer.adopt()
            return self._rounds()
        finally:
            self._done.set()
            self._confirmer.release()

    def _rounds(self) -> Result:
        patience = math.inf if self._wait else self._gate.api.patience
        failing_since = None
        while True:
            try:
                if result := self._round():
                    return result
                failing_since = None
            except (APIConnectionError, APIStatusError, Unreachable) as error:
                lasted = time.monotonic() - failing_since if failing_since else 0
                if not _is_outage(error) or lasted > patience:
                    raise
                if not failing_since:
                    warn("Still trying. %s", error)
                failing_since, self._is_behind = failing_since or time.monotonic(), True
                time.sleep(min(0.05 + lasted, 5))
            else:
                self._await_news()

    def _round(self) -> Result | None:
        log, confirmer = self._log, self._confirmer
        if self._is_behind:
            log.catch_up()
            self._is_behind = False
        confirmer.settle()
        held = self._held_back(log.open_asks())
        for ask in log.open_asks():
            if ask.is_open and ask.id not in self._watched and ask.thread not in held:
                confirmer.answer(ask)
        confirmer.settle()

        unasked = list(dict.fromkeys(in_signoff(use)[0] for use in log.unasked))
        if not (asks := log.open_asks()):
            return Result(log.stop_reason, log.text, [], unasked) if log.stop_reason else None
        # A claim that nobody renews would send its call to a person as unknown.
        if self._wait or confirmer.permits or not all(ask.id in confirmer.calls for ask in asks):
            return None
        calls = [confirmer.calls[ask.id] for ask in asks]
        if any(call.status == "running" for call in calls):
            return None  # Another process is confirming it, or has died at that.
        pending = [call for call in calls if call.status == "pending"]
        return Result("waiting", log.text, pending or calls, unasked)

    def _held_back(self, asks: list[Ask]) -> set[str | None]:
        """A thread may run nothing until all its requests are answered. Claims would keep us from exiting."""
        if self._wait or len(asks) < 2 or self._confirmer.permits:
            return set()
        return {ask.thread for ask in asks if self._confirmer.enqueue(ask)}

    def _await_news(self) -> None:
        if self._listener.ident is None:
            self._listener.start()
        for ask in self._log.open_asks():
            call = self._confirmer.calls.get(ask.id)
            if call and call.status == "pending" and ask.id not in self._watched:
                self._watched.add(ask.id)
                threading.Thread(target=self._watch, args=(call,), daemon=True).start()
        with suppress(queue.Empty):
            news = self._news.get(timeout=ROUND_SECONDS)
            while True:
                if isinstance(news, str):
                    self._watched.discard(news)
                elif news is None:
                    self._is_behind = True
                elif not self._is_behind:  # Otherwise the list has it, in its right place.
                    self._log.add(news)
                news = self._news.get_nowait()

    def _watch(self, call: Call) -> None:
        try:
            while not (self._done.is_set() or self._gate.wait_for([call], WATCH_SECONDS)):
                pass
        except SignoffError:
            self._done.wait(ROUND_SECONDS)
        finally:
            self._news.put(call.call_id)
