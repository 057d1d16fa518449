"""Passes messages both ways, and lets a `tools/call` through only as Signoff has claimed it."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..errors import SignoffError
from ..exchange import warn
from ..gate import Gate, Permit, random_key
from ..records import JsonObject
from . import wire
from .admission import Admission, Asked
from .catalogue import Catalogue
from .upstream import Upstream

# How long the server's own request state lasts by default.
CONTINUATION_SECONDS = 600
_CARRIED = ("_meta", "task")
_PARAMS = {"name", "arguments", "requestState", "inputResponses", *_CARRIED}


def _future() -> asyncio.Future[Any]:
    return asyncio.get_running_loop().create_future()


@dataclass
class _Leg:
    """One `tools/call` request. A call has several if the server asks for input."""

    id: wire.Id
    params: JsonObject
    cancelled: asyncio.Future[None] = field(default_factory=_future)
    # The server's line and what it says, or None if it will never come.
    answer: asyncio.Future[tuple[bytes, JsonObject] | None] = field(default_factory=_future)
    forwarded: bool = False


class Proxy:
    def __init__(
        self,
        gate: Gate,
        catalogue: Catalogue,
        admission: Admission,
        upstream: Upstream,
        to_client: Callable[[bytes], None],
    ) -> None:
        self._gate, self._catalogue, self._admission = gate, catalogue, admission
        self._upstream, self._to_client = upstream, to_client
        # Both by `wire.key`.
        self._legs: dict[str | None, _Leg] = {}
        self._other_requests: dict[str | None, str] = {}
        # Claimed calls that wait for the client's input: their original content, by single-use ticket.
        self._continuations: dict[str, tuple[bytes, asyncio.Future[_Leg | None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = False

    def from_client(self, line: bytes) -> None:
        if self._closing:
            return
        try:
            message = wire.from_client(line)
            method, id = message.get("method"), wire.key(message.get("id"))
            if method and (id in self._legs or id in self._other_requests):
                # Its answer could pass for the outcome of a call.
                raise wire.Refused(wire.INVALID_REQUEST, "A request with this id is still open.")
            if method == wire.CALL:
                self._begin(_Leg(message["id"], wire.part(message, "params")))
                return
        except wire.Refused as refusal:
            self._to_client(refusal.answer)
            return
        if method == wire.CANCELLED:
            id = wire.key(wire.part(message, "params").get("requestId"))
            self._other_requests.pop(id, None)
            if leg := self._legs.get(id):
                _settle(leg.cancelled, None)
                if not leg.forwarded:
                    return
        elif method and id is not None:
            self._other_requests[id] = method
        self._upstream.send(wire.one_line(line), message)

    def from_server(self, line: bytes, message: JsonObject) -> None:
        id = wire.answered(message)
        if (leg := self._legs.get(id)) and leg.forwarded:
            _settle(leg.answer, (line, message))
            return
        method = self._other_requests.pop(id, None)
        if method is None and wire.could_answer(message):
            warn("Dropped an answer from the MCP server that matches no open request.")
            return
        if method == "tools/list":
            self._catalogue.notice(wire.part(message, "result"))
            self._start(self._report_tools())
        self._to_client(line)

    def lost(self, id: wire.Id, reason: str) -> None:
        if leg := self._legs.get(wire.key(id)):
            _settle(leg.answer, None)
        elif self._other_requests.pop(wire.key(id), None):
            self._to_client(wire.error(id, wire.INTERNAL_ERROR, reason))

    async def close(self) -> None:
        """Nothing starts from here on. Calls that the server has already may still finish."""
        self._closing = True
        unsent = [leg for leg in self._legs.values() if not leg.forwarded]
        for leg in unsent:
            _settle(leg.cancelled, None)
        for _, continued in self._continuations.values():
            _settle(continued, None)
        await asyncio.gather(self._withdraw(unsent), self._close_upstream())
        await asyncio.gather(*self._tasks)

    async def _withdraw(self, unsent: list[_Leg]) -> None:
        await asyncio.gather(*[leg.answer for leg in unsent])
        await self._admission.close()

    async def _close_upstream(self) -> None:
        await self._upstream.close()
        for leg in self._legs.values():
            if leg.forwarded:
                _settle(leg.answer, None)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _report_tools(self) -> None:
        try:
            await self._catalogue.report()
        except SignoffError as error:
            warn("The tool list will be reported with the next call. %s", error)

    def _begin(self, leg: _Leg) -> None:
        def refused(reason: str) -> wire.Refused:
            return wire.Refused(wire.INVALID_PARAMS, reason, leg.id)

        name, arguments, ticket = map(leg.params.get, ("name", "arguments", "requestState"))
        if unknown := leg.params.keys() - _PARAMS:
            raise refused(f"A tool call has no parameter {min(unknown)[:80]!r}.")
        if not (isinstance(name, str) and name and isinstance(arguments, dict | None)):
            raise refused("A tool call needs a name, and its arguments must be an object.")
        try:
            asked = Asked(name, arguments or {})
            wire.encode([leg.params])  # Better to find out now than after the claim.
        except RecursionError:
            raise refused("The call is nested too deeply.") from None
        if ticket is None and not leg.params.get("inputResponses"):
            self._start(self._call(self._admission.attach(asked), leg))
        else:
            content, continued = self._continuations.get(str(ticket), (None, None))
            if not continued or continued.done() or content != asked.content:
                raise refused("It continues no open call with this name and these arguments.")
            continued.set_result(leg)
        self._legs[wire.key(leg.id)] = leg

    def _end(self, leg: _Leg, answer: bytes | None = None) -> None:
        del self._legs[wire.key(leg.id)]
        _settle(leg.answer, None)
        if answer and not leg.cancelled.done():
            self._to_client(answer)

    async def _call(self, asked: Asked, leg: _Leg) -> None:
        permit = await self._admission.admit(asked, leg.cancelled)
        if isinstance(permit, str):
            self._end(leg, _not_run(leg, permit))
        elif await self._run(asked, permit, leg):
            await self._gate.async_client.perform(self._gate.report(permit))

    async def _run(self, asked: Asked, permit: Permit, leg: _Leg) -> bool:
        """Whether the outcome is known. If not, the claim lapses and a person settles it."""
        continuation: JsonObject = {}
        while not leg.cancelled.done():
            params = {key: leg.params[key] for key in _CARRIED if key in leg.params}
            params |= {"name": asked.tool, "arguments": permit.input} | continuation
            if not (answer := await self._forward(leg, params, permit)):
                text = "The MCP server did not answer. The call may have run: check before repeating it."
                self._end(leg, wire.error(leg.id, wire.INTERNAL_ERROR, text))
                permit.heartbeat.stop()
                return False
            line, message = answer
            result = wire.part(message, "result")
            if result.get("resultType") != "input_required":
                permit.output = message.get("result") or message.get("error")
                self._admission.results.add_call(asked.tool, permit.input, permit.output)
                if message.get("error") or result.get("isError"):
                    permit.fail(permit.output)
                self._end(leg, _with_note(message, permit.message) if permit.message else line)
                return True
            if not (following := await self._ask_for_input(asked, leg, message)):
                break
            leg, continuation = following, _continuation(result, following)
        else:
            self._end(leg)
        permit.fail("Not completed: the MCP client did not go on with the call.")
        return True

    async def _forward(
        self, leg: _Leg, params: JsonObject, permit: Permit
    ) -> tuple[bytes, JsonObject] | None:
        request = {"jsonrpc": "2.0", "id": leg.id, "method": wire.CALL, "params": params}
        # A server need not answer a cancelled call, and need not have stopped it.
        leg.cancelled.add_done_callback(lambda _: permit.heartbeat.stop())
        leg.forwarded = True
        self._upstream.send(wire.encode(request), request)
        return await leg.answer

    async def _ask_for_input(self, asked: Asked, leg: _Leg, message: JsonObject) -> _Leg | None:
        """The server's state stays here, so that the client can neither replay it nor bring another."""
        ticket, continued = random_key(), _future()
        self._end(leg, wire.encode(message | {"result": message["result"] | {"requestState": ticket}}))
        if self._closing or leg.cancelled.done():
            return None
        self._continuations[ticket] = (asked.content, continued)
        await asyncio.wait([continued], timeout=CONTINUATION_SECONDS)
        del self._continuations[ticket]
        return continued.result() if continued.done() else None


