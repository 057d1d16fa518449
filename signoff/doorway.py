"""What holds for every request, page or not: whose forwarded headers count, which names are ours, and https.

Signoff never speaks TLS itself, so only a trusted proxy can say how a request arrived. We redirect only on
its word. Any other redirect would loop behind a proxy that is not set up right, so we refuse instead.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from django.http.request import split_domain_port
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from agents.app import Receive, Scope, Send
from agents.replies import problem
from common import exactjson
from common.errors import Refusal
from signoff.environment import HSTS_SECONDS
from signoff.logs import REQUEST_ID, begin_request
from signoff.middleware import WRONG_HOST

App = Callable[[Scope, Receive, Send], Awaitable[None]]
# Probes and scrapers come straight to a process, by its address.
PROBES = frozenset({"/healthz", "/livez", "/metrics"})
LOOPBACK = ("127.0.0.1", "localhost", "::1")
_HSTS = (b"strict-transport-security", b"max-age=%d; includeSubDomains" % HSTS_SECONDS)


class Doorway:
    """The server's own handling of forwarded headers must be off, or it would hide who connected."""

    def __init__(self, app: App, public_url: str, trusted_proxies: Sequence[str]) -> None:
        self._app, self._public_url = app, public_url
        self._public_name, self._is_https = urlsplit(public_url).hostname, public_url.startswith("https:")
        self._forwarding: Any = ProxyHeadersMiddleware(self._enter, list(trusted_proxies))  # type: ignore[arg-type]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in PROBES:
            await self._app(scope, receive, send)
        else:
            scope["peer"] = scope["client"][0] if scope.get("client") else ""
            await self._forwarding(scope, receive, send)

    async def _enter(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_socket = scope["type"] == "websocket"
        if refusal := self._refusal(scope, is_page=not (is_socket or scope["path"].startswith("/api/"))):
            await self._turn_away(scope, send, refusal)
        elif self._is_https:
            scope["scheme"] = "wss" if is_socket else "https"
            await self._app(scope, receive, _with_hsts(send))
        else:
            await self._app(scope, receive, send)

    def _refusal(self, scope: Scope, is_page: bool) -> Refusal | None:
        sent = dict(scope["headers"])
        host = sent.get(b"host", b"").decode("latin-1")
        name = split_domain_port(host)[0].strip("[]")
        this_machine = (*LOOPBACK, *(scope.get("server") or ())[:1])
        if name != self._public_name and name not in this_machine:
            return Refusal(400, "wrong_host", WRONG_HOST)
        # A page's forms have Django's own check, and an identity provider may post to one.
        origin = "" if is_page else sent.get(b"origin", b"").decode("latin-1")
        if origin not in ("", self._public_url) and not (name in LOOPBACK and origin == f"http://{host}"):
            return Refusal(403, "wrong_origin", "Signoff takes no requests from another site's pages.")
        if not self._is_https:
            return None
        if scope["peer"] in self._forwarding.trusted_hosts:
            # The nearest proxy has the last word. One that says nothing ends TLS without reading HTTP.
            said = sent.get(b"x-forwarded-proto", b"https").rpartition(b",")[2].strip().lower()
            if said in (b"https", b"wss"):
                return None
            # A program that followed a redirect would go on sending its token in the clear, unnoticed.
            return Refusal(308 if is_page else 400, "https_only", f"Use {self._public_url}, not plain http.")
        if name in this_machine and scope["peer"] in this_machine:
            return None
        return Refusal(
            400,
            "https_only",
            f"Use {self._public_url}. If you did, its proxy is not trusted yet: "
            f"add {scope['peer']} to SIGNOFF_TRUSTED_PROXIES.",
        )

    async def _turn_away(self, scope: Scope, send: Send, refusal: Refusal) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        if scope["path"].startswith("/api/"):
            kind, body = b"application/problem+json", exactjson.encode(problem(None, refusal))
        else:
            kind, body = b"text/plain; charset=utf-8", refusal.detail.encode()
        headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body))]
        headers += [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
        headers.append((REQUEST_ID, begin_request(scope["headers"])))
        if refusal.status == 308:
            query = quote(scope["query_string"], safe="%&=+")
            address = f"{self._public_url}/{quote(scope['path'].lstrip('/'))}{query and '?'}{query}"
            headers.append((b"location", address.encode()))
        await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def _with_hsts(send: Send) -> Send:
    async def sending(message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            others = [each for each in message.get("headers", ()) if each[0].lower() != _HSTS[0]]
            message["headers"] = [*others, _HSTS]
        await send(message)

    return sending
