"""One web process, four doors: the API, the live socket, Slack's clicks, and Django for the pages."""

import asyncio
import gc
import os
import sys
import threading
from collections.abc import Awaitable
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "signoff.settings"
# As WSGI, pages run on a fixed number of threads, and so of connections, however many requests arrive.
_django: Any = WSGIMiddleware(get_wsgi_application(), workers=settings.PAGE_THREADS)  # type: ignore[arg-type]

from agents.app import Api, Receive, Scope, Send  # noqa: E402
from approvals.assessment import warm_up  # noqa: E402
from approvals.live import live_socket  # noqa: E402
from common.hub import BATCH_SECONDS, Hub  # noqa: E402
from notifications.slack.config import INTERACTIONS_PATH  # noqa: E402
from notifications.slack.endpoint import endpoint as slack  # noqa: E402
from signoff.doorway import Doorway  # noqa: E402
from signoff.logs import REQUEST_ID, begin_request  # noqa: E402
from signoff.operations import metrics  # noqa: E402
from signoff.operations.heartbeats import Heartbeat  # noqa: E402
from signoff.page_queue import PageQueue  # noqa: E402

# The event loop gives up the GIL at every read and write. By default a page then keeps it for 5 ms each time.
sys.setswitchinterval(0.0005)

hub = Hub(settings.DATABASE_URL)
api = Api(settings.DATABASE_URL, hub)
pages = PageQueue(
    _django, settings.PAGE_THREADS, settings.SESSION_COOKIE_NAME, settings.DATA_UPLOAD_MAX_MEMORY_SIZE
)
socket = live_socket(hub)
heartbeat = Heartbeat("web", lambda: hub.listening)
_by_path: dict[str, Any] = {INTERACTIONS_PATH: slack}
if settings.METRICS_TOKEN:
    _by_path[metrics.PATH] = WSGIMiddleware(metrics.application, workers=1)  # type: ignore[arg-type]


def _finish_loading() -> None:
    warm_up()
    gc.freeze()  # what was imported never becomes garbage, so collections can skip it


def _with_id(send: Send, request_id: bytes) -> Send:
    def sending(message: Scope) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message["headers"] = [(REQUEST_ID, request_id), *message["headers"]]
        return send(message)

    return sending


async def _dispatch(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        door = api if api.serves(scope["path"]) else _by_path.get(scope["path"], pages)
        await door(scope, receive, _with_id(send, begin_request(scope["headers"])))
    elif scope["type"] == "websocket":
        begin_request(scope["headers"])
        await socket(scope, receive, send)
    else:
        await receive()
        async with api.running():
            await send({"type": "lifespan.startup.complete"})
            threading.Thread(target=_finish_loading, daemon=True).start()
            heartbeat.start()
            await receive()
            await asyncio.to_thread(heartbeat.leave)
            await asyncio.sleep(2 * BATCH_SECONDS)  # so that other processes hear of our last changes
        await send({"type": "lifespan.shutdown.complete"})


application = Doorway(_dispatch, settings.PUBLIC_URL, settings.TRUSTED_PROXIES)
