"""How far the log is sealed, for pages."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from audit.models import Seal
from common.executors import query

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
