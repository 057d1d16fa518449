"""The WebSocket that tells open pages when to read again. It never carries a call's content."""

import asyncio
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from channels.sessions import CookieMiddleware
from django.conf import settings
from django.contrib.auth import get_user

from accounts.access import ACCESS_CHANGED, person
from accounts.models import User
from approvals import selectors, topics
from approvals.models import Call
from common.errors import Refusal
from common.executors import run
from common.hub import Hub

PATH = "/live"
# Under load a page reads again this often at most.
QUIET_SECONDS = 0.1
# A wake-up can get lost, and a session can end unannounced.
RECHECK_SECONDS = 30


class Live(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    """`/live?workspace=ID&call=ID` sends `{"changed": ["inbox", "call"]}`, the first time on connecting."""

    channel_layer_alias = None  # the hub is our layer

    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self._hub = hub
        self._changed: set[str] = set()
        self._woken = asyncio.Event()
        self._cleanup = ExitStack()

    async def connect(self) -> None:
        watched = await self._allowed_topics() if self.scope["path"] == PATH and self._from_our_page() else {}
        if not watched:
            await self.close()
            return
        await self.accept()
        for name, topic in [*watched.items(), (ACCESS_CHANGED, ACCESS_CHANGED)]:
            self._cleanup.enter_context(self._hub.watching(topic, partial(self._note, name)))
        self._cleanup.callback(asyncio.create_task(self._relay(set(watched))).cancel)

    async def disconnect(self, code: int) -> None:
        self._cleanup.close()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Pages have nothing to say."""

    def _note(self, name: str) -> None:
        self._changed.add(name)
        self._woken.set()

    async def _relay(self, everything: set[str]) -> None:
        changed = everything
        while True:
            await self.send_json({"changed": sorted(changed & everything)})
            await asyncio.sleep(QUIET_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), RECHECK_SECONDS)
            self._woken.clear()
            changed, self._changed = self._changed or everything | {ACCESS_CHANGED}, set()
            if ACCESS_CHANGED in changed and not await self._allowed_topics():
                await self.close()
                return

    def _from_our_page(self) -> bool:
        """Host and port must both match: another local site gets the same cookies."""
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        origin, host = headers.get(b"origin"), headers.get(b"host", "")
        is_our_host = urlsplit(f"//{host}").hostname in ("127.0.0.1", "localhost", "::1")
        return origin == settings.PUBLIC_URL or (is_our_host and origin == f"http://{host}")

    @database_sync_to_async  # type: ignore[untyped-decorator]
    def _allowed_topics(self) -> dict[str, str]:
        key = self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        request: Any = SimpleNamespace(session=import_module(settings.SESSION_ENGINE).SessionStore(key))
        user = get_user(request)
        if not isinstance(user, User):
            return {}
        query = {name: values[0] for name, values in parse_qs(self.scope["query_string"].decode()).items()}
        try:
            actor = person(user, int(query.get("workspace", "")), "browser")
            watched = {"inbox": topics.inbox(actor.workspace_id)}
            if "call" in query:
                watched["call"] = topics.call(run(selectors.get(Call, actor, UUID(query["call"]))).id)
        except (ValueError, Refusal):
            return {}
        return watched


def live_socket(hub: Hub) -> Any:
    return CookieMiddleware(Live.as_asgi(hub=hub))
