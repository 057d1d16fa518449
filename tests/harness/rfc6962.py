"""RFC 6962 section 2.1 and C2SP notes, spelled out naively. Shares no code with the product."""

from base64 import b64decode
from hashlib import sha256

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def _split(count):
    k = 1
    while k * 2 < count:
        k *= 2
    return k


def root(leaves):
    if len(leaves) <= 1:
        return sha256(b"\x00" + leaves[0] if leaves else b"").digest()
    k = _split(len(leaves))
    return sha256(b"\x01" + root(leaves[:k]) + root(leaves[k:])).digest()


def path(m, leaves):
    if len(leaves) == 1:
        return []
    k = _split(len(leaves))
    if m < k:
        return [*path(m, leaves[:k]), root(leaves[k:])]
    return [*path(m - k, leaves[k:]), root(leaves[:k])]


def consistency(m, leaves, whole=True):
    if m == len(leaves):
        return [] if whole else [root(leaves)]
    k = _split(len(leaves))
    if m <= k:
        return [*consistency(m, leaves[:k], whole), root(leaves[k:])]
    return [*consistency(m - k, leaves[k:], False), root(leaves[:k])]


def open_checkpoint(note, key):
    """Its size and root, after checking its layout and signature."""
    name, key_id, encoded = key.split("+", 2)
    typed_key = b64decode(encoded)
    assert typed_key[0] == 1
    assert sha256(name.encode() + b"\n" + typed_key).hexdigest()[:8] == key_id
    origin, size, root_hash, blank, signature_line, end = note.split("\n")
    dash, signer, signature = signature_line.split(" ")
    assert (origin, signer, blank, dash, end, size) == (name, name, "", "\u2014", "", str(int(size)))
    assert b64decode(signature)[:4].hex() == key_id
    public = Ed25519PublicKey.from_public_bytes(typed_key[1:])
    public.verify(b64decode(signature)[4:], f"{origin}\n{size}\n{root_hash}\n".encode())
    return int(size), b64decode(root_hash)
