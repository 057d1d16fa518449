"""What an action may ask for. An action is a generator that yields these steps and does no I/O itself,
so that the same code runs in a Django view, a worker and the async API (see `executors`)."""

from collections.abc import Callable, Generator, Mapping, Sequence
from functools import cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

from django.db.models import Model

from common import offload

COMPUTE_SECONDS = 10
P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=Model)


class Query(NamedTuple):
    """One statement that returns rows. It commits by itself unless it is inside `Atomic`."""

    sql: str
    params: Mapping[str, Any]


class Atomic(NamedTuple):
    """Run another action in one transaction, and answer with its result."""

    action: "Action[Any]"


class Announce(NamedTuple):
    """Wake whoever watches these topics, once the change has committed. It may get lost."""

    topics: Sequence[str]


class Compute(NamedTuple):
    """Call a pure function in another process, holding no connection meanwhile. See `compute`."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    seconds: float


Action: TypeAlias = Generator[Query | Atomic | Announce | Compute, Any, T]


def compute(
    function: Callable[..., T], *args: Any, small: bool, seconds: float = COMPUTE_SECONDS
) -> Action[T | None]:
    """The function's result, or None if it failed or ran out of time. Small work is done on the spot.

    The function's module must not need Django. Keep large work out of transactions, which would stay open.
    """
    result: T | None = offload.inline(function, args) if small else (yield Compute(function, args, seconds))
    return result


def atomic(action: Action[T]) -> Action[T]:
    result: T = yield Atomic(action)
    return result


def transactional(function: Callable[P, Action[T]]) -> Callable[P, Action[T]]:
    @wraps(function)
    def in_one_transaction(*args: P.args, **kwargs: P.kwargs) -> Action[T]:
        return atomic(function(*args, **kwargs))

    return in_one_transaction


@cache
def columns(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.fields)


@cache
def _select_from(model: type[Model]) -> str:
    return f"SELECT {', '.join(columns(model))} FROM {model._meta.db_table}"


def select(model: type[M], clauses: str, **params: Any) -> Action[list[M]]:
    rows = yield Query(f"{_select_from(model)} {clauses}", params)
    return [model(*row) for row in rows]
