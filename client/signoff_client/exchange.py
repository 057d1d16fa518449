"""One request to the API, repeated until the server answers or patience runs out."""

import ssl
import time
from typing import Any

from . import exact_json
from .config import Config
from .errors import ApiError, HeldBack, InvalidInput, Unreachable
from .records import JsonObject
from .steps import Reply, Request, Sleep, Steps

MAX_REQUEST_BYTES = 4 * 1024 * 1024
REPLY_SECONDS = 30.0
LONGEST_PAUSE_SECONDS = 2.0
HELD_BACK = ("paused", "rate_limited")


def warn(message: str, *args: object) -> None:
    import logging  # Too slow to import for the calls that go well.

    logging.getLogger("signoff_client").warning(message, *args)


def exchange(
    config: Config, method: str, path: str, fields: JsonObject | None, *, patience: float, wait: float = 0
) -> Steps[JsonObject]:
    """Repeating is safe: the server knows a repeat by its `call_id`, `attempt` or `lease`."""
    body = b"" if fields is None else exact_json.dumps({k: v for k, v in fields.items() if v is not None})
    if len(body) > MAX_REQUEST_BYTES:
        raise InvalidInput(f"The call is {len(body):,} bytes long; Signoff takes at most 4 MiB.")
    request = Request(method, config.base_path + path, body, wait + min(REPLY_SECONDS, max(patience, 5)))
    give_up_at = time.monotonic() + patience
    failures = 0
    while True:
        # The first retry is immediate and unconditional: a kept-alive connection may just have been closed.
        pause = min(0.05 * 2 ** min(failures, 10), LONGEST_PAUSE_SECONDS) if failures else 0
        try:
            reply: Reply = yield request
        except ssl.SSLCertVerificationError as error:
            raise Unreachable(
                f"The certificate of {config.url} is not trusted: {error.verify_message}."
            ) from None
        except OSError as error:
            cause = str(error) or "no reply in time"
        else:
            document = _parse(reply.body)
            if not _is_temporary(reply.status, document):
                return _result(config, reply, document)
            cause = f"HTTP {reply.status}"
            pause = max(pause, _retry_after(reply))
        left = give_up_at - time.monotonic()
        if failures and left <= 0:
            raise Unreachable(f"Can't reach Signoff at {config.url} ({cause}).", temporary=True)
        failures += 1
        if failures == 5:
            warn("Can't reach Signoff at %s (%s). Still trying.", config.url, cause)
        yield Sleep(max(0, min(pause, left)))


def _retry_after(reply: Reply) -> int:
    asked = reply.headers.get("retry-after", "")
    return min(int(asked), 60) if asked.isdecimal() else 0


def _parse(body: bytes) -> JsonObject:
    try:
        document: Any = exact_json.loads(body)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _is_temporary(status: int, document: JsonObject) -> bool:
    if status == 429:  # Signoff's own are answers, not outages.
        return document.get("code") not in ("too_many_pending", *HELD_BACK)
    return status >= 500 or status == 408


def _result(config: Config, reply: Reply, document: JsonObject) -> JsonObject:
    if 300 <= reply.status < 400:
        raise Unreachable(
            f"{config.url} redirects to {reply.headers.get('location')!r}. The token is never sent on: "
            "set SIGNOFF_URL to the server's final address."
        )
    if not document:
        raise Unreachable(
            f"{config.url} answered HTTP {reply.status}, but not as Signoff does. Check SIGNOFF_URL.",
            foreign=True,
        )
    if reply.status >= 400 and document.get("code") in HELD_BACK:
        raise HeldBack(reply.status, document, _retry_after(reply) or 1)
    if reply.status >= 400:
        raise ApiError(reply.status, document)
    return document
