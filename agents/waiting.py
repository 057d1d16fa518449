"""Long polls. A parked request holds a future and a timer: no thread and no database connection."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from agents.routing import Exchange, Stopping
from common.bodies import HungUp

T = TypeVar("T")


async def wait_for(
    exchange: Exchange,
    topic: str,
    seconds: float,
    look: Callable[[], Awaitable[T]],
    patience: Callable[[T], float],
) -> T:
    """Look again whenever `topic` is announced, until `patience` is 0 or the time is up.

    `patience` says how long what was seen may be left alone, since not every change is announced.
    """
    if not seconds:
        return await look()
    loop, hub = asyncio.get_running_loop(), exchange.db.hub
    give_up = loop.time() + seconds
    woken: asyncio.Future[None] = loop.create_future()  # an Event takes five times the memory

    def wake(*_: object) -> None:
        if not woken.done():
            woken.set_result(None)

    hung_up = asyncio.ensure_future(exchange.receive())
    hung_up.add_done_callback(wake)
    try:
        # Watch before the first look, or a change between the two would be missed.
        with hub.watching(topic, wake):
            while True:
                woken = loop.create_future()
                seen = await look()
                pause = min(patience(seen), give_up - loop.time())
                if pause <= 0:
                    return seen
                del seen  # it may be megabytes
                exchange.turn.step_aside()
                if not (hub.stopping or hung_up.done()):
                    timer = loop.call_later(pause, wake)
                    await woken
                    timer.cancel()
                if hung_up.done():
                    raise HungUp
                if hub.stopping:
                    raise Stopping
                await exchange.turn.take()
                await exchange.authenticate_again()
    finally:
        hung_up.cancel()
