"""Verifying a bundle offline: one pass, constant memory, no Django.

Each entry is proven against the signed root as it is read, so the first one to fail is the first bad one.
"""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from hashlib import sha256
from typing import IO, Annotated, NamedTuple

import msgspec

from audit import merkle, notes
from audit.erasures import ERASED, Absences
from audit.format import FORMAT, Header, Line, closing_text
from audit.notes import BadNote, Checkpoint, Key

LONGEST_LINE_MIB = 128
NEIGHBOURS = 256
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class NotIntact(Exception):
    """The message names the first fault. It quotes nothing from the bundle unescaped."""


class Verified(NamedTuple):
    checkpoint: Checkpoint
    key: Key
    filtered: bool
    entries: int
    # Entries whose content was erased; those whose content is absent with no erasure logged, and the first.
    erased: int
    lost: int
    first_lost: int | None
    earlier: list[Checkpoint]


class _Facts(msgspec.Struct):
    """What the verifier needs from a leaf."""

    v: int
    position: Annotated[int, msgspec.Meta(ge=0)]
    kind: str
    run: str | None
    call: str | None
    content_hash: str | None


_read_line = msgspec.json.Decoder(Line).decode
_read_facts = msgspec.json.Decoder(_Facts).decode


def verify(file: IO[bytes], trusted: Key | None = None, earlier_notes: Sequence[str] = ()) -> Verified:
    lines = _lines(file)
    number, text = next(lines, (1, b""))
    header, keys, checkpoint = _opening(text, trusted)
    earlier = [_earlier(note, keys, header, checkpoint) for note in earlier_notes]
    digest = sha256(text + b"\n")
    proofs = _Chosen(checkpoint) if header.filtered else _Whole(checkpoint, earlier)
    with closing(Absences()) as absences:
        signature = None
        for number, text in lines:
            try:
                line = _read_line(text)
                if (signature := line.signature) is not None:
                    break
                facts = _read_facts(line.event)
                proofs.take(line, facts)
                _check_content(line, facts, absences)
            except UNREADABLE:
                raise NotIntact(
                    f"Line {number:,}: {proofs.next_entry} is not readable as an entry."
                ) from None
            except NotIntact as fault:
                raise NotIntact(f"Line {number:,}: {fault}") from None
            digest.update(text + b"\n")
        if not header.filtered and proofs.count < checkpoint.size:
            raise NotIntact(
                f"The bundle ends at line {number:,}: {proofs.next_entry} is missing, "
                f"and its checkpoint covers {checkpoint.size:,} entries."
            )
        if signature is None:
            raise NotIntact(f"The bundle is cut short after line {number:,}: it has no closing signature.")
        _check_closing(number, line, keys[-1], digest.hexdigest())
        for number, _ in lines:
            raise NotIntact(f"Line {number:,} comes after the closing signature.")
        for old in earlier if header.filtered else []:
            _check_consistency(old, checkpoint, header)
        unexplained = absences.unexplained()
        first_lost = next(unexplained, None)
        lost = (first_lost is not None) + sum(1 for _ in unexplained)
    erased = absences.count - lost
    return Verified(checkpoint, keys[-1], header.filtered, proofs.count, erased, lost, first_lost, earlier)


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Without what saving a file can change: a BOM, the line ends and empty lines."""
    longest = LONGEST_LINE_MIB * 1024 * 1024
    for number, text in enumerate(iter(partial(file.readline, longest), b""), 1):
        if len(text) == longest:
            raise NotIntact(f"Line {number:,} is longer than {LONGEST_LINE_MIB} MiB, which no entry is.")
        if text := (text.removeprefix(BOM_UTF8) if number == 1 else text).rstrip(b"\r\n"):
            yield number, text


def _opening(text: bytes, trusted: Key | None) -> tuple[Header, list[Key], Checkpoint]:
    try:
        header = msgspec.json.decode(text, type=Header)
    except UNREADABLE:
        raise NotIntact("Line 1 is not a bundle's header. Is this a bundle, saved as UTF-8?") from None
    if header.format != FORMAT:
        raise NotIntact(f"Line 1: the format is {header.format[:40]!a}, and this verifier reads {FORMAT}.")
    subject = "the key"
    try:
        key = Key.parse(header.key)
        subject = "a key handover"
        keys = notes.succession(key, header.handovers)
        subject = "the checkpoint"
        checkpoint = Checkpoint.verified(header.checkpoint, [key])
    except BadNote as fault:
        raise NotIntact(f"Line 1: {subject} {fault}.") from None
    if trusted and trusted not in keys:
        restored = " It says that the log was restored from a backup: ask its operator for the new key."
        raise NotIntact(
            f"The bundle is signed by {str(key)[:200]!a}, which is neither the trusted key nor its successor."
            + (restored if str(trusted) in header.former_keys else "")
        )
    if checkpoint.size == 0 and checkpoint.root != merkle.EMPTY_ROOT:
        raise NotIntact("Line 1: the checkpoint of an empty log has the wrong root.")
    return header, keys, checkpoint


def _earlier(note: str, keys: list[Key], header: Header, checkpoint: Checkpoint) -> Checkpoint:
    try:
        old = Checkpoint.verified(note, notes.keys_for(note, keys, [*map(Key.parse, header.former_keys)]))
    except BadNote as fault:
        raise NotIntact(f"The earlier checkpoint {fault}.") from None
    if old.size > checkpoint.size:
        raise NotIntact(
            f"Entry {checkpoint.size:,} is missing: the earlier checkpoint covers {old.size:,} entries, and "
            f"the bundle's only {checkpoint.size:,}. The log was cut short, or this bundle is the older one."
        )
    if old.size in (0, checkpoint.size) and not merkle.extends(*old[1:], *checkpoint[1:], []):
        raise NotIntact(_rewritten(old))
    return old


def _rewritten(old: Checkpoint) -> str:
    return f"The log was rewritten: its first {old.size:,} entries are not those of the earlier checkpoint."


def _changed(position: int) -> NotIntact:
    return NotIntact(f"entry {position:,} was changed: it and its proof don't lead to the signed root.")


class _Whole:
    """Every entry in turn. Each proof leads to a subtree that the proofs before it have vouched for."""

    def __init__(self, checkpoint: Checkpoint, earlier: list[Checkpoint]) -> None:
        self.count = 0
        self._awaited = [((0, checkpoint.size), checkpoint.root)] if checkpoint.size else []
        self._earlier = sorted((old for old in earlier if old.size), key=lambda old: -old.size)
        self._so_far = merkle.Frontier()

    @property
    def next_entry(self) -> str:
        return f"entry {self.count:,}"

    def take(self, line: Line, facts: _Facts) -> None:
        position = self.count
        if not self._awaited:
            raise NotIntact(f"an entry was inserted after the {position:,} that the checkpoint covers.")
        if facts.position != position:
            raise NotIntact(
                f"entry {position:,} belongs here, but this is entry {facts.position:,}. "
                "An entry was deleted, inserted or moved."
            )
        (start, end), expected = self._awaited.pop()
        path = merkle.audit_path(position, start, end)
        leaf = merkle.leaf_hash(bytes(line.event))
        if merkle.climb(position, leaf, path, line.proof) != expected:
            raise _changed(position)
        self._awaited.extend(zip(reversed(path), reversed(line.proof), strict=True))
        self.count += 1
        if self._earlier:
            self._so_far.append(leaf)
            while self._earlier and self._earlier[-1].size == self.count:
                if (old := self._earlier.pop()).root != self._so_far.root:
                    raise NotIntact(_rewritten(old).replace("The", "the", 1))


class _Chosen:
    """Some entries, each with a whole inclusion proof."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.count = 0
        self._checkpoint = checkpoint
        self._last = -1
        self._proven: tuple[int, bytes | None, list[bytes]] | None = None

    @property
    def next_entry(self) -> str:
        return f"the entry after entry {self._last:,}" if self.count else "the first entry"

    def take(self, line: Line, facts: _Facts) -> None:
        position, size = facts.position, self._checkpoint.size
        if line.number != self.count or not self._last < position < size:
            raise NotIntact(
                f"{self.next_entry} belongs here, but this is entry {position:,}. "
                "An entry was deleted, inserted or moved."
            )
        # Neighbours share the upper part of their proofs, which is climbed once for all of them.
        start = position - position % NEIGHBOURS
        lower = merkle.audit_path(position, start, min(start + NEIGHBOURS, size))
        top = merkle.climb(position, merkle.leaf_hash(bytes(line.event)), lower, line.proof[: len(lower)])
        shared = (start, top, line.proof[len(lower) :])
        if shared != self._proven:
            upper = merkle.audit_path(position, 0, size)[len(lower) :]
            if top is None or merkle.climb(position, top, upper, shared[2]) != self._checkpoint.root:
                raise _changed(position)
            self._proven = shared
        self.count += 1
        self._last = position


