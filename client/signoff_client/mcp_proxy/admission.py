"""Gets a call approved in instalments, because MCP clients give up long before people decide."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..errors import NotRun, Pending, SignoffError, Unreachable, Waiting
from ..gate import PARTING_SECONDS, Gate, Permit, random_key
from ..origins.conversation import Recent
from ..records import Call, JsonObject, ToolCall
from . import wire
from .catalogue import Catalogue

# For the submit or claim that is under way when the wait is over.
GRACE_SECONDS = 1.0
DEFAULT_WAIT_SECONDS = 3.0
REPEAT = "Repeat this call with exactly the same arguments to go on waiting. That does not ask again."


@dataclass(eq=False)
class Asked:
    """One request to Signoff. The client's attempts attach to it, one at a time."""

    tool: str
    arguments: JsonObject
    call_id: str = field(default_factory=random_key)
    call: Call | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self.content = wire.encode([self.tool, self.arguments], sort_keys=True)


async def _first_of(*futures: asyncio.Future[Any], timeout: float | None = None) -> None:
    await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)


class Admission:
    def __init__(self, gate: Gate, catalogue: Catalogue, wait: float, goal: str | None) -> None:
        self._gate, self._catalogue, self._wait, self._goal = gate, catalogue, wait, goal
        self._run = random_key()
        self.results = Recent()  # All that a proxy sees of the conversation.
        # By original content, oldest first: those that nobody is waiting on.
        self._parked: dict[bytes, list[Asked]] = {}
        self._late: set[asyncio.Task[None]] = set()

    def attach(self, fresh: Asked) -> Asked:
        if not (parked := self._parked.get(fresh.content)):
            return fresh
        if len(parked) == 1:
            del self._parked[fresh.content]
        return parked.pop(0)

    async def admit(self, asked: Asked, cancelled: asyncio.Future[None]) -> Permit | str:
        """Leave to run it at once, or else what to tell the model."""
        given_up = asyncio.get_running_loop().create_future()
        # A task of its own, which is never interrupted: that could lose a claim.
        asking = asyncio.create_task(self._ask(asked, given_up))
        limit = max(self._wait, DEFAULT_WAIT_SECONDS) + GRACE_SECONDS
        await _first_of(asking, cancelled, timeout=limit)
        if not asking.done() or (cancelled.done() and asking.exception()):
            given_up.set_result(None)
            self._late.add(late := asyncio.create_task(self._give_up(asked, asking, cancelled.done())))
            late.add_done_callback(self._late.discard)
            if not cancelled.done():
                self._park(asked)
            return f"The call has not run: Signoff did not answer in time. {REPEAT}"
        try:
            return asking.result()
        except NotRun as refusal:
            return refusal.message
        except (Waiting, Pending, Unreachable) as delay:
            self._park(asked)
            lead = "The call has not run. " if isinstance(delay, Unreachable) else ""
            return f"{lead}{delay.message}\n{REPEAT}"
        except SignoffError as failure:
            if asked.call:
                self._park(asked)
            return f"The call has not run. {failure.message}"

    async def close(self) -> None:
        await asyncio.gather(
            *self._late, *[self._withdraw(a) for each in self._parked.values() for a in each]
        )

    def _park(self, asked: Asked) -> None:
        self._parked.setdefault(asked.content, []).append(asked)

    async def _ask(self, asked: Asked, given_up: asyncio.Future[None]) -> Permit:
        gate, until = self._gate, time.monotonic() + self._wait

        def still_wanted() -> JsonObject:
            """The gate asks just before it claims. Stopping there keeps the approval for a retry."""
            if given_up.done():
                raise Pending(request)
            return {}

        async with asked.turn:
            await self._catalogue.report()
            definition = self._catalogue.definition(asked.tool)
            request = ToolCall(
                self._run,
                asked.call_id,
                self._catalogue.full_name(asked.tool),
                asked.arguments,
                self._goal,
                schema=definition.get("schema"),
                annotations=definition.get("annotations"),
                check=still_wanted,
                conversation=lambda _: self.results.all(),
                provenance=gate.provenance,
            )
            while not given_up.done():
                # Short, so that a pause or an outage can't hide a cancellation for long.
                patience = min(max(0, until - time.monotonic()), GRACE_SECONDS)
                try:
                    permit = await gate.async_client.perform(
                        gate.admit(request, if_pending="queue", timeout=patience)
                    )
                except Waiting as waiting:
                    asked.call = waiting.call
                    if not await self._decided(waiting.call, until, given_up):
                        raise
                    continue
                if not given_up.done():
                    return permit
                permit.fail("Not run: the MCP client had stopped waiting.")
                await gate.async_client.perform(gate.report(permit))
                asked.call_id, asked.call = random_key(), None  # That claim is spent, so a retry asks afresh.
            raise Pending(request)

    async def _decided(self, call: Call, until: float, given_up: asyncio.Future[None]) -> bool:
        if (left := until - time.monotonic()) <= 0:
            return False
        waiting = asyncio.create_task(self._gate.async_wait_for([call], left))
        await _first_of(waiting, given_up)
        return not waiting.cancel() and waiting.result()

    async def _give_up(self, asked: Asked, asking: asyncio.Task[Permit], withdraw: bool) -> None:
        with suppress(SignoffError):
            await asking
        if withdraw:
            await self._withdraw(asked)

    async def _withdraw(self, asked: Asked) -> None:
        api, perform = self._gate.api.within(PARTING_SECONDS), self._gate.async_client.perform
        with suppress(SignoffError):  # It is over already, or will expire. Either way nothing runs it.
            # If the submit's reply went missing, the call may exist all the same.
            for call in [asked.call] if asked.call else await perform(api.list_calls(run=self._run)):
                if call.call_id == asked.call_id:
                    await perform(api.cancel(call.id, "The MCP client stopped waiting."))
