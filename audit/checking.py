"""The live check of the log: the database's events against their seals, and those against what was signed."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from audit import leaves, merkle, notes, sealer, tree
from audit.erasures import ERASED, Absences
from audit.keyring import Broken, Keyring
from audit.merkle import HASH_BYTES
from audit.reading import Sealed, batches
from audit.verifying import content_matches
from common.executors import query

MOST_FINDINGS = 100

_DROPPED = """SELECT count(*), min(id) FROM audit_event event
WHERE workspace_id = %(workspace)s AND id >= %(first)s
AND NOT EXISTS (SELECT FROM audit_seal WHERE event_id = event.id AND workspace_id = %(workspace)s)
AND NOT EXISTS (SELECT FROM audit_unsealed WHERE workspace_id = %(workspace)s AND event_id = event.id)"""
_WAS_ERASED = f"""SELECT EXISTS (SELECT FROM audit_event erasure WHERE run_id = event.run_id
  AND call_id IS NOT DISTINCT FROM event.call_id AND kind = '{ERASED}' AND id > event.id)
FROM audit_seal JOIN audit_event event ON id = event_id
WHERE audit_seal.workspace_id = %(workspace)s AND position = %(position)s"""


class Finding(NamedTuple):
    text: str
    call_id: UUID | str | None = None


@dataclass
class Report:
    entries: int = 0
    erased: int = 0
    calls: int = 0
    # All faults are counted, and the first are kept.
    count: int = 0
    findings: list[Finding] = field(default_factory=list)

    def add(self, text: str, call_id: UUID | str | None = None) -> None:
        self.count += 1
        if self.count <= MOST_FINDINGS:
            self.findings.append(Finding(text, call_id))


def check_log(workspace_id: int, earlier: Sequence[str] = (), newest: int | None = None) -> Report:
    """Checks every sealed entry, or only the `newest`."""
    report = Report()
    try:
        sealer.seal(workspace_id)
    except sealer.Halted as halted:
        report.add(halted.detail)
    size = tree.size_of(workspace_id)
    _check_earlier(report, workspace_id, size, earlier)
    start = max(0, size - newest) if newest else 0
    first_id = _check_entries(report, workspace_id, range(start, size))
    [(dropped, first)] = query(_DROPPED, workspace=workspace_id, first=first_id if start else -(2**63))
    if dropped:
        report.add(f"Events that are neither sealed nor waiting to be: {dropped:,}, starting at id {first}.")
    return report


def _check_earlier(report: Report, workspace_id: int, size: int, earlier: Sequence[str]) -> None:
    for note in earlier:
        try:
            identity = Keyring(workspace_id).identity()
            if identity is None:
                raise Broken("There is no key to check it with.")
            old = notes.Checkpoint.verified(note, notes.keys_for(note, identity.keys, identity.former_keys))
            tree.require_extension(workspace_id, tree.frontier(workspace_id, size), old)
        except notes.BadNote as fault:
            report.add(f"The earlier checkpoint {fault}.")
        except Broken as broken:
            report.add(f"The log does not extend the earlier checkpoint. {broken}")


def _check_entries(report: Report, workspace_id: int, positions: range) -> int:
    """Each stored hash is checked against what is below it, up to the peaks, which the signed root fixes.

    Returns the lowest event id that it met.
    """
    spans = merkle.peaks(0, positions.start)
    # The latest subtree of each height: the left half of the next one up.
    left = {
        (end - start).bit_length() - 1: peak
        for (start, end), peak in zip(spans, tree.hashes_of(workspace_id, spans), strict=True)
    }
    first_id = 2**63 - 1
    with closing(Absences()) as absences:
        for batch in batches(workspace_id, positions):
            for sealed in batch:
                if sealed.hashes is None or sealed.event_id is None:
                    report.add(f"Entry {sealed.position:,}: its seal was deleted.")
                    left.clear()
                    continue
                first_id = min(first_id, sealed.event_id)
                _check_event(report, sealed, sealed.hashes[:HASH_BYTES], absences)
                _check_subtrees(report, sealed.position, sealed.hashes, left)
            report.entries += len(batch)
        report.erased = absences.count
        for position in absences.unexplained():
            # It may have been erased while this check ran.
            if query(_WAS_ERASED, workspace=workspace_id, position=position) != [(True,)]:
                report.add(f"Entry {position:,}: its content is missing, and no erasure was logged.")
                report.erased -= 1
    return first_id


def _check_event(report: Report, sealed: Sealed, leaf_hash: bytes, absences: Absences) -> None:
    position = sealed.position
    event_id, _, _, kind, *_, run, call, content_hash, data = sealed.columns
    if event_id is None:
        report.add(f"Entry {position:,}: event {sealed.event_id} was deleted.")
    elif merkle.leaf_hash(leaves.leaf(position, sealed.columns)) != leaf_hash:
        report.add(f"Entry {position:,}: event {event_id} is not what was sealed there.", call)
    elif sealed.body is not None:
        if not content_matches(sealed.salt or b"", sealed.body.encode(), content_hash):
            report.add(f"Entry {position:,}: the content of event {event_id} was changed.", call)
    elif content_hash:
        absences.absent(position, run, call)
    elif kind == ERASED:
        absences.erasure(position, run, call)
    elif kind == sealer.VANISHED:
        report.add(f"Entry {position:,}: an event was deleted before it could be sealed: {data}.")


def _check_subtrees(report: Report, position: int, hashes: bytes, left: dict[int, bytes]) -> None:
    height = (position ^ (position + 1)).bit_length() - 1
    stored = [hashes[level * HASH_BYTES : (level + 1) * HASH_BYTES] for level in range(height + 1)]
    for level in range(height):
        if level in left and merkle.node_hash(left[level], stored[level]) != stored[level + 1]:
            first = position + 1 - (2 << level)
            report.add(f"Entries {first:,} to {position:,}: their seals were changed.")
            break
    left[height] = stored[height]
