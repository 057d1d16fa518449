"""Gets `serve` and the other commands a migrated database, whichever of them comes first.

Three lock files in the data folder settle who runs what. The kernel frees them however their holder ends.

    serve.lock      one `serve` per folder
    database.lock   its holder runs the embedded server: `serve`, or a command while no server runs
    ready.lock      `serve` holds it while the database is migrated and open to commands
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import django
import psycopg
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from signoff import postgres, supervisor
from signoff.datadir import SetupError, data_dir, database_url, outside_database_url, socket_dir

OLDEST_POSTGRES = 15
MIGRATION_LOCK = int.from_bytes(b"signoff")
_MAY_CREATE = """SELECT has_schema_privilege(current_schema(), 'CREATE')
AND has_database_privilege(current_database(), 'CREATE')"""


def set_up_django() -> None:
    if not outside_database_url():
        # libpq's own variables, such as PGHOSTADDR, are meant for some other server.
        for name in [name for name in os.environ if name.startswith("PG")]:
            del os.environ[name]
    os.environ["DJANGO_SETTINGS_MODULE"] = "signoff.settings"
    django.setup()


@contextmanager
def only_server() -> Iterator[None]:
    with _lock("serve.lock", fcntl.LOCK_EX | fcntl.LOCK_NB) as held:
        if not held:
            raise SetupError(
                f"Signoff is already running on {data_dir()}. "
                "Stop it, or set SIGNOFF_DATA_DIR to another folder."
            )
        with _lock("database.lock", fcntl.LOCK_EX):  # Waits for a command that runs the database.
            supervisor.end_leftovers(postgres.account_uid())
            yield


@contextmanager
def for_server() -> Iterator[list[supervisor.Child]]:
    """Use inside `only_server`. Yields the processes to keep alive: the embedded server, or none."""
    with _migrated() as children, _lock("ready.lock", fcntl.LOCK_EX):
        yield children


@contextmanager
def for_command() -> Iterator[None]:
    set_up_django()
    while not _server_is_ready():
        with _lock("database.lock", fcntl.LOCK_EX | fcntl.LOCK_NB) as held:
            if held:
                supervisor.end_leftovers(postgres.account_uid())
                with _migrated():
                    yield
                return
        time.sleep(0.05)
    if not (outside_database_url() or (socket_dir() / ".s.PGSQL.5432").exists()):
        raise SetupError(
            "The running server has no embedded database. Set SIGNOFF_DATABASE_URL as it is set there."
        )
    yield


def disconnect() -> None:
    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


def _server_is_ready() -> bool:
    with _lock("ready.lock", fcntl.LOCK_SH | fcntl.LOCK_NB) as held:
        return not held


@contextmanager
def _lock(name: str, operation: int) -> Iterator[bool]:
    with (data_dir() / name).open("a") as file:
        try:
            fcntl.flock(file, operation)
            held = True
        except BlockingIOError:
            held = False
        yield held


@contextmanager
def _migrated() -> Iterator[list[supervisor.Child]]:
    with ExitStack() as stack:
        children = [] if outside_database_url() else [stack.enter_context(postgres.running())]
        stack.callback(disconnect)
        _migrate()
        yield children


def _migrate() -> None:
    # A direct connection fails at once with the cause, where the pool would only time out.
    with psycopg.connect(database_url(), autocommit=True, connect_timeout=10) as guard:
        major = guard.info.server_version // 10_000
        if major < OLDEST_POSTGRES:
            raise SetupError(f"The database is Postgres {major}; Signoff needs {OLDEST_POSTGRES} or newer.")
        if (encoding := guard.info.parameter_status("server_encoding")) != "UTF8":
            raise SetupError(f"The database's encoding is {encoding}. Create it with ENCODING 'UTF8'.")
        # Other machines may be starting on the same outside database.
        guard.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            if guard.execute(_MAY_CREATE).fetchone() != (True,):
                raise SetupError(
                    f"The role {guard.info.user} may not create tables. Make it the database's owner."
                )
            call_command("migrate", interactive=False, verbosity=0)
