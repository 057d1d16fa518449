"""The API in blocking and asyncio form."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from .api import Api
from .config import Config
from .steps import Steps, drive, drive_async
from .transport import Transport

P = ParamSpec("P")
T = TypeVar("T")


class _Method(Generic[P, T]):
    """One of `Api`'s methods: plain on a `Client`, awaitable on an `AsyncClient`."""

    def __init__(self, steps: Callable[Concatenate[Api, P], Steps[T]]) -> None:
        self._steps = steps

    @overload
    def __get__(self, client: Client, owner: object) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AsyncClient, owner: object) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: object) -> Any:
        if client is None:
            return self._steps
        steps = self._steps.__get__(client.api)
        return wraps(steps)(lambda *args, **kwargs: client.perform(steps(*args, **kwargs)))


class _Methods:
    def __init__(self, url: str | None, token: str | None, retry_seconds: float | None) -> None:
        config = Config(url, token, retry_seconds)
        self.api = Api(config, config.retry_seconds)

    me = _Method(Api.me)
    submit = _Method(Api.submit)
    get_call = _Method(Api.get_call)
    list_calls = _Method(Api.list_calls)
    wait = _Method(Api.wait)
    claim = _Method(Api.claim)
    heartbeat = _Method(Api.heartbeat)
    report = _Method(Api.report)
    cancel = _Method(Api.cancel)
    decide = _Method(Api.decide)
    settle = _Method(Api.settle)
    start_run = _Method(Api.start_run)
    get_run = _Method(Api.get_run)
    find_run = _Method(Api.find_run)
    ready_runs = _Method(Api.ready_runs)
    lease_run = _Method(Api.lease_run)
    take_run = _Method(Api.take_run)
    renew_lease = _Method(Api.renew_lease)
    park_run = _Method(Api.park_run)
    finish_run = _Method(Api.finish_run)
    stop_run = _Method(Api.stop_run)


class Client(_Methods):
    """Safe to share between threads. Arguments default to the `SIGNOFF_*` variables."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retry_seconds: float | None = None
    ) -> None:
        super().__init__(url, token, retry_seconds)
        self._transport = Transport(self.api.config)

    def perform(self, steps: Steps[T]) -> T:
        return drive(steps, self._transport.do)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Methods):
    """Safe to share between tasks and event loops. Arguments default to the `SIGNOFF_*` variables."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retry_seconds: float | None = None
    ) -> None:
        from .async_transport import AsyncTransport  # Blocking users don't pay for importing asyncio.

        super().__init__(url, token, retry_seconds)
        self._transport = AsyncTransport(self.api.config)

    async def perform(self, steps: Steps[T]) -> T:
        return await drive_async(steps, self._transport.do)

    async def close(self) -> None:
        self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
