"""Getting a call to the server, with what only the agent's machine knows about it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial

from . import observing
from .api import Api
from .errors import ApiError, HeldBack, Pending, TimedOut
from .exchange import warn
from .records import Call, JsonObject, ToolCall
from .steps import Blocking, Sleep, Steps


def preconditions_of(request: ToolCall, of_files: JsonObject) -> JsonObject:
    """What must still be true when the call runs. Read at submit, and again at claim."""
    return of_files | (request.check() if request.check else {})


def with_origins(request: ToolCall) -> Steps[ToolCall]:
    """Notes where the input's values came from. It is only a hint, so it never keeps a call from going on."""
    conversation, given = request.conversation, request.evidence or {}
    if conversation is None or "origins" in given:
        return request
    from .origins.finding import values_in

    try:
        if values := values_in(request):
            from .origins.tracing import clues, trace

            found = yield Blocking(lambda: trace(values, request.goal, conversation(clues(values))))
            if "unknowns" in found:
                found["unknowns"] = [*given.get("unknowns", ()), *found["unknowns"]]
            request = request._replace(evidence=given | found or request.evidence)
    except Exception as error:
        warn("Where the call's values came from is not noted. %r", error)
    return request._replace(conversation=None)


def offer(api: Api, request: ToolCall, attempt: str | None, *, queue: bool = False) -> Steps[Call]:
    """Without `queue`, a new call that needs a person raises `Pending`."""
    look = partial(observing.look, request)
    of_files, observed = (yield Blocking(look)) if observing.needs_disk(request) else look()
    facts = preconditions_of(request, of_files)
    try:
        return (
            yield from api.submit(
                request, preconditions=facts or None, observed=observed or None, attempt=attempt, queue=queue
            )
        )
    except ApiError as error:
        if attempt and [each["field"] for each in error.problem.get("errors", [])] == ["preconditions"]:
            # It is stored already, with preconditions. Fetch it unclaimed, to learn which to read again.
            return (yield from offer(api, request, None, queue=queue))
        if error.code != "needs_approval":
            raise
        raise Pending(request._replace(inspect=error.problem.get("inspect") or {})) from None


def offer_or_queue(api: Api, request: ToolCall, attempt: str | None = None) -> Steps[Call]:
    """A command is offered first, to learn where to look. If it is allowed, that is its only request."""
    if request.tool in observing.SHELL_TOOLS and request.inspect is None:
        try:
            return (yield from offer(api, request, attempt))
        except Pending as pending:
            request = pending.request
    return (yield from offer(api, request, attempt, queue=True))


def once_let_through(ask: Callable[[], Steps[Call]], give_up_at: float = math.inf) -> Steps[Call]:
    """Waits out a pause or a rate limit. Each try starts afresh, as files may have changed meanwhile."""
    told = None
    while True:
        try:
            return (yield from ask())
        except HeldBack as held:
            why, pause = held.problem.get("detail") or held.code, held.retry_after
        if (left := give_up_at - time.monotonic()) <= 0:
            raise TimedOut(f"The time limit passed, so the call was not run. Nobody refused it. {why}")
        if why != told:
            warn("Waiting. %s", told := why)
        yield Sleep(min(pause, left))
