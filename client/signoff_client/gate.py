"""The one path from "an agent wants this" to "it ran": submit, wait or pause, claim, run, report.

Applications use `Gate.call`. An adapter whose framework runs the tool itself performs `admit`, `enqueue` and
`report` as its hooks fire.
"""

from __future__ import annotations

import math
import os
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from decimal import Decimal
from functools import cached_property, partial
from typing import Any, Literal

from . import exact_json, observing
from .api import Outcome
from .asking import FORM_TOOL
from .client import AsyncClient, Client
from .errors import (
    Answered,
    ApiError,
    HeldBack,
    InvalidInput,
    NotRun,
    Pending,
    SignoffError,
    TimedOut,
    Unreachable,
    Waiting,
    not_run,
)
from .exact_json import numbers_like
from .exchange import warn
from .heartbeat import Heartbeat
from .records import Call, Conversation, JsonObject, Provenance, ToolCall
from .steps import Blocking, Sleep, Steps
from .submitting import offer, offer_or_queue, once_let_through, preconditions_of, with_origins

# How long Ctrl-C or a cancellation may be held up by telling an absent server about it.
PARTING_SECONDS = 2.0
PAUSED_SECONDS = 2.0
OUTAGE_PAUSE_SECONDS = 0.5
MOST_KEPT_ATTEMPTS = 1000

IfPending = Literal["wait", "pause", "queue"]

_current_run: ContextVar[tuple[str, str | None, Provenance | None] | None] = ContextVar(
    "signoff_run", default=None
)


def random_key() -> str:
    return os.urandom(16).hex()


@contextmanager
def in_run(
    goal: str | None = None, *, run: str | None = None, provenance: Provenance | None = None
) -> Iterator[str]:
    """Groups the calls made inside the block, in this thread or task, as one run with one goal."""
    key = run or random_key()
    previous = _current_run.set((key, goal, provenance))
    try:
        yield key
    finally:
        _current_run.reset(previous)


def _still_hold(preconditions: JsonObject, facts: JsonObject) -> bool:
    now = exact_json.loads(exact_json.dumps(facts))
    return all(name in now and now[name] == value for name, value in preconditions.items())


class Permit:
    """Leave to run one call, once. Run it with `input`, which a reviewer may have edited."""

    def __init__(self, call: Call, input: JsonObject, heartbeat: Heartbeat) -> None:
        self.call = call
        self.input = input
        self.message = call.message if call.edited else None  # Tells the model what a person changed.
        self.heartbeat = heartbeat
        self.status: Outcome = "succeeded"
        self.output: object = None

    def fail(self, output: object) -> None:
        self.status, self.output = "failed", output


