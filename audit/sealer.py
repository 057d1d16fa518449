"""Orders committed events into each workspace's tree, and signs it.

A batch takes two transactions: the first commits the seals, and only then does the second sign them. So
whatever was signed is in the database, wherever a sealer was killed, and a tree that lacks it was tampered
with or restored from a backup.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from audit import leaves, merkle, notes, tree
from audit.actors import Actor, system
from audit.keyring import Broken, Identity, Keyring, Signed
from audit.log import Entry, record
from audit.models import Log, Unsealed
from common.errors import Conflict
from common.executors import query

BATCH = 2000
# Deadlines and notifications share the scheduler's round.
TURN_SECONDS = 0.1
# Each signature is a write to disk, so a trickle of events is gathered.
PAUSE_SECONDS = 0.5
LOCKS = int.from_bytes(b"seal")
VANISHED = "log.event_vanished"

logger = logging.getLogger(__name__)

# Hops through the queue's index, one step for each workspace that has anything in it.
_DUE = """WITH RECURSIVE waiting AS (
  (SELECT workspace_id, event_id FROM audit_unsealed ORDER BY 1, 2 LIMIT 1)
  UNION ALL SELECT next.* FROM waiting, LATERAL (SELECT workspace_id, event_id FROM audit_unsealed
    WHERE workspace_id > waiting.workspace_id ORDER BY 1, 2 LIMIT 1) next)
SELECT workspace_id FROM waiting
UNION SELECT workspace_id FROM audit_log WHERE size <> signed_size OR problem <> ''"""

_WAITING = f"""SELECT queued, EXISTS (SELECT FROM audit_seal WHERE event_id = queued OFFSET 0),
{leaves.COLUMNS}
FROM (SELECT event_id AS queued FROM audit_unsealed WHERE workspace_id = %(workspace)s
  ORDER BY event_id LIMIT %(batch)s) queue
LEFT JOIN LATERAL (SELECT * FROM audit_event WHERE id = queued OFFSET 0) event
  ON event.workspace_id = %(workspace)s
ORDER BY queued"""

_DEQUEUE = """DELETE FROM audit_unsealed
WHERE workspace_id = %(workspace)s AND event_id = ANY(%(events)s::bigint[])"""

_REQUEUE = """INSERT INTO audit_unsealed (workspace_id, event_id)
SELECT workspace_id, id FROM audit_event event WHERE workspace_id = %(workspace)s
AND NOT EXISTS (SELECT FROM audit_seal WHERE event_id = event.id) ON CONFLICT DO NOTHING"""


class Busy(Exception):
    """Another sealer has this workspace."""


class Halted(Conflict):
    def __init__(self, cause: Broken) -> None:
        super().__init__("sealing_halted", f"Sealing has stopped. {cause}")


class Sealer:
    """The scheduler's part. Workspaces take turns, so that one's backlog holds up no other."""

    def __init__(self) -> None:
        self._turns: list[int] = []
        self._rest_until = 0.0

    def take_turn(self) -> bool:
        """True if more is waiting."""
        started = time.monotonic()
        if not self._turns and started >= self._rest_until:
            self._turns = [workspace_id for (workspace_id,) in query(_DUE)]
            self._rest_until = started + PAUSE_SECONDS
        while self._turns and time.monotonic() < started + TURN_SECONDS:
            workspace_id = self._turns.pop()
            try:
                with _halting(workspace_id):
                    if _extend(workspace_id, wait=False):
                        self._rest_until = 0
                    _sign(workspace_id, wait=False)
            except (Busy, Halted):
                continue
        return bool(self._turns) or not self._rest_until


def seal(workspace_id: int) -> Signed:
    """Seals and signs all that has been committed so far, or raises `Halted`."""
    waiting = Unsealed.objects.filter(workspace_id=workspace_id).values_list("event_id", flat=True)
    newest = waiting.order_by("-event_id").first() or 0
    with _halting(workspace_id):
        while waiting.filter(event_id__lte=newest).order_by("event_id").first() is not None:
            _extend(workspace_id, wait=True)
        return _sign(workspace_id, wait=True)


def rotate_key(actor: Actor) -> notes.Key:
    """The old key signs the new one in, and is then gone."""
    with _halting(actor.workspace_id), _locked(actor.workspace_id, wait=True) as log:
        identity = _vouched(log)[0].rotated()
        record(actor, Entry("log.key_rotated", {"key": str(identity.signer.key)}))
        Keyring(actor.workspace_id).keep_identity(identity)
    return seal(actor.workspace_id).identity.signer.key


def restart(actor: Actor, reason: str) -> notes.Key:
    """Goes on from the database as it is, under a new origin and key: the old log must never fork."""
    keyring = Keyring(actor.workspace_id)
    with _halting(actor.workspace_id), _locked(actor.workspace_id, wait=True) as log:
        if not (problem := _problem(log)):
            raise Conflict("not_halted", "Sealing has not stopped, so there is nothing to restart.")
        lost = {"problem": problem, "last_checkpoint": keyring.checkpoint() or log.checkpoint}
        record(actor, Entry("log.restarted", lost, {"reason": reason}))
        query(_REQUEUE, workspace=actor.workspace_id)
        log.sent_sizes = []
        _begin_anew(log, Identity.new())
    return seal(actor.workspace_id).identity.signer.key


def continue_restored(actor: Actor, facts: Mapping[str, Any]) -> str:
    """Inside a restore's transaction. The old key may have signed more since, so it never signs here.

    Returns why the restored log does not fit its keys, if it does not.
    """
    log, keyring = _log_of(actor.workspace_id), Keyring(actor.workspace_id)
    problem, former = _problem(log), []
    with suppress(Broken):
        if old := keyring.identity():
            former = [*old.former, *map(str, old.keys)]
    link = {"problem": problem, "last_checkpoint": keyring.checkpoint() or log.checkpoint}
    record(actor, Entry("log.restored", {**facts, **link, "former_keys": former}))
    _begin_anew(log, Identity.new(tuple(former)))
    return problem


@contextmanager
def held_still(workspace_ids: Iterable[int]) -> Iterator[list[tuple[int, str]]]:
    """Nothing is sealed or signed meanwhile. Yields the logs that don't fit their keys, each with why."""
    with transaction.atomic():
        ids = sorted(workspace_ids)
        for workspace_id in ids:
            query("SELECT pg_advisory_xact_lock(%(locks)s, %(id)s)", locks=LOCKS, id=workspace_id)
        yield [(log.pk, why) for log in Log.objects.filter(pk__in=ids) if (why := _problem(log))]


