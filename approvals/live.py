"""The WebSocket that tells open pages when to read again. It never carries a call's content."""

import asyncio
from contextlib import ExitStack, suppress
from datetime import timedelta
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
from django.db import OperationalError
from django.db.models import Q
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from accounts.access import ACCESS_CHANGED, person
from accounts.models import User
from accounts.sessions import user_of_session
from approvals import topics
from approvals.models import Run, Viewing
from audit.actors import Actor
from common.errors import Refusal
from common.hub import Hub
from common.ids import new_id

PATH = "/live"
# Under load a page reads again this often at most.
QUIET_SECONDS = 0.1
# A wake-up can get lost, a session can end unannounced, and calls come to need attention by time alone.
RECHECK_SECONDS = 30
# A web process that dies leaves its viewers behind.
VIEWING_LASTS = timedelta(seconds=2.5 * RECHECK_SECONDS)


class Subject(BaseModel):
    """What a page says that it shows."""

    run: UUID | None = None
    call: UUID | None = None


class Live(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    """`/live?workspace=ID` sends `{"changed": ["inbox", "run"], "viewers"?: {call, names}}`."""

    channel_layer_alias = None  # the hub is our layer

    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self._hub, self._id = hub, new_id()
        self._changed = {"inbox"}
        self._woken = asyncio.Event()
        self._subject = Subject()
        self._connected, self._watching = ExitStack(), ExitStack()

    async def connect(self) -> None:
        actor = await self._identify() if self.scope["path"] == PATH and self._from_our_page() else None
        if actor is None:
            await self.close()
            return
        self._actor: Actor = actor
        await self.accept()
        self._watch(self._connected, inbox=topics.inbox(actor.workspace_id), access=ACCESS_CHANGED)
        self._connected.callback(asyncio.create_task(self._relay()).cancel)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        with suppress(ValidationError):
            await self._turn_to(Subject.model_validate_json(text_data or ""))

    async def disconnect(self, code: int) -> None:
        self._connected.close()
        await self._turn_to(Subject())

    def _watch(self, stack: ExitStack, **topic_by_name: str) -> None:
        for name, topic in topic_by_name.items():
            stack.enter_context(self._hub.watching(topic, partial(self._note, name)))

    def _note(self, *names: str) -> None:
        self._changed.update(names)
        self._woken.set()

    async def _turn_to(self, wanted: Subject) -> None:
        self._watching.close()
        before = self._subject
        with suppress(OperationalError):
            self._subject = await self._be_seen_at(wanted) if wanted.run or before.call else Subject()
        run, call = self._subject.run, self._subject.call
        if wanted.run and run:
            self._watch(self._watching, run=topics.run(run))
            self._note("run")  # it may have changed since the page was made
        if wanted.call and call:
            self._watch(self._watching, viewers=topics.viewers(call))
        self._hub.publish([topics.viewers(each) for each in (before.call, call) if each])

    async def _relay(self) -> None:
        with suppress(OSError):  # the page has gone, and `disconnect` has yet to hear of it
            await self._send_changes()
            await self.close()

    async def _send_changes(self) -> None:
        loop = asyncio.get_running_loop()
        recheck_at = loop.time() + RECHECK_SECONDS
        with suppress(OperationalError):  # the page connects again
            while True:
                if loop.time() >= recheck_at:
                    recheck_at = loop.time() + RECHECK_SECONDS
                    self._note("inbox", "run", "viewers", "access")
                    await self._stay_seen()
                self._woken.clear()
                changed, self._changed = self._changed, set()
                if "access" in changed and not await self._identify():
                    break
                message: dict[str, Any] = {"changed": sorted(changed & {"inbox", "run"})}
                if "viewers" in changed and (call := self._subject.call):
                    message["viewers"] = {"call": str(call), "names": await self._colleagues_at(call)}
                await self.send_json(message)
                await asyncio.sleep(QUIET_SECONDS if "inbox" in changed else 0)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), recheck_at - loop.time())

    def _from_our_page(self) -> bool:
        """Host and port must both match: another local site gets the same cookies."""
        headers = {name: value.decode("latin-1") for name, value in self.scope["headers"]}
        origin, host = headers.get(b"origin"), headers.get(b"host", "")
        is_our_host = urlsplit(f"//{host}").hostname in ("127.0.0.1", "localhost", "::1")
        return origin == settings.PUBLIC_URL or (is_our_host and origin == f"http://{host}")

    @database_sync_to_async  # type: ignore[untyped-decorator]
    def _identify(self) -> Actor | None:
        key = self.scope["cookies"].get(settings.SESSION_COOKIE_NAME)
        request: Any = SimpleNamespace(session=import_module(settings.SESSION_ENGINE).SessionStore(key))
        user = user_of_session(request)
        with suppress(KeyError, ValueError, Refusal):
            if isinstance(user, User):
                return person(
                    user, int(parse_qs(self.scope["query_string"].decode())["workspace"][0]), "browser"
                )
        return None

    @database_sync_to_async  # type: ignore[untyped-decorator]
    def _be_seen_at(self, wanted: Subject) -> Subject:
        """As much of `wanted` as this person may see."""
        Viewing.objects.filter(Q(pk=self._id) | Q(seen_at__lt=timezone.now() - VIEWING_LASTS)).delete()
        run = Run.objects.filter(pk__in=[wanted.run], workspace=self._actor.workspace_id)
        if not (run.filter(calls=wanted.call) if wanted.call else run).exists():
            return Subject()
        if wanted.call:
            Viewing.objects.create(
                id=self._id, call_id=wanted.call, name=self._actor.name, seen_at=timezone.now()
            )
        return wanted

    @database_sync_to_async  # type: ignore[untyped-decorator]
    def _stay_seen(self) -> None:
        Viewing.objects.filter(pk=self._id).update(seen_at=timezone.now())

    @database_sync_to_async  # type: ignore[untyped-decorator]
    def _colleagues_at(self, call_id: UUID) -> list[str]:
        viewing = Viewing.objects.filter(call_id=call_id, seen_at__gt=timezone.now() - VIEWING_LASTS)
        return sorted(set(viewing.values_list("name", flat=True)) - {self._actor.name})


def live_socket(hub: Hub) -> Any:
    return CookieMiddleware(Live.as_asgi(hub=hub))
