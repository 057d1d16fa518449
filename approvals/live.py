"""The WebSocket that tells open pages when to read again. It never carries a call's content."""

import asyncio
import random
from collections.abc import Callable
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
from approvals.turns import Turns
from audit.actors import Actor
from common.errors import Refusal
from common.hub import Hub
from common.ids import new_id

PATH = "/live"
# Under load a page reads again this often at most.
QUIET_SECONDS = 0.1
# A hidden tab only keeps its title current and raises desktop notifications.
HIDDEN_QUIET_SECONDS = 2
HIDDEN_YIELDS_SECONDS = 20
GATHER_SECONDS = 0.02
# A wake-up can get lost, a session can end unannounced, and calls come to need attention by time alone.
RECHECK_SECONDS = 30
# A web process that dies leaves its viewers behind.
VIEWING_LASTS = timedelta(seconds=2.5 * RECHECK_SECONDS)


class Subject(BaseModel):
    """What a page says that it shows."""

    run: UUID | None = None
    call: UUID | None = None


class Report(Subject):
    """All that a page says of itself."""

    has_list: bool = True
    is_hidden: bool = False


class Viewers:
    """Who has a call open. One read serves all the pages that were woken together."""

    def __init__(self) -> None:
        self._next: dict[UUID, asyncio.Task[set[str]]] = {}

    async def of(self, call_id: UUID) -> set[str]:
        if call_id not in self._next:
            self._next[call_id] = asyncio.create_task(self._read_soon(call_id))
        return await asyncio.shield(self._next[call_id])

    async def _read_soon(self, call_id: UUID) -> set[str]:
        await asyncio.sleep(GATHER_SECONDS)
        del self._next[call_id]  # whoever asks from now on may know of a later change
        viewing = Viewing.objects.filter(call_id=call_id, seen_at__gt=timezone.now() - VIEWING_LASTS)
        return set(await database_sync_to_async(list)(viewing.values_list("name", flat=True)))


class Live(AsyncJsonWebsocketConsumer):  # type: ignore[misc]
    """`/live?workspace=ID` sends `{"changed": ["inbox", "run"], "viewers"?: {call, names}}`.

    A change to the open call is sent at once. One to a list, or elsewhere in the run, waits for its turn.
    """

    channel_layer_alias = None  # the hub is our layer

    def __init__(self, hub: Hub, turns: Turns, viewers: Viewers) -> None:
        super().__init__()
        self._hub, self._turns, self._viewers, self._id = hub, turns, viewers, new_id()
        # What is to be dealt with now, and what at this page's next turn.
        self._changed: set[str] = set()
        self._held: set[str] = set()
        self._resting: asyncio.TimerHandle | None = None
        self._woken = asyncio.Event()
        self._subject, self._report = Subject(), Report()
        self._connected, self._watching, self._on_inbox = ExitStack(), ExitStack(), ExitStack()

    async def connect(self) -> None:
        actor = await self._identify() if self.scope["path"] == PATH and self._from_our_page() else None
        if actor is None:
            await self.close()
            return
        self._actor: Actor = actor
        await self.accept()
        self._connected.callback(self._on_inbox.close)
        self._watch(self._connected, ACCESS_CHANGED, self._note, "access")
        self._connected.callback(self._leave_queue)
        self._hold("inbox")
        self._connected.callback(asyncio.create_task(self._relay()).cancel)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        try:
            report = Report.model_validate_json(text_data or "")
        except ValidationError:
            return
        before, self._report = self._report, report
        if before.is_hidden and not report.is_hidden:
            self._ask_for_turn(is_awaited=True)
        if before.is_hidden == report.is_hidden or (before.run, before.call) != (report.run, report.call):
            await self._turn_to(report)

    async def disconnect(self, code: int) -> None:
        self._connected.close()
        await self._turn_to(Subject())

    def _watch(self, stack: ExitStack, topic: str, react: Callable[[str], None], name: str) -> None:
        stack.enter_context(self._hub.watching(topic, partial(react, name)))

    def _hold(self, name: str) -> None:
        if name not in self._held and (name != "inbox" or self._report.has_list):
            self._held.add(name)
            if name == "inbox":  # until its turn, more news would only cost every submit some time
                self._on_inbox.close()
            if self._resting is None:
                self._ask_for_turn()

    def _ask_for_turn(self, *, is_awaited: bool = False) -> None:
        if self._resting:
            self._resting.cancel()
            self._resting = None
        if self._held:
            yielding = -RECHECK_SECONDS if is_awaited else HIDDEN_YIELDS_SECONDS * self._report.is_hidden
            self._turns.ask(self._actor.workspace_id, self._take_turn, yielding=yielding)

    def _take_turn(self) -> int:
        parts, self._held = self._held, set()
        if "inbox" in parts:
            self._watch(self._on_inbox, topics.inbox(self._actor.workspace_id), self._hold, "inbox")
        self._note(*parts)
        quiet = HIDDEN_QUIET_SECONDS if self._report.is_hidden else QUIET_SECONDS
        self._resting = asyncio.get_running_loop().call_later(quiet, self._ask_for_turn)
        return len(parts)

    def _leave_queue(self) -> None:
        self._held.clear()
        self._turns.withdraw(self._actor.workspace_id, self._take_turn)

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
            self._watch(self._watching, topics.run(run), self._hold, "run")
            self._note("run")  # it may have changed since the page was made
        if wanted.call and call:
            self._watch(self._watching, topics.call(call), self._note, "run")
            self._watch(self._watching, topics.viewers(call), self._note, "viewers")
        self._hub.publish([topics.viewers(each) for each in (before.call, call) if each])

    async def _relay(self) -> None:
        with suppress(OSError):  # the page has gone, and `disconnect` has yet to hear of it
            await self._send_changes()
            await self.close()

    async def _send_changes(self) -> None:
        loop = asyncio.get_running_loop()
        recheck_at = loop.time() + RECHECK_SECONDS * random.uniform(0.2, 1)  # pages often connect together
        is_greeted = False
        with suppress(OperationalError):  # the page connects again
            while True:
                if loop.time() >= recheck_at:
                    recheck_at = loop.time() + RECHECK_SECONDS
                    self._note("viewers", "access")
                    self._hold("inbox")
                    self._hold("run")
                    if self._subject.call:
                        await self._stay_seen()
                self._woken.clear()
                changed, self._changed = self._changed, set()
                if "access" in changed and not await self._identify():
                    break
                if (parts := sorted(changed & {"inbox", "run"})) or not is_greeted:
                    is_greeted = True
                    await self.send_json({"changed": parts})
                if "viewers" in changed and (call := self._subject.call):
                    names = sorted(await self._viewers.of(call) - {self._actor.name})
                    await self.send_json({"changed": [], "viewers": {"call": str(call), "names": names}})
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


def live_socket(hub: Hub) -> Any:
    return CookieMiddleware(Live.as_asgi(hub=hub, turns=Turns(), viewers=Viewers()))