def _problem(log: Log) -> str:
    try:
        _vouched(log)
    except Broken as broken:
        return str(broken)
    return ""


def _begin_anew(log: Log, identity: Identity) -> None:
    log.checkpoint, log.signed_size, log.send_at = "", 0, timezone.now()
    log.save(update_fields=["checkpoint", "signed_size", "sent_sizes", "send_at"])
    keyring = Keyring(log.workspace_id)
    keyring.keep_identity(identity)
    keyring.set_checkpoint_aside(f"{timezone.now():%Y%m%dT%H%M%S}")


@contextmanager
def _locked(workspace_id: int, wait: bool) -> Iterator[Log]:
    # Durable: inside another transaction, seals would be signed before they were committed.
    with transaction.atomic(durable=True):
        lock = "pg_advisory_xact_lock" if wait else "pg_try_advisory_xact_lock"
        # The queue is empty one moment and long the next, so its statistics say nothing.
        [(held, *_)] = query(
            f"""SELECT {lock}(%(locks)s, %(workspace)s), set_config('enable_seqscan', 'off', true),
            set_config('jit', 'off', true), CASE current_setting('synchronous_commit')
              WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END""",
            locks=LOCKS,
            workspace=workspace_id,
        )
        if held is False:
            raise Busy
        yield _log_of(workspace_id)


def _log_of(workspace_id: int) -> Log:
    first_sending = timezone.now() + timedelta(seconds=settings.CHECKPOINT_SECONDS)
    return Log.objects.get_or_create(workspace_id=workspace_id, defaults={"send_at": first_sending})[0]


@contextmanager
def _halting(workspace_id: int) -> Iterator[None]:
    try:
        yield
    except Broken as broken:
        if _log_of(workspace_id).problem != str(broken):
            logger.error("Sealing has stopped in workspace %s. %s", workspace_id, broken)
            Log.objects.filter(pk=workspace_id).update(problem=str(broken))
        raise Halted(broken) from None


def _vouched(log: Log) -> tuple[Identity, merkle.Frontier]:
    """The key and the tree, once it is clear that the tree extends all that the key has signed."""
    keyring = Keyring(log.workspace_id)
    identity, kept = keyring.identity(), keyring.checkpoint()
    if identity is None:
        if kept or log.checkpoint:
            raise Broken(f"The signing key, seals/{log.workspace_id}.key, is not in the data folder.")
        keyring.keep_identity(identity := Identity.new())
    frontier = tree.frontier(log.workspace_id, tree.size_of(log.workspace_id))
    # The database's copy matters when the data folder is the one that was restored from a backup.
    for note, place in {log.checkpoint: "database", kept: "data folder"}.items():
        if note:
            try:
                signed = notes.Checkpoint.verified(note, identity.keys)
            except notes.BadNote as fault:
                raise Broken(f"The last checkpoint in the {place} {fault}.") from None
            tree.require_extension(log.workspace_id, frontier, signed)
    return identity, frontier


def _extend(workspace_id: int, wait: bool) -> bool:
    """Seals one batch. True if it was a full one."""
    with _locked(workspace_id, wait) as log:
        frontier = _vouched(log)[1]
        rows = query(_WAITING, workspace=workspace_id, batch=BATCH)
        seals = []
        for event_id, already_sealed, *columns in rows:
            if columns[0] is None:
                record(system(workspace_id, "timer"), Entry(VANISHED, {"event": event_id}))
            elif not already_sealed:
                position = frontier.size
                hashes = frontier.append(merkle.leaf_hash(leaves.leaf(position, columns)))
                seals.append((workspace_id, position, event_id, hashes))
        copying = "COPY audit_seal (workspace_id, position, event_id, hashes) FROM STDIN (FORMAT BINARY)"
        with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(copying) as copy:
            copy.set_types(["int8", "int8", "int8", "bytea"])
            for row in seals:
                copy.write_row(row)
        query(_DEQUEUE, workspace=workspace_id, events=tree.array(row[0] for row in rows))
        Log.objects.filter(pk=workspace_id).update(size=frontier.size)
    return len(rows) == BATCH


def _sign(workspace_id: int, wait: bool) -> Signed:
    with _locked(workspace_id, wait) as log:
        identity, frontier = _vouched(log)
        checkpoint = notes.Checkpoint(identity.origin, frontier.size, frontier.root)
        note = notes.sign(checkpoint.text, identity.signer)
        keyring = Keyring(workspace_id)
        if note != keyring.checkpoint():
            keyring.keep_checkpoint(note)
        state = {"checkpoint": note, "size": frontier.size, "signed_size": frontier.size, "problem": ""}
        if any(getattr(log, name) != value for name, value in state.items()):
            Log.objects.filter(pk=workspace_id).update(signed_at=timezone.now(), **state)
    return Signed(identity, checkpoint, note)
