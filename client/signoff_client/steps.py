"""Logic is written once, as generators that yield what they need done. Two thin drivers do it.

A driver throws whatever goes wrong into the generator, even Ctrl-C or cancellation, so that it can clean up.
"""

from collections.abc import Awaitable, Callable, Generator
from typing import Any, NamedTuple, TypeVar, cast

T = TypeVar("T")


class Request(NamedTuple):
    method: str
    path: str
    body: bytes
    timeout: float


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Sleep(NamedTuple):
    seconds: float


class Blocking(NamedTuple):
    """Work on the disk, which must not hold up an event loop."""

    work: Callable[[], object]


Step = Request | Sleep
Steps = Generator[Step | Blocking, Any, T]


def drive(steps: Steps[T], do: Callable[[Step], Reply | None]) -> T:
    resume: Callable[[Any], Step | Blocking] = steps.send
    result: object = None
    while True:
        try:
            step = resume(result)
        except StopIteration as end:
            return cast(T, end.value)
        try:
            resume, result = steps.send, step.work() if isinstance(step, Blocking) else do(step)
        except BaseException as error:
            resume, result = steps.throw, error


async def drive_async(steps: Steps[T], do: Callable[[Step], Awaitable[Reply | None]]) -> T:
    import asyncio  # Blocking users don't pay for it.

    resume: Callable[[Any], Step | Blocking] = steps.send
    result: object = None
    while True:
        try:
            step = resume(result)
        except StopIteration as end:
            return cast(T, end.value)
        try:
            doing = asyncio.to_thread(step.work) if isinstance(step, Blocking) else do(step)
            resume, result = steps.send, await doing
        except BaseException as error:
            resume, result = steps.throw, error
