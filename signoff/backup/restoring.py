"""Restoring a backup. A marker closes the data folder, and the database is filled in one transaction."""

import os
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import psycopg
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from signoff import database, datadir, postgres, schema
from signoff.backup import archive, tables
from signoff.backup.archive import Backup
from signoff.datadir import SetupError

if TYPE_CHECKING:
    from signoff.backup.aftermath import Report


def restore(path: Path, *, current: bool) -> "Report":
    folder = datadir.data_dir_path()
    if folder in path.resolve().parents:
        raise SetupError(f"Move {path.name} out of {folder}, which must be empty.")
    _require_empty_folder(folder)
    if datadir.outside_database_url():
        with schema.connect() as outside:
            _require_empty_database(outside)
    with archive.opened(path) as backup, ExitStack() as stack:
        datadir.restoring = True
        stack.enter_context(database.only_server())
        _require_empty_folder(folder)
        marker = folder / datadir.RESTORE_MARKER
        with ExitStack() as undoing:
            undoing.callback(marker.unlink, missing_ok=True)
            undoing.callback(_clear, folder)
            services = undoing.enter_context(ExitStack())
            _write(marker, [])
            _clear(folder)  # of an earlier attempt
            for name in backup.manifest.files:
                _write(folder / name, backup.file(name))
            database.set_up_django()
            _require_known_schema(backup.manifest)
            if not datadir.outside_database_url():
                services.enter_context(postgres.running())
            services.callback(database.disconnect)
            # A server that starts on another machine waits for this, and so sees all of the restore or none.
            services.enter_context(schema.guarded())
            with transaction.atomic():
                report = _fill(backup, current)
                # A commit whose reply is lost may have happened, so from here on the keys stay.
                stack.enter_context(services.pop_all())
                undoing.pop_all()
        marker.unlink()
        _sync(folder)
        report.seal()
    return report


def _fill(backup: Backup, current: bool) -> "Report":
    from signoff.backup import aftermath

    manifest, target = backup.manifest, connection.connection
    tables.prepare(target)
    _require_empty_database(target)
    try:
        executor = MigrationExecutor(connection)
        whole = executor.migration_plan(executor.loader.graph.leaf_nodes())
        then = [step for step in whole if (step[0].app_label, step[0].name) in manifest.migrations]
        executor.migrate([], plan=then)
        ours = [table for table in tables.listed(target) if table != tables.MIGRATIONS]
        if missing := [table for table in ours if table not in manifest.tables]:
            raise SetupError(f"The backup lacks the table {missing[0]}. Nothing was changed.")
        with tables.loading(target, ours):
            for table in ours:
                tables.copy_in(target, table, manifest.tables[table], backup.table(table))
        tables.set_sequences(target, manifest.sequences)
        call_command("migrate", interactive=False, verbosity=0)
    except (psycopg.Error, DatabaseError) as error:
        cause = str(error).partition("\n")[0]  # The rest would quote rows.
        raise SetupError(f"The database did not take the backup: {cause}. Nothing was changed.") from None
    report = aftermath.make_safe(manifest.taken_at, current=current)
    report.migrations = len(whole) - len(then)
    report.foreign_tables = [table for table in manifest.tables if table not in ours]
    return report


def _require_known_schema(manifest: archive.Manifest) -> None:
    if not set(manifest.migrations) <= set(MigrationLoader(None).disk_migrations):
        raise archive.too_new(manifest.release)


def _require_empty_database(target: tables.Database) -> None:
    if found := list(tables.listed(target)):
        raise SetupError(
            f"The database {target.info.dbname} is not empty: it has the table {found[0]}. "
            "Create a new one, and name it in SIGNOFF_DATABASE_URL. Nothing was changed."
        )


def _contents(folder: Path) -> list[Path]:
    ignored = (*datadir.NOT_DATA, datadir.RESTORE_MARKER)
    return sorted(path for path in folder.iterdir() if path.suffix != ".lock" and path.name not in ignored)


def _require_empty_folder(folder: Path) -> None:
    if not folder.is_dir():
        return
    datadir.own_status(folder)
    if not (folder / datadir.RESTORE_MARKER).exists() and (found := _contents(folder)):
        raise SetupError(
            f"{folder} is not empty: it holds {found[0].name}. "
            "Set SIGNOFF_DATA_DIR to a new folder, or move this one away. Nothing was changed."
        )


def _clear(folder: Path) -> None:
    for path in _contents(folder):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        _sync(path.parent)
    except OSError as error:
        raise SetupError(f"Can't write {path}: {error.strerror}.") from None


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
