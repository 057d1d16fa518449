"""Log lines, as text or JSON. They name the request or task that they are about, and hold no secrets."""

import json
import logging
import logging.config
import random
import re
import sys
import traceback
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import psycopg

from effects.masking import mask_text

REQUEST_ID = b"x-request-id"
_WELL_FORMED = re.compile(rb"[\w.:=-]{1,128}").fullmatch
# Any other error may quote what an agent sent, as Postgres and parsers do.
_ABOUT_THE_SYSTEM = (OSError, ImportError, NameError, AttributeError, psycopg.OperationalError)
_ONE_TIME_LINK = re.compile(r"(/(?:accounts|slack)/(?:[a-z]+/)+)[^\s'\"]{16,}")

request_id: ContextVar[bytes] = ContextVar("request_id", default=b"")
subject: ContextVar[dict[str, str] | None] = ContextVar("subject", default=None)


def begin_request(headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Returns the id that this request's lines will carry. It runs for every request, so keep it quick."""
    for name, value in headers:
        if name == REQUEST_ID and _WELL_FORMED(value):
            break
    else:
        value = b"%024x" % random.getrandbits(96)
    request_id.set(value)
    return value


class Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        about = "".join(f" {name}={value}" for name, value in _about().items())
        line = f"{self.formatTime(record)} {record.levelname} {record.name}{about}: {_message(record)}"
        return f"{line}\n{_traceback(record)}".rstrip()


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _message(record),
            **_about(),
        }
        if trace := _traceback(record):
            line["exception"] = trace
        return json.dumps(line)


def configure(config: dict[str, Any]) -> None:
    """Also takes in what Python would print by itself, so that every line is JSON."""
    logging.config.dictConfig(config)
    if config["handlers"]["console"]["formatter"] == "json":
        logging.captureWarnings(True)
        sys.excepthook = lambda _, error, __: logging.critical("The process crashed.", exc_info=error)


def _about() -> dict[str, str]:
    own = request_id.get().decode()
    return ({"request_id": own} if own else {}) | (subject.get() or {})


def _scrubbed(text: str) -> str:
    return mask_text(_ONE_TIME_LINK.sub(r"\1<hidden>", text))


def _message(record: logging.LogRecord) -> str:
    if isinstance(record.args, dict) and "exc" in record.args:  # Celery's line about a task that failed
        return _scrubbed(str(record.msg) % (record.args | {"exc": "see the traceback"}))
    message, request = record.getMessage(), getattr(record, "request", None)
    if request and (match := getattr(request, "resolver_match", None)) and match.kwargs:
        # Django names the path, a part of which may be a one-time secret or an agent's text.
        message = f"{message.partition(': ')[0]}: /{match.route}"
    return _scrubbed(message)


def _traceback(record: logging.LogRecord) -> str:
    error = record.exc_info[1] if record.exc_info else None
    return _scrubbed("\n".join(_described(error, set()))) if error else ""


def _described(error: BaseException, seen: set[int]) -> list[str]:
    """Where it happened and of what kind it is, causes first."""
    seen.add(id(error))
    earlier = [error.__cause__ or (None if error.__suppress_context__ else error.__context__)]
    earlier += error.exceptions if isinstance(error, BaseExceptionGroup) else []
    lines = [line for each in earlier if each and id(each) not in seen for line in _described(each, seen)]
    detail = ""
    if isinstance(error, psycopg.Error) and error.sqlstate:
        names = (error.sqlstate, error.diag.table_name, error.diag.column_name, error.diag.constraint_name)
        detail = " ".join(filter(None, names))
    elif isinstance(error, _ABOUT_THE_SYSTEM):
        detail = str(error)
    frames = "".join(traceback.format_tb(error.__traceback__))
    kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    return [*lines, f"Traceback (most recent call last):\n{frames}{kind}{detail and ': '}{detail}"]
