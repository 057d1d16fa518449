"""The table of endpoints, which both the ASGI app and the OpenAPI description read."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints
from uuid import UUID

from pydantic import TypeAdapter

from audit.actors import Actor
from common.errors import NotFound, NotNow, Refusal
from common.executors import AsyncExecutor
from common.lanes import Turn

PREFIX = "/api/v1/"
LARGEST_REQUEST_MIB = 4
Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


@dataclass(slots=True)
class Exchange:
    """One authenticated request, as a handler sees it."""

    actor: Actor
    id: UUID
    db: AsyncExecutor
    receive: Callable[[], Awaitable[Any]]
    # A token may be revoked while its request waits.
    authenticate_again: Callable[[], Awaitable[Actor]]
    turn: Turn
    status: int = 200


@dataclass(frozen=True, slots=True)
class Endpoint:
    handler: Callable[..., Awaitable[Any]]
    # The JSON body of a POST, or the query string of a GET.
    request: TypeAdapter[Any]
    reply: Any
    tag: str
    creates: bool
    largest_mib: int
    may_wait: bool


ENDPOINTS: dict[str, dict[str, Endpoint]] = {}


def endpoint(
    method: str, path: str, *, tag: str = "", creates: bool = False, largest_mib: int = LARGEST_REQUEST_MIB
) -> Callable[[Handler], Handler]:
    """Registers `async def handler(exchange, request) -> reply`. `tag` tells a union's members apart."""

    def register(handler: Handler) -> Handler:
        hints = get_type_hints(handler, include_extras=True)
        request, reply = hints["request"], hints["return"]
        may_wait = "wait" in getattr(request, "model_fields", ())
        found = Endpoint(handler, TypeAdapter(request), reply, tag, creates, largest_mib, may_wait)
        ENDPOINTS.setdefault(path, {})[method] = found
        return handler

    return register


class WrongMethod(Refusal):
    def __init__(self, allowed: str) -> None:
        super().__init__(405, "wrong_method", f"This address takes {allowed}.")
        self.allowed = allowed


class Stopping(NotNow):
    def __init__(self) -> None:
        super().__init__(503, "unavailable", "This process is stopping. Ask again.", 1)


NO_ID = UUID(int=0)


def resolve(method: str, path: str) -> tuple[Endpoint, UUID]:
    path, row_id = path.removeprefix(PREFIX).rstrip("/"), NO_ID
    methods = ENDPOINTS.get(path) if "{" not in path else None
    if methods is None:
        collection, _, rest = path.partition("/")
        id_text, slash, verb = rest.partition("/")
        if methods := ENDPOINTS.get(f"{collection}/{{number}}{slash}{verb}"):
            if not (id_text.isdecimal() and len(id_text) <= 18):
                raise NotFound("The id in this address is not a number. Use the `id` that the server gave.")
            id_text = f"{int(id_text):032x}"  # its handler reads `exchange.id.int`
        methods = methods or ENDPOINTS.get(f"{collection}/{{id}}{slash}{verb}")
        if methods is None:
            raise NotFound(f"There is no such endpoint. {PREFIX}openapi.json lists them.")
        try:
            row_id = UUID(id_text)
        except ValueError:
            raise NotFound(
                "The id in this address is not a UUID. Use the `id` that the server gave."
            ) from None
    if method not in methods:
        raise WrongMethod(", ".join(methods))
    return methods[method], row_id
