"""Every process on one outside database must have the same data folder. These checks refuse any other.

With another secret key it could read no session and no stored secret. With a mere copy of the folder it would
miss the next signing key that is made, and then halt that log. Call the checks inside `schema.guarded`.
"""

import fcntl
import hmac
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import psycopg
from django.conf import settings

from signoff import schema
from signoff.datadir import SetupError, data_dir
from signoff.schema import Guard

# Each running process holds a shared lock in the database, and one on a file in the data folder.
PRESENCE_LOCK = int.from_bytes(b"here")
PULSE_SECONDS = 1
# Then Postgres drops the session of a machine that lost power.
SILENCE_SECONDS = 20
_PRESENT = """SELECT count(*), max(query_start) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (0, %s, 1) AND datname = current_database()"""
_KEEP = """INSERT INTO signoff_installation (key_fingerprint) VALUES (%s)
ON CONFLICT (only_row) DO UPDATE SET key_fingerprint = excluded.key_fingerprint"""
_MOUNT = "Mount the same data folder on every machine, and name it in SIGNOFF_DATA_DIR"


def _fingerprint() -> str:
    return hmac.new(settings.SECRET_KEY.encode(), b"fingerprint", "sha256").hexdigest()


def keep_secret_key(guard: Guard) -> None:
    guard.execute(_KEEP, [_fingerprint()])


def check_secret_key(guard: Guard) -> None:
    """A new database takes any key."""
    if guard.execute("SELECT to_regclass('signoff_installation')").fetchone() == (None,):
        return
    if guard.execute(
        "SELECT 1 FROM signoff_installation WHERE key_fingerprint <> %s", [_fingerprint()]
    ).fetchone():
        raise SetupError(
            f"The secret key in {data_dir()} is not the one that this database is used with. {_MOUNT}. "
            "If that key is lost for good, run `signoff migrate --new-secret-key`."
        )


def check_signing_keys(guard: Guard) -> None:
    """A log that has halted already is left to `signoff audit restart`, and holds up no start."""
    from audit import notes
    from audit.keyring import Broken, Keyring

    signed = "SELECT workspace_id, checkpoint FROM audit_log WHERE checkpoint <> '' AND problem = ''"
    for workspace_id, note in guard.execute(signed).fetchall():
        with suppress(Broken, notes.BadNote):
            if identity := Keyring(workspace_id).identity():
                notes.Checkpoint.verified(note, identity.keys)
                continue
        raise SetupError(
            f"{settings.SEALS_DIR}/{workspace_id}.key is missing, or did not sign the audit log. "
            f"{_MOUNT}. If that key is lost for good, run `signoff audit restart` for its workspace."
        )


def check_same_folder(guard: Guard) -> None:
    with _presence_file() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
    if others_running(guard):
        raise SetupError(
            f"Signoff is running on this database with another data folder than {data_dir()}. {_MOUNT}. "
            "A copy won't do, and the file system must share locks between machines."
        )


def others_running(guard: Guard) -> int:
    """Counts them once one has shown a pulse, since a session can outlive its process."""
    [(asked_at,)] = guard.execute("SELECT now()")
    deadline = time.monotonic() + SILENCE_SECONDS + PULSE_SECONDS
    while True:
        [(count, last_pulse)] = guard.execute(_PRESENT, [PRESENCE_LOCK])
        # Postgres hides the pulse of another role's session.
        if not count or (last_pulse and last_pulse > asked_at) or time.monotonic() > deadline:
            return int(count)
        time.sleep(0.1)


@contextmanager
def present() -> Iterator[None]:
    """Lets processes that start later see this one."""
    leaving = threading.Event()
    with _presence_file() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        threading.Thread(target=_pulse, args=[_announced(), leaving], name="presence", daemon=True).start()
        try:
            yield
        finally:
            leaving.set()


def _presence_file() -> IO[str]:
    return (data_dir() / "machines.lock").open("a+")  # NFS wants it readable for a shared lock.


def _announced() -> Guard:
    session = schema.connect()
    session.execute(f"SET idle_session_timeout = '{SILENCE_SECONDS}s'")
    session.execute("SELECT pg_advisory_lock_shared(%s)", [PRESENCE_LOCK])
    return session


def _pulse(session: Guard, leaving: threading.Event) -> None:
    while not leaving.wait(PULSE_SECONDS):
        with suppress(psycopg.Error):
            if session.closed:
                session = _announced()
            session.execute("SELECT")
    session.close()
