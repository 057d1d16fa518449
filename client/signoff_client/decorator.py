"""`@gated`: any Python function behind the gate."""

from __future__ import annotations

import os
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from functools import cache, wraps
from typing import Any, TypeVar, cast, overload

from .errors import InvalidInput
from .gate import Gate, Passage, Permit

F = TypeVar("F", bound=Callable[..., Any])

# Built-in names such as `Read` are trusted to be what they say. No decorated function may pass for one.
TOOL_PREFIX = "py:"

_default_gate = cache(Gate)


@overload
def gated(function: F, /) -> F: ...
@overload
def gated(
    function: F,
    /,
    *,
    gate: Gate | None = None,
    name: str | None = None,
    timeout: float | None = None,
    expires_in: float | None = None,
    on_edit: Callable[[Any, str], Any] | None = None,
) -> F: ...
@overload
def gated(
    *,
    gate: Gate | None = None,
    name: str | None = None,
    timeout: float | None = None,
    expires_in: float | None = None,
    on_edit: Callable[[Any, str], Any] | None = None,
) -> Callable[[F], F]: ...
def gated(function: Any = None, /, **options: Any) -> Any:
    """Runs the function only with approval, on the approved arguments. Otherwise raises `SignoffError`.

    After an edit, the caller gets `on_edit(result, message)`: use it to tell the model what a person changed.
    """
    if function is None:
        return lambda function: gated(function, **options)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(gated(function.__func__, **options))
    return _GatedFunction(function, **options).wrapper()


class _GatedFunction:
    def __init__(
        self,
        function: Callable[..., Any],
        gate: Gate | None = None,
        name: str | None = None,
        timeout: float | None = None,
        expires_in: float | None = None,
        on_edit: Callable[[Any, str], Any] | None = None,
    ) -> None:
        from .signature import Signature  # Needs inspect and more, which a hook shouldn't pay for.

        self.function = function
        self.signature = Signature(function)
        self.tool = TOOL_PREFIX + (name or self.signature.name)
        self.gate, self.timeout, self.expires_in, self.on_edit = gate, timeout, expires_in, on_edit

    def prepare(self, args: Any, kwargs: Any) -> tuple[Passage, Callable[[Permit], Any]]:
        """The way through the gate, and what starts the function on the other side."""
        arguments = self.signature.bind(args, kwargs)
        cwd = os.getcwd()  # noqa: PTH109 (pathlib is slow to import)

        def start(permit: Permit) -> Any:
            if os.getcwd() != cwd:  # noqa: PTH109
                raise InvalidInput(f"The call was approved for the folder {cwd}, which the process has left.")
            approved = self.signature.approved(arguments, permit.input)
            return self.function(*approved.args, **approved.kwargs)

        passage = (self.gate or _default_gate()).call(
            self.tool,
            self.signature.show(arguments),
            cwd=cwd,
            schema=self.signature.schema,
            timeout=self.timeout,
            expires_in=self.expires_in,
        )
        return passage, start

    def result(self, permit: Permit) -> Any:
        return (
            self.on_edit(permit.output, permit.message) if self.on_edit and permit.message else permit.output
        )

    def wrapper(self) -> Callable[..., Any]:
        def plain(*args: Any, **kwargs: Any) -> Any:
            passage, start = self.prepare(args, kwargs)
            with passage as permit:
                permit.output = start(permit)
                if isinstance(
                    permit.output, Coroutine
                ):  # It would do its work after the outcome was reported.
                    permit.output.close()
                    raise TypeError(
                        f"{self.tool} returns a coroutine. Put @gated directly on the async function."
                    )
            return self.result(permit)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            passage, start = self.prepare(args, kwargs)
            async with passage as permit:
                permit.output = await start(permit)
            return self.result(permit)

        # A generator does its work while it is read, so the call stays running until then.
        def generator(*args: Any, **kwargs: Any) -> Any:
            passage, start = self.prepare(args, kwargs)
            with passage as permit:
                permit.output = yield from start(permit)
            return self.result(permit)

        async def async_generator(*args: Any, **kwargs: Any) -> Any:
            passage, start = self.prepare(args, kwargs)
            async with passage as permit, aclosing(start(permit)) as items:
                async for item in items:
                    yield item

        kinds = {kind.__name__: kind for kind in (plain, coroutine, generator, async_generator)}
        return wraps(self.function)(cast(Callable[..., Any], kinds[self.signature.kind]))
