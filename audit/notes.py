"""C2SP signed notes and checkpoints, with Ed25519. Pure, so that the offline verifier shares it."""

import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

ED25519 = b"\1"
MOST_SIGNATURES = 100
_BASE64 = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_SIGNATURE = re.compile(rf"— ([^\s+]+) ({_BASE64})")
_KEY = re.compile(r"([^\s+]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})")
_CHECKPOINT = re.compile(r"(.+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n(?:.+\n)*")
_CHECKPOINT_AMONG_TEXT = re.compile(r"^\S+\n[0-9]+\n[A-Za-z0-9+/]{43}=\n\n(?:— .+\n)+", re.MULTILINE)


class BadNote(Exception):
    """The message completes a sentence about the note or key, such as "The checkpoint …"."""


class Key(NamedTuple):
    """A public key. Its name is the origin of the log that it signs."""

    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        if found := _KEY.fullmatch(text):
            key = cls(found[1], b64decode(found[2])[1:])
            if str(key) == text:
                return key
        raise BadNote("is not an Ed25519 verifier key, which looks like NAME+1a2b3c4d+BASE64")

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(ED25519 + self.public).decode()}"


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(seed)
        self.key = Key(name, self._private.public_key().public_bytes_raw())

    def line(self, text: str) -> str:
        return f"— {self.key.name} {b64encode(self.key.id + self._private.sign(text.encode())).decode()}\n"


def sign(text: str, *signers: Signer) -> str:
    return text + "\n" + "".join(signer.line(text) for signer in signers)


def _parts(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    text, blank, block = note.rpartition("\n\n")
    lines = [_SIGNATURE.fullmatch(line) for line in block.split("\n")[:-1]]
    signatures = [(line[1], b64decode(line[2])) for line in lines if line]
    well_formed = blank and block.endswith("\n") and len(signatures) == len(lines) <= MOST_SIGNATURES
    if not well_formed or re.search(r"[\x00-\x09\x0b-\x1f]", note):
        raise BadNote("is not a signed note")
    return text + "\n", signatures


def signed_text(note: str, keys: Sequence[Key]) -> str:
    """The note's text, if one of these keys signed it. Other signatures, such as witnesses', are ignored."""
    text, signatures = _parts(note)
    known = {(key.name, key.id): key for key in keys}
    ours = [(key, signed[4:]) for name, signed in signatures if (key := known.get((name, signed[:4])))]
    if not ours:
        raise BadNote("is not signed by this log's key")
    for key, signature in ours:
        try:
            Ed25519PublicKey.from_public_bytes(key.public).verify(signature, text.encode())
        except InvalidSignature:
            raise BadNote("does not match its signature") from None
    return text


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    @classmethod
    def unverified(cls, note: str) -> Self:
        found = _CHECKPOINT.fullmatch(_parts(note)[0])
        if not found:
            raise BadNote("is not a checkpoint")
        return cls(found[1], int(found[2]), b64decode(found[3]))

    @classmethod
    def verified(cls, note: str, keys: Sequence[Key]) -> Self:
        checkpoint = cls.unverified(note)
        if checkpoint.origin != keys[0].name:
            raise BadNote(f"is of another log, {checkpoint.origin!a}")
        signed_text(note, keys)
        return checkpoint

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"


def keys_for(note: str, keys: Sequence[Key], former: Sequence[Key]) -> Sequence[Key]:
    """Those to verify an earlier checkpoint with: this log's, or those of a log that it was restored from."""
    origin = Checkpoint.unverified(note).origin
    return [key for key in former if key.name == origin != keys[0].name] or keys


def checkpoints_in(text: str) -> list[str]:
    """The signed notes in what someone kept or pasted, such as an email or a file that is appended to."""
    return _CHECKPOINT_AMONG_TEXT.findall("".join(f"{line.strip()}\n" for line in text.splitlines()))


def handover_text(old: Key, new: Key) -> str:
    """Its second line is no number, so it can never pass for a checkpoint."""
    return f"signoff key handover v1\n{old}\n{new}\n"


def succession(current: Key, handovers: Sequence[str]) -> list[Key]:
    """Every key that a log has had, oldest first. Both keys of a handover must have signed it."""
    keys = [current]
    for note in reversed(handovers):
        new = keys[-1]
        text = signed_text(note, [new])
        old = Key.parse(text.partition("\n")[2].partition("\n")[0])
        if old.name != new.name or signed_text(note, [old]) != handover_text(old, new):
            raise BadNote("does not lead to the next key")
        keys.append(old)
    return keys[::-1]
