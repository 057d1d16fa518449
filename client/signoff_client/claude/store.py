"""The SDK's `SessionStore`, kept on the Signoff server."""

import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from claude_agent_sdk import (
    SessionKey,
    SessionListSubkeysKey,
    SessionStore,
    SessionStoreEntry,
    SessionStoreListEntry,
)

from ..errors import SignoffError
from ..gate import Gate, random_key
from ..records import JsonObject

# Escaping can double these ASCII characters, and a request holds 4 MiB.
PIECE_LENGTH = 512 * 1024
REQUEST_LENGTH = 1536 * 1024
MOST_PIECES = 2000

_Address = tuple[str, str, str | None]


def _address(key: SessionKey) -> _Address:
    return key["project_key"], key["session_id"], key.get("subpath")


def _pieces(entries: list[SessionStoreEntry]) -> Iterator[JsonObject]:
    for entry in entries:
        line = json.dumps(entry, separators=(",", ":")) + "\n"
        # The SDK's contract: an entry without a uuid may rightly occur twice.
        name = hashlib.sha256(line.encode()).hexdigest() if entry.get("uuid") else random_key()
        for part, start in enumerate(range(0, len(line), PIECE_LENGTH)):
            yield {"entry": name, "part": part, "text": line[start : start + PIECE_LENGTH]}


def _next_request(unsent: deque[JsonObject]) -> list[JsonObject]:
    pieces: list[JsonObject] = []
    length = 0
    for piece in unsent:
        length += len(piece["text"])
        if length > REQUEST_LENGTH or len(pieces) == MOST_PIECES:
            break
        pieces.append(piece)
    return pieces


class ServerSessionStore(SessionStore):
    """What a failed append left unsent goes first in the next one, so a transcript never has a gap."""

    _lease: str | None = None
    list_session_summaries = SessionStore.list_session_summaries  # The SDK's sign for "not offered".

    def __init__(self, gate: Gate | None = None) -> None:
        gate = gate or Gate()
        self._api, self._perform = gate.api, gate.async_client.perform
        self._unsent: dict[_Address, deque[JsonObject]] = defaultdict(deque)
        self._failed: dict[_Address, list[SessionStoreEntry]] = {}

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        address = _address(key)
        if self._failed.get(address) is not entries:  # The SDK retries with the same list.
            self._unsent[address] += _pieces(entries)
        self._failed[address] = entries
        await self._send(address, self._api.patience)
        self._failed.pop(address, None)

    async def _send(self, address: _Address, patience: float) -> None:
        unsent, api = self._unsent[address], self._api.within(patience)
        while pieces := _next_request(unsent):
            await self._perform(api.append_to_transcript(*address, pieces=pieces, lease=self._lease))
            for piece in pieces:
                if unsent and unsent[0] is piece:  # Unless another append has sent it meanwhile.
                    unsent.popleft()
        if self._unsent.get(address) is unsent:
            del self._unsent[address]

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        parts: dict[str, list[str]] = defaultdict(list)
        for piece in await self._perform(self._api.read_transcript(*_address(key))):
            parts[piece["entry"]].append(piece["text"])
        # A process that died between two requests may have left the start of a long entry.
        return [json.loads("".join(texts)) for texts in parts.values() if texts[-1].endswith("\n")] or None

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        return [
            {
                "session_id": each["session"],
                "mtime": int(datetime.fromisoformat(each["updated_at"]).timestamp() * 1000),
            }
            for each in await self._perform(self._api.list_sessions(project_key))
        ]

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        return await self._perform(self._api.list_subpaths(key["project_key"], key["session_id"]))

    async def delete(self, key: SessionKey) -> None:
        await self._perform(self._api.delete_transcript(*_address(key)))


class RunStore(ServerSessionStore):
    """For one driver. The server refuses its writes once another process holds the run."""

    def __init__(self, gate: Gate, lease: str) -> None:
        super().__init__(gate)
        self._lease = lease

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        """The SDK would hold up the session to retry each batch, so failures are left to `flush`."""
        self._unsent[_address(key)] += _pieces(entries)
        with suppress(SignoffError):
            await self._send(_address(key), patience=0)

    async def flush(self) -> None:
        for address in list(self._unsent):
            await self._send(address, self._api.patience)
