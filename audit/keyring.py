"""What must stay out of the database's reach: each log's private key, and the last checkpoint it signed."""

import os
import secrets
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
from django.conf import settings

from audit import notes


class Broken(Exception):
    """Nothing more may be signed for this log. The message is a sentence that says why."""


class Identity(msgspec.Struct, frozen=True, dict=True):
    """A key file. The handovers are in it too, so that a rotation is a single write."""

    origin: str
    seed: bytes
    handovers: tuple[str, ...] = ()
    # The public keys of the logs that this one was restored from.
    former: tuple[str, ...] = ()

    @classmethod
    def new(cls, former: tuple[str, ...] = ()) -> Self:
        return cls(f"signoff/{secrets.token_hex(12)}", secrets.token_bytes(32), former=former)

    @cached_property
    def signer(self) -> notes.Signer:
        return notes.Signer(self.origin, self.seed)

    @cached_property
    def keys(self) -> list[notes.Key]:
        return notes.succession(self.signer.key, self.handovers)

    @cached_property
    def former_keys(self) -> list[notes.Key]:
        return list(map(notes.Key.parse, self.former))

    def rotated(self) -> "Identity":
        seed = secrets.token_bytes(32)
        successor = notes.Signer(self.origin, seed)
        handover = notes.sign(notes.handover_text(self.signer.key, successor.key), self.signer, successor)
        return Identity(self.origin, seed, (*self.handovers, handover), self.former)


class Signed(NamedTuple):
    identity: Identity
    checkpoint: notes.Checkpoint
    note: str


class Keyring:
    """One workspace's files. Write only while holding the sealer's lock."""

    def __init__(self, workspace_id: int) -> None:
        self._key_file: Path = settings.SEALS_DIR / f"{workspace_id}.key"
        self._checkpoint_file = self._key_file.with_suffix(".checkpoint")

    def identity(self) -> Identity | None:
        stored = _read(self._key_file)
        if stored is None:
            return None
        try:
            identity = msgspec.json.decode(stored, type=Identity)
            _ = identity.keys, identity.former_keys
        except (ValueError, notes.BadNote):
            raise Broken(f"The signing key, seals/{self._key_file.name}, is damaged.") from None
        return identity

    def checkpoint(self) -> str | None:
        stored = _read(self._checkpoint_file)
        return None if stored is None else stored.decode(errors="replace")

    def signed(self) -> Signed | None:
        """The last that was signed, whatever has become of the database."""
        note, identity = self.checkpoint(), self.identity()
        if not (note and identity):
            return None
        try:
            return Signed(identity, notes.Checkpoint.verified(note, identity.keys), note)
        except notes.BadNote as fault:
            raise Broken(f"The last checkpoint in the data folder {fault}.") from None

    def keep_identity(self, identity: Identity) -> None:
        _write(self._key_file, msgspec.json.encode(identity))

    def keep_checkpoint(self, note: str) -> None:
        _write(self._checkpoint_file, note.encode())

    def set_checkpoint_aside(self, suffix: str) -> None:
        if self._checkpoint_file.exists():
            self._checkpoint_file.rename(self._checkpoint_file.with_suffix(f".checkpoint.{suffix}"))


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Broken(f"Can't read seals/{path.name} in the data folder: {error.strerror}.") from None


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all, and on disk before anything relies on it."""
    draft = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise Broken(f"Can't write seals/{path.name} in the data folder: {error.strerror}.") from None