def _settle(future: asyncio.Future[Any], value: object) -> None:
    with suppress(asyncio.InvalidStateError):
        future.set_result(value)


def _continuation(asking: JsonObject, leg: _Leg) -> JsonObject:
    """The server's own state, and answers to only those questions that it asked."""
    questions = wire.part(asking, "inputRequests")
    answers = {key: each for key, each in wire.part(leg.params, "inputResponses").items() if key in questions}
    fields = {"requestState": asking.get("requestState"), "inputResponses": answers or None}
    return {name: value for name, value in fields.items() if value is not None}


def _not_run(leg: _Leg, text: str) -> bytes:
    if leg.params.get("task") is not None:  # Its client can read only a task or an error.
        return wire.error(leg.id, wire.INTERNAL_ERROR, text)
    # An error result is exempt from the tool's output schema.
    result = {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}
    return wire.encode({"jsonrpc": "2.0", "id": leg.id, "result": result})


def _with_note(answer: JsonObject, note: str) -> bytes:
    """Tells the model of an edit, whatever kind of answer the server gave."""
    if error := wire.part(answer, "error"):
        return wire.encode(answer | {"error": error | {"message": f"{error.get('message')}\n{note}"}})
    result = wire.part(answer, "result")
    content = result["content"] if isinstance(result.get("content"), list) else []
    return wire.encode(answer | {"result": result | {"content": [*content, {"type": "text", "text": note}]}})