def _check_content(line: Line, facts: _Facts, absences: Absences) -> None:
    if facts.v != 1:
        raise NotIntact(f"entry {facts.position:,} is of version {facts.v}, which takes a newer verifier.")
    if line.content or line.salt is not None:
        if not content_matches(line.salt or b"", bytes(line.content), facts.content_hash):
            raise NotIntact(f"the content of entry {facts.position:,} was changed.")
    elif facts.content_hash:
        absences.absent(facts.position, facts.run, facts.call)
    if facts.kind == ERASED:
        absences.erasure(facts.position, facts.run, facts.call)


def content_matches(salt: bytes, body: bytes, content_hash: str | None) -> bool:
    # With a salt of any other length, bytes could move between it and the body.
    return len(salt) == 16 and sha256(salt + body).hexdigest() == content_hash


def _check_closing(number: int, line: Line, key: Key, digest: str) -> None:
    try:
        text = notes.signed_text(line.signature or "", [key])
    except BadNote as fault:
        raise NotIntact(f"Line {number:,}: the closing signature {fault}.") from None
    if text != closing_text(digest) or line != Line(signature=line.signature):
        raise NotIntact(
            f"Line {number:,}: the lines are not those that were exported. The last entries or some "
            "content were taken out, or the header or the layout was changed."
        )


def _check_consistency(old: Checkpoint, checkpoint: Checkpoint, header: Header) -> None:
    if 0 < old.size < checkpoint.size and old.size not in header.consistency:
        raise NotIntact(
            f"This filtered bundle has no proof for the earlier checkpoint, of size {old.size:,}. "
            f"Export it again with --checkpoint-size {old.size} (or &checkpoint_size={old.size} in the "
            "export's address), or verify a whole bundle."
        )
    if not merkle.extends(*old[1:], *checkpoint[1:], header.consistency.get(old.size, [])):
        raise NotIntact(_rewritten(old))
