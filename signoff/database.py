"""Gets `serve` and the other commands a migrated database, whichever of them comes first.

Three lock files in the data folder settle who runs what. The kernel frees them however their holder ends.

    serve.lock      one `serve` per folder
    database.lock   its holder runs the embedded server: `serve`, or a command while no server runs
    ready.lock      `serve` holds it while the database is migrated and open to commands
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import django
from django.db import connection

from signoff import postgres, schema, sharing, supervisor
from signoff.datadir import SetupError, data_dir, outside_database_url, socket_dir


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
def for_command(check_first: Callable[[], None] = lambda: None) -> Iterator[None]:
    """`check_first` sees the database before anything here could migrate it, and may refuse it."""
    set_up_django()
    if outside_database_url():
        try:
            with schema.guarded() as guard:
                check_first()
                # Upgrading is a decision, which a command from a newer install must not take in passing.
                _prepare(guard, may_migrate=not schema.compared()[0])
            yield
        finally:
            disconnect()
        return
    while not _server_is_ready():
        with _lock("database.lock", fcntl.LOCK_EX | fcntl.LOCK_NB) as held:
            if held:
                supervisor.end_leftovers(postgres.account_uid())
                with _migrated(check_first):
                    yield
                return
        time.sleep(0.05)
    if not (socket_dir() / ".s.PGSQL.5432").exists():
        raise SetupError(
            "The running server has no embedded database. Set SIGNOFF_DATABASE_URL as it is set there."
        )
    yield


@contextmanager
def for_process(*, may_upgrade: bool = False) -> Iterator[None]:
    """Joins the processes on an outside database, if this one has their version and their data folder."""
    with ExitStack() as stack:
        stack.callback(disconnect)
        with schema.guarded() as guard:
            _prepare(guard, may_migrate=may_upgrade)
            sharing.check_signing_keys(guard)
            stack.enter_context(sharing.present())
        connection.close()
        yield


def upgrade(*, new_secret_key: bool = False) -> int:
    with schema.guarded() as guard:
        return _prepare(guard, may_migrate=True, new_secret_key=new_secret_key)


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
def _migrated(check_first: Callable[[], None] = lambda: None) -> Iterator[list[supervisor.Child]]:
    with ExitStack() as stack:
        if outside_database_url():
            stack.enter_context(for_process(may_upgrade=True))
            yield []
        else:
            server = stack.enter_context(postgres.running())
            stack.callback(disconnect)
            check_first()
            upgrade(new_secret_key=True)  # The key lies beside this database, so it can't be a stranger's.
            yield [server]


def _prepare(guard: schema.Guard, *, may_migrate: bool, new_secret_key: bool = False) -> int:
    """Returns how many migrations it applied."""
    had, lacking = schema.compared()
    if lacking and not may_migrate:
        state = "is behind this version of Signoff" if had else "is empty"
        raise SetupError(f"The database {state}. Run `signoff migrate` first.")
    if lacking and (count := sharing.others_running(guard)):
        raise SetupError(
            f"The database needs migrating, but processes are using it ({count}). Stop them first."
        )
    if not new_secret_key:
        sharing.check_secret_key(guard)  # Before migrating, which may read or write stored secrets
    if outside_database_url():
        sharing.check_same_folder(guard)
    if lacking:
        schema.migrate(guard)
    sharing.keep_secret_key(guard)
    return lacking
