"""RFC 6962 Merkle trees. Pure, so that the offline verifier shares it."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()
# The leaves from the first number up to, but without, the second.
Span = tuple[int, int]


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def peaks(start: int, end: int) -> list[Span]:
    """The perfect subtrees that make up a subtree, largest first."""
    found = []
    while start < end:
        found.append((start, start := start + (1 << (end - start).bit_length() - 1)))
    return found


def root_of(peak_hashes: Sequence[bytes]) -> bytes:
    root = peak_hashes[-1] if peak_hashes else EMPTY_ROOT
    for left in reversed(peak_hashes[:-1]):
        root = node_hash(left, root)
    return root


class Frontier:
    """All that it takes to go on with a tree: the hashes of its peaks."""

    def __init__(self, size: int = 0, peak_hashes: Iterable[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peak_hashes)

    def append(self, leaf: bytes) -> bytes:
        """Takes a leaf's hash. Returns it, followed by the hash of each subtree that it completes."""
        completed = top = leaf
        merging = self.size
        while merging & 1:
            top = node_hash(self._peaks.pop(), top)
            completed += top
            merging >>= 1
        self._peaks.append(top)
        self.size += 1
        return completed

    @property
    def root(self) -> bytes:
        return root_of(self._peaks)


def audit_path(position: int, start: int, end: int) -> list[Span]:
    """The subtrees whose hashes prove that leaf to be in the subtree, from the leaf upwards."""
    path = []
    while end - start > 1:
        middle = start + (1 << (end - start - 1).bit_length() - 1)
        if position < middle:
            path.append((middle, end))
            end = middle
        else:
            path.append((start, middle))
            start = middle
    path.reverse()
    return path


def climb(position: int, leaf: bytes, path: Sequence[Span], proof: Sequence[bytes]) -> bytes | None:
    """The hash that an inclusion proof leads to. None if it has the wrong shape."""
    if len(path) != len(proof):
        return None
    for (start, _), sibling in zip(path, proof, strict=True):
        if len(sibling) != HASH_BYTES:
            return None
        leaf = node_hash(sibling, leaf) if start < position else node_hash(leaf, sibling)
    return leaf


def consistency_path(old_size: int, size: int) -> list[Span]:
    """The subtrees whose hashes prove that a tree extends its earlier self."""
    if not 0 < old_size < size:
        return []
    last_peak = peaks(0, old_size)[-1]
    above = [span for span in audit_path(old_size - 1, 0, size) if not last_peak[0] <= span[0] < old_size]
    # A perfect old tree is left out, as whoever checks the proof has its root.
    return above if last_peak[0] == 0 else [last_peak, *above]


def extends(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    path = consistency_path(old_size, size)
    if old_size > size or len(proof) != len(path) or any(len(each) != HASH_BYTES for each in proof):
        return False
    if not path:
        return old_root == (root if old_size == size else EMPTY_ROOT)
    steps = list(zip(path, proof, strict=True))
    old = new = old_root if old_size.bit_count() == 1 else steps.pop(0)[1]
    for (start, _), sibling in steps:
        if start < old_size:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
        else:
            new = node_hash(new, sibling)
    return (old, new) == (old_root, root)
