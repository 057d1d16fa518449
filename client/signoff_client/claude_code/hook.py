"""One event in, one answer out. Only PreToolUse may hold Claude Code up or refuse anything."""

from __future__ import annotations

import json
import os
import signal
import sys
import time

from . import following, transcript
from .options import PARTING_SECONDS, Options
from .session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..records import JsonObject

WATCH_SECONDS = 0.5


class Interrupted(BaseException):
    """Not an Exception, so that it passes every retry, and the gate withdraws the call."""


def answer(argv: list[str]) -> None:
    options = Options(argv)
    _watch(options.wait + PARTING_SECONDS / 2)
    try:
        event = _read_event()
        session = Session(event["session_id"])
        if event["hook_event_name"] == "PreToolUse" and not options.notify_only:
            from .deciding import decide

            decide(event, session, options)
        else:
            _follow(event, session, options)
    finally:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)


def _follow(event: JsonObject, session: Session, options: Options) -> None:
    name = event["hook_event_name"]
    try:
        if name == "UserPromptSubmit":
            transcript.note_prompt(session, event)
        if name == "PermissionRequest":
            following.give_notice(event, session, options)
        elif name != "PreToolUse":
            following.withdraw_notices(event, session, options)
            following.report_outcomes(event, session, options)
        if name == "SessionEnd":
            session.end()
    except Exception as error:
        # Exit 2 would erase the user's prompt here, or tell the model that a tool failed which didn't.
        print(json.dumps({"systemMessage": f"Signoff was not told of this step. {error}"}))


def _read_event() -> JsonObject:
    try:
        event = json.loads(data := sys.stdin.buffer.read())
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise ValueError("Its input is not a JSON object.")
    needed: dict[str, type] = {"hook_event_name": str, "session_id": str}
    if event.get("hook_event_name") == "PreToolUse":
        needed |= {"tool_name": str, "tool_use_id": str, "tool_input": dict}
    for field, kind in needed.items():
        if not isinstance(event.get(field), kind) or event[field] == "":
            raise ValueError(f"Its input has no usable {field}.")
    if event["hook_event_name"] not in ("PreToolUse", *following.EVENTS):
        raise ValueError(f"It does not handle the event {event['hook_event_name']!r}.")
    if event["hook_event_name"] == "PreToolUse":  # Only here, as Decimal is slow to import.
        from .. import exact_json

        event["tool_input"] = exact_json.numbers_like(None, exact_json.loads(data)["tool_input"])
    return event


def _watch(seconds: float) -> None:
    """Interrupts on a signal, at the deadline, or once nobody is left to read the answer."""
    deadline = time.monotonic() + seconds
    parent = os.getppid()
    interrupted = False

    def interrupt(why: str) -> None:
        nonlocal interrupted
        if not interrupted:  # A second one would cut the withdrawal short.
            interrupted = True
            raise Interrupted(why)

    def tick(*_: object) -> None:
        if time.monotonic() > deadline + PARTING_SECONDS / 3:
            os._exit(2)
        if time.monotonic() > deadline:
            interrupt("Its time ran out.")
        if os.getppid() != parent or _output_is_closed():
            interrupt("Claude Code has gone.")

    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if number := getattr(signal, name, None):
            signal.signal(number, lambda *_: interrupt("It was told to stop."))
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, tick)
        signal.setitimer(signal.ITIMER_REAL, WATCH_SECONDS, WATCH_SECONDS)


def _output_is_closed() -> bool:
    import select

    poll = select.poll()
    poll.register(sys.stdout, 0)
    return any(state & (select.POLLERR | select.POLLHUP) for _, state in poll.poll(0))
