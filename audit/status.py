"""How far the log is sealed, for pages."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from audit import tree
from audit.keyring import Broken, Keyring, Signed
from audit.models import Seal
from audit.sealer import Halted
from common.errors import Refusal
from common.executors import query
from common.steps import Action, Query

_STATUS = """SELECT coalesce(log.signed_size, 0),
  (SELECT count(*) FROM audit_unsealed WHERE workspace_id = %(workspace)s),
  (SELECT at FROM audit_event WHERE id = (
    SELECT event_id FROM audit_unsealed WHERE workspace_id = %(workspace)s ORDER BY event_id LIMIT 1)),
  log.signed_at, coalesce(log.problem, '')
FROM (SELECT) one LEFT JOIN audit_log log ON log.workspace_id = %(workspace)s"""


class SealStatus(NamedTuple):
    size: int
    unsealed: int
    oldest_unsealed_at: datetime | None
    signed_at: datetime | None
    # Why sealing has stopped; empty while it goes on.
    problem: str

    @property
    def age(self) -> timedelta | None:
        """Of the oldest unsealed event."""
        return timezone.now() - self.oldest_unsealed_at if self.oldest_unsealed_at else None


def seal_status(workspace_id: int) -> SealStatus:
    return SealStatus(*query(_STATUS, workspace=workspace_id)[0])


def positions(event_ids: Iterable[int]) -> dict[int, int]:
    """Each sealed event's position, from 0, by its id. Unsealed events are left out."""
    return dict(Seal.objects.filter(event_id__in=list(event_ids)).values_list("event_id", "position"))


def latest(workspace_id: int, checkpoint_size: int) -> Action[tuple[Signed, list[bytes], str]]:
    """The last checkpoint, the proof that it extends one of `checkpoint_size`, and any problem."""
    try:
        signed = Keyring(workspace_id).signed()
    except Broken as broken:
        raise Halted(broken) from None
    rows = yield Query("SELECT problem FROM audit_log WHERE workspace_id = %(id)s", {"id": workspace_id})
    problem = rows[0][0] if rows else ""
    if signed is None:
        raise Halted(Broken(problem)) if problem else Refusal(503, "unsigned", "Nothing is signed yet.")
    proof = yield from tree.consistency_proof(workspace_id, checkpoint_size, signed.checkpoint.size)
    return signed, proof, problem


def inspected(workspace_id: int) -> tuple[Signed | None, str]:
    """The last checkpoint, and what the sealer would object to: it only looks when there is work."""
    signed = None
    try:
        if signed := Keyring(workspace_id).signed():
            frontier = tree.frontier(workspace_id, tree.size_of(workspace_id))
            tree.require_extension(workspace_id, frontier, signed.checkpoint)
    except Broken as broken:
        return signed, str(broken)
    return signed, ""
