"""Whether a database is fit for this version of Signoff, and migrating it."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from signoff.datadir import SetupError, database_url

OLDEST_POSTGRES = 15
MIGRATION_LOCK = int.from_bytes(b"signoff")
NOTIFY_PATIENCE = 3
_MAY_CREATE = """SELECT has_schema_privilege(current_schema(), 'CREATE')
AND has_database_privilege(current_database(), 'CREATE')"""
_SEES_GUARD = "SELECT FROM pg_stat_activity WHERE pid = %s AND datname = current_database()"

Guard = psycopg.Connection[Any]


def connect() -> Guard:
    # A direct connection fails at once with the cause, where the pool would only time out.
    return psycopg.connect(database_url(), autocommit=True, connect_timeout=10)


@contextmanager
def guarded() -> Iterator[Guard]:
    """One process at a time, on whichever machine, migrates or looks at what it is joining."""
    with connect() as guard:
        major = guard.info.server_version // 10_000
        if major < OLDEST_POSTGRES:
            raise SetupError(f"The database is Postgres {major}; Signoff needs {OLDEST_POSTGRES} or newer.")
        if (encoding := guard.info.parameter_status("server_encoding")) != "UTF8":
            raise SetupError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
        _check_pooling(guard)
        guard.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        yield guard


def _check_pooling(guard: Guard) -> None:
    [(backend,)] = guard.execute("SELECT pg_backend_pid()")
    # Any pooler makes up a process id. One that keeps sessions whole is fine.
    if backend != guard.info.backend_pid and not hears_notifications(guard):
        raise SetupError(
            "SIGNOFF_DATABASE_URL leads to a transaction pooler, where LISTEN and session locks don't work. "
            "Point it at PostgreSQL itself, and give the pooler as SIGNOFF_POOLER_URL."
        )
    if settings.POOLER_URL:
        with psycopg.connect(settings.POOLER_URL, autocommit=True, connect_timeout=10) as pooled:
            [(backend,)] = guard.execute("SELECT pg_backend_pid()")
            if not pooled.execute(_SEES_GUARD, [backend]).fetchall():
                raise SetupError("SIGNOFF_POOLER_URL and SIGNOFF_DATABASE_URL lead to different databases.")


def hears_notifications(listener: Guard) -> bool:
    channel = f"signoff_probe_{secrets.token_hex(8)}"
    listener.execute(f"LISTEN {channel}")
    with connect() as sender:
        sender.execute(f"NOTIFY {channel}")
    heard = list(listener.notifies(timeout=NOTIFY_PATIENCE, stop_after=1))
    listener.execute(f"UNLISTEN {channel}")
    return bool(heard)


def compared() -> tuple[int, int]:
    """How many migrations the database has had, and how many it lacks. Refuses one that is ahead."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    replaced = {key for squashed in loader.replacements.values() for key in squashed.replaces}
    if unknown := sorted(set(loader.applied_migrations) - set(loader.disk_migrations) - replaced):
        raise SetupError(
            f"The database is ahead of this version of Signoff, which lacks {'.'.join(unknown[0])}. "
            "Install the version that migrated it, or restore a backup from before the upgrade."
        )
    return len(loader.applied_migrations), len(executor.migration_plan(loader.graph.leaf_nodes()))


def migrate(guard: Guard) -> None:
    if guard.execute(_MAY_CREATE).fetchone() != (True,):
        raise SetupError(f"The role {guard.info.user} may not create tables. Make it the database's owner.")
    call_command("migrate", interactive=False, verbosity=0)
