"""What one hook process leaves for the next: small private files, in a folder for each session."""

# pathlib is slow to import.
# ruff: noqa: PTH103, PTH105, PTH106, PTH108, PTH111, PTH118, PTH123, PTH208
from __future__ import annotations

import json
import os
import time
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..records import JsonObject

KEPT_SECONDS = 14 * 86400


def _root() -> str:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return os.path.join(state, "signoff", "claude-code")


class Session:
    def __init__(self, id: str) -> None:
        self._folder = os.path.join(_root(), id.encode().hex())

    def _path(self, kind: str, key: str) -> str:
        return os.path.join(self._folder, f"{kind}-{key.encode().hex()}")

    def read(self, kind: str, key: str = "") -> JsonObject:
        try:
            with open(self._path(kind, key), "rb") as file:
                return dict(json.load(file))
        except (OSError, ValueError):
            return {}

    def write(self, kind: str, key: str, fields: JsonObject) -> None:
        draft = os.path.join(self._folder, f"draft-{os.getpid()}")
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            with open(draft, "w") as file:
                file.write(json.dumps(fields))
            os.replace(draft, self._path(kind, key))
        except OSError as error:
            raise OSError(
                f"It can't keep its notes in {_root()} ({error.strerror}). XDG_STATE_HOME moves them."
            ) from None

    def remove(self, kind: str, key: str = "") -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path(kind, key))

    def all(self, kind: str) -> dict[str, JsonObject]:
        try:
            names = [name.partition("-") for name in os.listdir(self._folder)]
        except FileNotFoundError:
            return {}
        keys = [bytes.fromhex(key).decode() for each, _, key in names if each == kind]
        return {key: fields for key in keys if (fields := self.read(kind, key))}

    def end(self) -> None:
        """Also clears away what killed sessions left behind."""
        self.remove("goal")
        with suppress(OSError):
            os.rmdir(self._folder)
        with suppress(OSError):
            for folder in os.scandir(_root()):
                if folder.stat().st_mtime < time.time() - KEPT_SECONDS:
                    from shutil import rmtree

                    rmtree(folder)
