"""The one exception that actions raise to say no. Each interface shows it in its own way."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one on Python 3.11

T = TypeVar("T")
MOST_ERRORS = 20


class FieldError(TypedDict):
    field: str
    cause: str


class Refusal(Exception):
    # Seconds after which the same request may well succeed.
    retry_after: int | None = None

    def __init__(self, status: int, code: str, detail: str, errors: Sequence[FieldError] = ()) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail, self.errors = status, code, detail, errors
        self.title = HTTPStatus(status).phrase


class NotNow(Refusal):
    def __init__(self, status: int, code: str, detail: str, retry_after: int) -> None:
        super().__init__(status, code, detail)
        self.retry_after = retry_after


class Invalid(Refusal):
    def __init__(self, field: str, cause: str, *more: FieldError) -> None:
        errors = [FieldError(field=field, cause=cause), *more][:MOST_ERRORS]
        detail = "; ".join(f"{error['field']}: {error['cause']}" for error in errors)
        super().__init__(422, "invalid", detail, errors)


class Forbidden(Refusal):
    def __init__(self, detail: str) -> None:
        super().__init__(403, "forbidden", detail)


class NotFound(Refusal):
    def __init__(self, detail: str) -> None:
        super().__init__(404, "not_found", detail)


class Conflict(Refusal):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(409, code, detail)


def validated(adapter: TypeAdapter[T], data: Any, *, tag: str = "", under: str = "") -> T:
    """Validate `data`, or name each bad field. `tag` is the field that a union is told apart by."""
    try:
        return adapter.validate_python(data)
    except ValidationError as failure:
        errors = []
        for error in failure.errors(include_url=False, include_input=False)[:MOST_ERRORS]:
            path = error["loc"][1:] if tag else error["loc"]  # pydantic puts the tag's value first
            field = ".".join(str(part) for part in (under, *path) if part != "") or tag or "body"
            cause = error["msg"].removeprefix("Value error, ")
            errors.append(FieldError(field=field[:200], cause=cause[:500]))
        raise Invalid(errors[0]["field"], errors[0]["cause"], *errors[1:]) from None