class Gate:
    """Safe to share between threads and tasks. Outside `in_run`, its calls make up one run."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        run: str | None = None,
        goal: str | None = None,
        provenance: Provenance | None = None,
        retry_seconds: float | None = None,
        on_pending: Callable[[Call], object] | None = None,
    ) -> None:
        self.client = Client(url, token, retry_seconds=retry_seconds)
        self.api = self.client.api
        self._run = (run or random_key(), goal, provenance)
        self.provenance = provenance
        self._on_pending = on_pending or (lambda call: warn("Waiting for a decision: %s", call.url))
        # Attempts that ran nothing, but may have won a claim whose reply an outage swallowed.
        self._kept_attempts: OrderedDict[tuple[int, str, str], str] = OrderedDict()

    @cached_property
    def async_client(self) -> AsyncClient:
        config = self.api.config
        return AsyncClient(config.url, config.token, retry_seconds=config.retry_seconds)

    def call(
        self,
        tool: str,
        input: JsonObject,
        *,
        call_id: str | None = None,
        reason: str | None = None,
        cwd: str | os.PathLike[str] | None = None,
        schema: JsonObject | None = None,
        annotations: JsonObject | None = None,
        evidence: JsonObject | None = None,
        expires_in: float | None = None,
        check: Callable[[], JsonObject] | None = None,
        timeout: float | None = None,
        run_cost_usd: Decimal | float | None = None,
        decisions: Sequence[str] | None = None,
        wait: bool = True,
        conversation: Conversation | None = None,
    ) -> Passage:
        """For `with` or `async with`. The block runs only with approval, and its end is reported.

        Without `wait`, a call that needs a person is queued and raises `Waiting`. Make it again later.
        """
        run, goal, provenance = _current_run.get() or self._run
        folder = None if cwd is None else os.path.abspath(cwd)  # noqa: PTH100 (pathlib is slow to import)
        request = ToolCall(
            run,
            call_id or random_key(),
            tool,
            input,
            goal,
            reason,
            folder,
            schema,
            evidence,
            expires_in,
            check,
            annotations,
            provenance=provenance or self.provenance,
            run_cost_usd=run_cost_usd,
            decisions=decisions,
            conversation=conversation,
        )
        return Passage(self, request, timeout, "wait" if wait else "queue")

    def ask(self, prompt: str, schema: JsonObject, **options: Any) -> JsonObject:
        """The values that a person puts in a form made from `schema`. `options` are those of `call`."""
        return self.client.perform(self._form(prompt, schema, options).answers())

    async def async_ask(self, prompt: str, schema: JsonObject, **options: Any) -> JsonObject:
        return await self.async_client.perform(self._form(prompt, schema, options).answers())

    def _form(self, prompt: str, schema: JsonObject, options: JsonObject) -> Passage:
        if not options.get("wait", True) and not options.get("call_id"):
            raise InvalidInput("wait=False needs a call_id, by which to fetch the answer later.")
        return self.call(FORM_TOOL, {"prompt": prompt, "schema": schema}, **options)

    def wait_for(self, calls: Iterable[Call], timeout: float | None = None) -> bool:
        """Whether all were decided in time."""
        return self.client.perform(self.decided(calls, timeout))

    async def async_wait_for(self, calls: Iterable[Call], timeout: float | None = None) -> bool:
        return await self.async_client.perform(self.decided(calls, timeout))

    def decided(self, calls: Iterable[Call], timeout: float | None = None) -> Steps[bool]:
        give_up_at = time.monotonic() + (math.inf if timeout is None else timeout)
        for call in calls:
            if call.status == "approved":  # Its agent is paused, and no wait ends when that does.
                yield Sleep(max(0, min(PAUSED_SECONDS, give_up_at - time.monotonic())))
            if (yield from self.api.wait(call.id, give_up_at - time.monotonic())).status == "pending":
                return False
        return True

    def admit(
        self,
        request: ToolCall,
        *,
        if_pending: IfPending = "wait",
        timeout: float | None = None,
    ) -> Steps[Permit]:
        """A permit or an exception. With "pause", a call that needs a person raises `Pending`, unqueued.

        So does an approved call of a paused agent. A new call of one waits, as there is nothing to resume at.
        With "queue", both are left in the queue and raise `Waiting`.
        """
        request = yield from with_origins(request)
        # Two executions must never share an attempt: `pop` is atomic, and a forked child has another key.
        key = (os.getpid(), request.run, request.call_id)
        kept = self._kept_attempts.pop(key, None)
        attempt = kept or random_key()
        api = self.api if timeout is None else self.api.within(timeout)
        now = time.monotonic()
        give_up_at = math.inf if timeout is None else now + timeout
        offering = offer if if_pending == "pause" else offer_or_queue
        submit = partial(offering, api, request, None if kept else attempt)
        call, retry_until = None, -math.inf
        try:
            call = yield from once_let_through(
                submit, min(give_up_at, now + (request.expires_in or math.inf))
            )
            # Never the status: another process's claim also makes a call "running".
            while call.claimed is not True:
                if call.status == "approved" or (kept and call.status == "running"):
                    claim = partial(self._claim_through_outage, request, call, attempt, retry_until)
                    call = yield from once_let_through(claim, give_up_at) if if_pending == "wait" else claim()
                elif call.status != "pending":
                    raise not_run(call)
                elif if_pending == "pause":
                    raise Pending(request)
                else:
                    self._on_pending(call)
                    if if_pending == "queue":
                        raise Waiting(call)
                    retry_until = give_up_at  # A person's decision is worth more than a short retry.
                    call = yield from self.api.wait(call.id, give_up_at - time.monotonic())
                    if call.status == "pending":
                        raise TimedOut(f"Nobody decided within {timeout:g} seconds, so the call was not run.")
        except HeldBack:
            raise (Waiting(call) if call and if_pending == "queue" else Pending(request)) from None
        except (NotRun, Pending, Waiting, GeneratorExit):
            raise
        except BaseException as error:
            # A paused call outlives this process, and so should its approval.
            if if_pending == "wait" and (call or not isinstance(error, ApiError | InvalidInput | TimedOut)):
                with suppress(SignoffError):
                    yield from self._withdraw(request, call, attempt, error)
            elif kept or isinstance(error, Unreachable):
                self._kept_attempts[key] = attempt
                if len(self._kept_attempts) > MOST_KEPT_ATTEMPTS:
                    self._kept_attempts.popitem(last=False)
            raise
        beat = self.api.within(0)
        id = call.id
        heartbeat = Heartbeat(lambda: self.client.perform(beat.heartbeat(id)), float(call.heartbeat_seconds))
        return Permit(call, numbers_like(request.input, call.input), heartbeat)

    def enqueue(self, request: ToolCall) -> Steps[Call]:
        """Queues a paused call. `admit` the same request again once it is decided."""
        request = yield from with_origins(request)
        return (yield from once_let_through(partial(offer_or_queue, self.api, request)))

    def report(self, permit: Permit, error: BaseException | None = None) -> Steps[None]:
        """Never raises for the server's sake: the tool has run, and its result belongs to the caller."""
        api = self.api
        if error is not None and not isinstance(error, GeneratorExit):
            permit.fail(f"{type(error).__name__}: {error}".removesuffix(": "))
            if not isinstance(error, Exception):
                api = api.within(PARTING_SECONDS)
        try:
            yield from api.report(permit.call.id, permit.status, permit.output)
        except SignoffError as failure:
            warn(
                "The outcome of %s is not recorded, so it will show as unknown. %s", permit.call.url, failure
            )
        finally:
            permit.heartbeat.stop()

    def _claim_through_outage(self, request: ToolCall, call: Call, attempt: str, until: float) -> Steps[Call]:
        is_repeat = call.status == "running"
        while True:
            try:
                return (yield from self._claim(request, call, attempt, is_repeat))
            except Unreachable as error:
                if not (error.temporary or error.foreign) or (left := until - time.monotonic()) <= 0:
                    raise
            is_repeat = True
            yield Sleep(min(OUTAGE_PAUSE_SECONDS, left))

    def _claim(self, request: ToolCall, call: Call, attempt: str, is_repeat: bool) -> Steps[Call]:
        of_files = (yield Blocking(partial(observing.look_again, call))) if call.preconditions else {}
        facts = preconditions_of(request, of_files)
        try:
            current = yield from self.api.claim(
                call.id,
                digest=call.digest,
                attempt=attempt,
                preconditions=facts,
                seconds=request.claim_seconds,
            )
        except ApiError as error:
            if error.call is None:
                raise
            current = error.call
            current.claimed = False
        if current.claimed is not True:
            if (current.status, current.digest) == (call.status, call.digest):
                raise not_run(current)  # Refused with nothing changed: asking again would loop.
        elif is_repeat and not _still_hold(call.preconditions or {}, facts):
            # The server compares them only for the claim that wins, which may have been a while ago.
            why = "Not run: what the approval depended on changed during an outage."
            raise not_run((yield from self.api.report(call.id, "failed", why)))
        return current

    def _withdraw(
        self, request: ToolCall, call: Call | None, attempt: str, cause: BaseException
    ) -> Steps[None]:
        """Leaves nothing that a person could approve in vain."""
        api = self.api.within(0 if isinstance(cause, Unreachable) else PARTING_SECONDS)
        # The first reply may have gone missing. Asking again without queueing finds the call, if it exists.
        call = call or (yield from api.submit(request, queue=False))
        try:
            yield from api.cancel(call.id, "The agent stopped waiting.")
        except ApiError as error:
            if error.call and error.call.status == "running":
                # Only the winning attempt may claim again, so this can't touch another execution.
                facts = error.call.preconditions
                yield from api.claim(call.id, digest=error.call.digest, attempt=attempt, preconditions=facts)
                yield from api.report(call.id, "failed", "Not run: the agent stopped before starting it.")


class Passage:
    """One call's way through the gate, as a context manager."""

    def __init__(
        self, gate: Gate, request: ToolCall, timeout: float | None = None, if_pending: IfPending = "wait"
    ) -> None:
        self._gate = gate
        self._admit = partial(gate.admit, request, if_pending=if_pending, timeout=timeout)

    def answers(self) -> Steps[JsonObject]:
        """For a question, which is answered and never run."""
        try:
            permit = yield from self._admit()
        except Answered as answered:
            return dict((answered.call.decision or {})["answers"])
        error = SignoffError("The server approved the question instead of answering it. Upgrade the server.")
        yield from self._gate.report(permit, error)
        raise error

    def __enter__(self) -> Permit:
        self._permit = self._gate.client.perform(self._admit())
        return self._permit

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._gate.client.perform(self._gate.report(self._permit, error))

    async def __aenter__(self) -> Permit:
        self._permit = await self._gate.async_client.perform(self._admit())
        return self._permit

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._gate.async_client.perform(self._gate.report(self._permit, error))
