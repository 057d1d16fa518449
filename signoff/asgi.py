"""One web process, four doors: the API, the live socket, Slack's clicks, and Django for the pages."""

import gc
import os
import threading
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "signoff.settings"
# As WSGI, pages run on a fixed number of threads, and so of connections, however many requests arrive.
pages: Any = WSGIMiddleware(get_wsgi_application(), workers=settings.PAGE_THREADS)  # type: ignore[arg-type]

from agents.app import Api, Receive, Scope, Send  # noqa: E402
from approvals.assessment import warm_up  # noqa: E402
from approvals.live import live_socket  # noqa: E402
from common.hub import Hub  # noqa: E402
from notifications.slack.config import INTERACTIONS_PATH  # noqa: E402
from notifications.slack.endpoint import endpoint as slack  # noqa: E402

hub = Hub(settings.DATABASE_URL)
api = Api(settings.DATABASE_URL, hub)
socket = live_socket(hub)


def _finish_loading() -> None:
    warm_up()
    gc.freeze()  # what was imported never becomes garbage, so collections can skip it


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http" and scope["path"] == INTERACTIONS_PATH:
        await slack(scope, receive, send)
    elif scope["type"] == "http":
        await (api if api.serves(scope["path"]) else pages)(scope, receive, send)
    elif scope["type"] == "websocket":
        await socket(scope, receive, send)
    else:
        await receive()
        async with api.running():
            await send({"type": "lifespan.startup.complete"})
            threading.Thread(target=_finish_loading, daemon=True).start()
            await receive()
        await send({"type": "lifespan.shutdown.complete"})
