"""One signed POST: to a checked address, through no proxy, with no redirect, and within a time limit."""

import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from notifications.channel import Outage, Rejected, Undelivered
from notifications.hosts import verifying
from notifications.webhooks import signing
from notifications.webhooks.addresses import Target, is_public, target_of
from notifications.webhooks.models import URL_LOST, Endpoint

TIME_LIMIT_SECONDS = 15.0
# So that a host whose first address is dead has time left for its others.
CONNECT_SECONDS = 5.0
_BUSY = {
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
}


class Gone(Rejected):
    """The endpoint asks for nothing more to be sent."""


def post(endpoint: Endpoint, message_id: str, body: bytes) -> None:
    """Raises `Undelivered`, whose text holds neither the URL's path nor anything that the endpoint wrote."""
    if not (url := endpoint.url):
        raise Undelivered(URL_LOST)
    target = target_of(url, endpoint.allows_private)
    headers = {"Content-Type": "application/json", "User-Agent": "Signoff", "Connection": "close"}
    headers |= signing.headers(endpoint, message_id, body)
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    try:
        with _connection(target, endpoint.allows_private, deadline) as connection:
            connection.request("POST", target.path, body, headers)
            with connection.getresponse() as response:
                status, retry_after = response.status, response.getheader("Retry-After", "")
    except (OSError, HTTPException) as error:
        if time.monotonic() >= deadline:
            raise Outage(f"{target.host} did not answer within {TIME_LIMIT_SECONDS:g} seconds") from None
        cause = error if isinstance(error, OSError) else "its answer is not HTTP"
        raise Outage(f"Can't reach {target.host} port {target.port}: {cause}") from None
    if not 200 <= status < 300:
        raise _failure(status, seconds_asked_for(retry_after))


def _failure(status: int, retry_after: float) -> Undelivered:
    cause = f"The endpoint answered {status}"
    if status == HTTPStatus.GONE:
        return Gone(f"{cause} Gone")
    if 300 <= status < 400:
        cause += ". Redirects are not followed: give its final address"
    return Outage(cause, retry_after) if retry_after or status in _BUSY else Undelivered(cause)


def seconds_asked_for(retry_after: str) -> float:
    if retry_after.strip().isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return max(mktime_tz(date) - time.time(), 0)
    return 0


@contextmanager
def _connection(target: Target, allows_private: bool, deadline: float) -> Iterator[HTTPConnection]:
    with ExitStack() as stack:
        stream = stack.enter_context(_connect(target, allows_private, deadline))
        # A socket's own time-out starts afresh with each byte. The copy outlives the wrapping in TLS.
        cutter = threading.Timer(deadline - time.monotonic(), _cut, [stack.enter_context(stream.dup())])
        stack.callback(cutter.cancel)
        cutter.start()
        stream.settimeout(TIME_LIMIT_SECONDS)
        connection = stack.enter_context(closing(HTTPConnection(target.host, target.port)))
        connection.sock = stream
        if target.is_tls:
            connection.default_port = 443
            connection.sock = verifying().wrap_socket(stream, server_hostname=target.host)
        yield connection


def _cut(stream: socket.socket) -> None:
    with suppress(OSError):
        stream.shutdown(socket.SHUT_RDWR)


def _connect(target: Target, allows_private: bool, deadline: float) -> socket.socket:
    """The name is looked up once, so the address that is checked is the one that is connected to."""
    resolver = ThreadPoolExecutor(1)  # a look-up has no time limit of its own
    lookup = resolver.submit(socket.getaddrinfo, target.host, target.port, type=socket.SOCK_STREAM)
    resolver.shutdown(wait=False)
    addresses = [str(found[4][0]) for found in lookup.result(TIME_LIMIT_SECONDS)]
    if not allows_private and not all(map(is_public, addresses)):
        raise Outage(f"{target.host} leads to a private address, which this endpoint does not allow")
    failure: OSError = TimeoutError()
    for address in addresses:
        if (left := deadline - time.monotonic()) > 0:
            try:
                return socket.create_connection((address, target.port), min(left, CONNECT_SECONDS))
            except OSError as error:
                failure = error
    raise failure
