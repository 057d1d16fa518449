"""The process that takes clicks over a WebSocket that it opens, so that Slack need not reach this server.

slack-sdk's own threaded client is not used: when a connection is cut it spins for 30 s before it notices.
"""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from approvals.assessment import warm_up
from common.errors import Invalid
from notifications.channel import Undelivered
from notifications.slack import api, interactions
from notifications.slack.payloads import interaction_from

SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
PING_SECONDS = 5
# A connection that Slack has retired is kept this long, for the clicks that are under way on it.
RETIRED_SECONDS = 15

logger = logging.getLogger(__name__)
_open: set[ClientConnection] = set()


def is_connected() -> bool:
    return bool(_open)


def main() -> None:
    warm_up()
    asyncio.run(_stay_connected())


async def _stay_connected() -> None:
    pause = SHORTEST_PAUSE
    async with asyncio.TaskGroup() as tasks:
        while True:
            try:
                url = await asyncio.to_thread(api.socket_url)
                socket = await connect(url, ping_interval=PING_SECONDS, ping_timeout=2 * PING_SECONDS)
            except (Undelivered, OSError, WebSocketException) as error:
                pause = max(min(2 * pause, LONGEST_PAUSE), getattr(error, "retry_after", 0))
                logger.warning(
                    "Slack's buttons don't work; next try in %g s. %s", pause, str(error) or repr(error)
                )
                await asyncio.sleep(pause)
            else:
                pause, ended = SHORTEST_PAUSE, asyncio.Event()
                tasks.create_task(_listen(socket, ended, tasks))
                await asyncio.gather(ended.wait(), asyncio.sleep(pause))


async def _listen(socket: ClientConnection, ended: asyncio.Event, tasks: asyncio.TaskGroup) -> None:
    _open.add(socket)
    with suppress(ConnectionClosed, TimeoutError):
        async with asyncio.timeout(None) as limit:
            async for frame in socket:
                envelope = json.loads(frame)
                if envelope.get("type") == "disconnect":
                    ended.set()
                    limit.reschedule(asyncio.get_running_loop().time() + RETIRED_SECONDS)
                elif "envelope_id" in envelope:
                    tasks.create_task(_acknowledge(socket, envelope))
    _open.remove(socket)
    ended.set()
    await socket.close()


async def _acknowledge(socket: ClientConnection, envelope: dict[str, Any]) -> None:
    reply = {"envelope_id": envelope["envelope_id"]}
    try:
        if envelope.get("type") == "interactive":
            answer = await interactions.answer(interaction_from(envelope.get("payload")))
            if answer and envelope.get("accepts_response_payload"):
                reply["payload"] = answer
    except Invalid as invalid:
        logger.warning("Slack sent a click of an unknown shape: %s", invalid.detail)
    with suppress(ConnectionClosed):
        await socket.send(json.dumps(reply))
