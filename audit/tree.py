"""A workspace's tree as the database holds it. Nothing read here is trusted until it meets a signed root."""

from collections.abc import Iterable

from audit import merkle
from audit.keyring import Broken
from audit.merkle import HASH_BYTES, Span
from audit.notes import Checkpoint
from common.errors import Invalid
from common.executors import query, run
from common.steps import Action, Query

# OFFSET keeps each a lookup by its key, whatever the statistics say.
_SEALS = """SELECT wanted, hashes FROM unnest(%(positions)s::text::bigint[]) wanted, LATERAL (
SELECT hashes FROM audit_seal WHERE workspace_id = %(workspace)s AND position = wanted OFFSET 0) seal"""


def size_of(workspace_id: int) -> int:
    last = "SELECT position FROM audit_seal WHERE workspace_id = %(workspace)s ORDER BY position DESC LIMIT 1"
    return max((position + 1 for (position,) in query(last, workspace=workspace_id)), default=0)


def nodes(
    workspace_id: int, spans: Iterable[Span], known: dict[int, bytes] | None = None
) -> Action[dict[Span, bytes]]:
    """The hashes of these subtrees, in one query. `known` has seals that were read already, by position."""
    peaks = {span: merkle.peaks(*span) for span in set(spans)}
    stored = dict(known or {})
    if wanted := {end - 1 for each in peaks.values() for _, end in each} - stored.keys():
        stored.update((yield Query(_SEALS, {"workspace": workspace_id, "positions": array(wanted)})))

    def peak_hash(start: int, end: int) -> bytes:
        """Zeros where a seal is missing or cut short, which no proof survives."""
        offset = ((end - start).bit_length() - 1) * HASH_BYTES
        return stored.get(end - 1, b"")[offset : offset + HASH_BYTES].ljust(HASH_BYTES, b"\0")

    return {span: merkle.root_of([peak_hash(*peak) for peak in peaks[span]]) for span in peaks}


def array(numbers: Iterable[int]) -> str:
    """Several times quicker than having the driver spell out a long list."""
    return "{" + ",".join(map(str, numbers)) + "}"


def hashes_of(workspace_id: int, spans: list[Span]) -> list[bytes]:
    hashes = run(nodes(workspace_id, spans))
    return [hashes[span] for span in spans]


def frontier(workspace_id: int, size: int) -> merkle.Frontier:
    return merkle.Frontier(size, hashes_of(workspace_id, merkle.peaks(0, size)))


def consistency_proof(workspace_id: int, old_size: int, size: int) -> Action[list[bytes]]:
    if not 0 <= old_size <= size:
        raise Invalid("checkpoint_size", f"The log has only {size:,} entries, not {old_size:,}")
    path = merkle.consistency_path(old_size, size)
    hashes = yield from nodes(workspace_id, path)
    return [hashes[span] for span in path]


def require_extension(workspace_id: int, tree: merkle.Frontier, signed: Checkpoint) -> None:
    if tree.size < signed.size:
        raise Broken(f"The database has {tree.size:,} sealed entries, but {signed.size:,} were signed.")
    proof = run(consistency_proof(workspace_id, signed.size, tree.size))
    if not merkle.extends(signed.size, signed.root, tree.size, tree.root, proof):
        raise Broken(f"The database's first {signed.size:,} seals are not the ones that were signed.")
