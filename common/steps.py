"""What an action may ask for. An action is a generator that yields these steps and does no I/O itself,
so that the same code runs in a Django view, a worker and the async API (see `executors`)."""

from collections.abc import Callable, Generator, Mapping, Sequence
from functools import cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeAlias, TypeVar

from django.db.models import Model
from django.db.models.base import ModelState

from common import offload

COMPUTE_SECONDS = 10
P = ParamSpec("P")
T = TypeVar("T")
M = TypeVar("M", bound=Model)
# Attributes for a row to have beside its columns, each with its SQL.
Computed = tuple[tuple[str, str], ...]


class Query(NamedTuple):
    """One statement that returns rows. It commits before it answers, unless it is inside `Atomic`."""

    sql: str
    params: Mapping[str, Any]
    # It takes well under a millisecond, so it may share a transaction with others (see `convoy`).
    brief: bool = False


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
def _defaults(model: type[Model]) -> dict[str, Any]:
    blank = model()
    return {column: getattr(blank, column) for column in columns(model)}


def built(model: type[M], values: Mapping[str, Any]) -> M:
    """`model(**values)` at a tenth of the cost, which counts where a row has seventy columns."""
    row = model.__new__(model)
    row.__dict__.update(_defaults(model), **values, _state=ModelState())
    return row


@cache
def _select_from(model: type[Model], also: Computed) -> tuple[str, tuple[str, ...]]:
    values = ", ".join([*columns(model), *(sql for _, sql in also)])
    return f"SELECT {values} FROM {model._meta.db_table}", (*columns(model), *(name for name, _ in also))


def select(model: type[M], clauses: str, **params: Any) -> Action[list[M]]:
    opening, names = _select_from(model, ())
    rows = yield Query(f"{opening} {clauses}", params)
    return [built(model, dict(zip(names, row, strict=True))) for row in rows]


def by_id(model: type[M], row_id: Any, also: Computed = (), *, lock: bool = False) -> Action[M | None]:
    opening, names = _select_from(model, also)
    rows = yield Query(f"{opening} WHERE id = %(id)s{' FOR NO KEY UPDATE' * lock}", {"id": row_id}, True)
    return built(model, dict(zip(names, rows[0], strict=True))) if rows else None
