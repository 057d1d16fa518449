"""The lines of a bundle, for its writer and its verifier. docs/audit.md describes them."""

import msgspec

FORMAT = "signoff-bundle-v1"
ABSENT = msgspec.Raw()


class Header(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    format: str
    checkpoint: str
    key: str
    handovers: list[str]
    filtered: bool
    # Consistency proofs, by the size of the earlier checkpoint.
    consistency: dict[int, list[bytes]]
    # Those of the logs that this one was restored from. They only check earlier checkpoints.
    former_keys: list[str] = []


class Line(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """An entry or, with `signature` alone, the last line."""

    # Its place among a filtered bundle's entries, from 0.
    number: int | None = None
    event: msgspec.Raw = ABSENT
    content: msgspec.Raw = ABSENT
    salt: bytes | None = None
    proof: list[bytes] = []
    signature: str | None = None


def closing_text(lines_digest: str) -> str:
    """Proofs can't show that a line or its content was left out after the export. This signature does."""
    return f"{FORMAT}\nsha256:{lines_digest}\n"
