"""Where a loop keeps its state between steps."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from ..errors import SignoffError


class CheckpointError(SignoffError):
    """The checkpoint is in use, damaged, or not this run's. It was left as it is."""


class Checkpoint(Protocol):
    """Holds one run's state as text. It contains the whole conversation, so keep it private."""

    def hold(self) -> AbstractContextManager[object]:
        """Keeps everyone else out while the loop runs, or raises. A crash must release it."""

    def load(self) -> str | None:
        """What was last saved, if anything."""

    def save(self, state: str) -> None:
        """Replaces the state, durably, and wholly or not at all."""


class MemoryCheckpoint:
    def __init__(self, state: str | None = None) -> None:
        self.state = state

    def hold(self) -> AbstractContextManager[object]:
        return nullcontext()

    def load(self) -> str | None:
        return self.state

    def save(self, state: str) -> None:
        self.state = state


class FileCheckpoint:
    """A file that only its owner can read, with a lock file beside it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        # Resolved, so that every name for the file shares one lock.
        self.path = Path(path).expanduser().resolve()

    @contextmanager
    def hold(self) -> Iterator[None]:
        import fcntl  # Windows has none, and can still use another kind of checkpoint.

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The state's own file is replaced at each save, so it can't carry the lock.
        with open(f"{self.path}.lock", "ab", opener=_private) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CheckpointError(f"Another loop is running from {self.path}.") from None
            yield

    def load(self) -> str | None:
        try:
            return self.path.read_text(encoding="utf-8")
        except FileNotFoundError:
            return None
        except UnicodeDecodeError:
            raise CheckpointError(f"{self.path} is not a checkpoint: it is not text.") from None

    def save(self, state: str) -> None:
        draft = Path(f"{self.path}.new")
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=_private) as file:
            file.write(state.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)
