"""Writing a bundle: a signed checkpoint, then entries that each carry their proof, then a signature."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import msgspec
from django.db.models import QuerySet

from audit import leaves, merkle, notes, tree
from audit.format import ABSENT, FORMAT, Header, Line, closing_text
from audit.keyring import Signed
from audit.models import Event, Log, Seal
from audit.reading import BATCH, Sealed, batches
from audit.sealer import seal
from common.executors import run

_encode = msgspec.json.Encoder().encode


def bundle_lines(
    workspace_id: int, events: QuerySet[Event] | None = None, checkpoint_size: int | None = None
) -> Iterator[bytes]:
    """Seals first, so a refusal comes before any line. With `events`, the bundle is a filtered one.

    That can be checked against the checkpoints that were sent out, and against one of `checkpoint_size`.
    """
    signed = seal(workspace_id)
    size = signed.checkpoint.size
    sent = [] if events is None else Log.objects.get(pk=workspace_id).sent_sizes
    earlier = [old for old in sent if 0 < old < size] + ([checkpoint_size] if checkpoint_size else [])
    header = Header(
        FORMAT,
        signed.note,
        str(signed.identity.signer.key),
        list(signed.identity.handovers),
        events is not None,
        {old: run(tree.consistency_proof(workspace_id, old, size)) for old in earlier},
        list(signed.identity.former),
    )
    entries = _whole(workspace_id, size) if events is None else _chosen(workspace_id, size, events)
    return _closed(signed, header, entries)


def _closed(signed: Signed, header: Header, entries: Iterable[Line]) -> Iterator[bytes]:
    yield (line := _encode(header) + b"\n")
    digest = sha256(line)
    for entry in entries:
        digest.update(line := _encode(entry) + b"\n")
        yield line
    signature = notes.sign(closing_text(digest.hexdigest()), signed.identity.signer)
    yield _encode(Line(signature=signature)) + b"\n"


def _whole(workspace_id: int, size: int) -> Iterator[Line]:
    """A proof stops at the largest subtree that begins with its entry: earlier proofs have proven that."""
    for batch in batches(workspace_id, range(size)):
        paths = [
            merkle.audit_path(at, at, min(at + (at & -at or size), size))
            for at in (sealed.position for sealed in batch)
        ]
        yield from _proven(workspace_id, batch, paths)


def _chosen(workspace_id: int, size: int, events: QuerySet[Event]) -> Iterator[Line]:
    ids = events.order_by().values("id")
    seals = Seal.objects.filter(workspace_id=workspace_id, position__lt=size, event_id__in=ids)
    positions = seals.order_by("position").values_list("position", flat=True).iterator(BATCH)
    number = 0
    for batch in batches(workspace_id, positions):
        paths = [merkle.audit_path(sealed.position, 0, size) for sealed in batch]
        for line in _proven(workspace_id, batch, paths):
            line.number = number
            number += 1
            yield line


def _proven(workspace_id: int, batch: list[Sealed], paths: list[list[merkle.Span]]) -> Iterator[Line]:
    known = {sealed.position: sealed.hashes for sealed in batch if sealed.hashes}
    hashes = run(tree.nodes(workspace_id, (span for path in paths for span in path), known))
    for sealed, path in zip(batch, paths, strict=True):
        # What the database has lost is left out, and the verifier names the gap.
        if sealed.columns[0] is not None:
            content = ABSENT if sealed.body is None else msgspec.Raw(sealed.body)
            event = msgspec.Raw(leaves.leaf(sealed.position, sealed.columns))
            yield Line(event=event, content=content, salt=sealed.salt, proof=[hashes[span] for span in path])
