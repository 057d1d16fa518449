"""Reading a request's body within bounds on size and time."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from common.errors import NotNow, Refusal

MIB = 1024 * 1024
SMALL_BODY = 4096
ARRIVAL_SECONDS = 60


class HungUp(Refusal):
    def __init__(self) -> None:
        super().__init__(400, "hung_up", "The connection closed before the answer was ready.")


def expected_length(headers: dict[bytes, bytes], largest_mib: int) -> int:
    """The most that the body can be."""
    if b"transfer-encoding" in headers:
        return largest_mib * MIB
    if (length := int(headers.get(b"content-length", 0))) > largest_mib * MIB:
        raise _too_large(largest_mib)
    return length


def whole_mib(length: int) -> int:
    return -(-length // MIB)


async def read_body(receive: Callable[[], Awaitable[Any]], expected: int) -> bytes:
    # A timer would slow every request, and waiting for a small body holds nothing but its socket.
    message: Any = await receive() if expected <= SMALL_BODY else {"body": b"", "more_body": True}
    if "body" in message and not message.get("more_body"):
        whole: bytes = message["body"]
        return whole
    chunks, length = [], 0
    try:
        async with asyncio.timeout(ARRIVAL_SECONDS):
            while "body" in message:
                chunks.append(message["body"])
                if (length := length + len(chunks[-1])) > expected:
                    raise _too_large(whole_mib(expected))
                if not message.get("more_body"):
                    return b"".join(chunks)
                message = await receive()
    except TimeoutError:
        raise NotNow(408, "too_slow", f"The request took over {ARRIVAL_SECONDS} s to arrive.", 1) from None
    raise HungUp


def _too_large(largest_mib: int) -> Refusal:
    return Refusal(413, "too_large", f"The request is larger than the limit of {largest_mib} MiB.")
