"""Taking a backup: one snapshot of the database, and the keys as they were at that moment."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import psycopg
from django.utils import timezone

from accounts.models import Workspace
from audit import sealer
from signoff import datadir
from signoff.backup import archive, tables

LARGEST_KEY_FILE = 1024 * 1024


class Taken(NamedTuple):
    manifest: archive.Manifest
    warnings: list[str]


def take(file: IO[bytes]) -> Taken:
    warnings: list[str] = []
    with psycopg.connect(datadir.database_url()) as snapshot, archive.writer(file) as writer:
        snapshot.isolation_level, snapshot.read_only = psycopg.IsolationLevel.REPEATABLE_READ, True
        while (keys := _begin(snapshot, warnings)) is None:
            snapshot.rollback()
        taken_at, listed = timezone.now(), tables.listed(snapshot)
        tables.keep_unaltered(snapshot, listed)
        del listed[tables.MIGRATIONS]
        for name, content in keys.items():
            writer.add_file(name, content)
        for table, columns in listed.items():
            with writer.add_table(table) as member:
                tables.copy_out(snapshot, table, columns, member)
        migrations = snapshot.execute(f"SELECT app, name FROM {tables.MIGRATIONS} ORDER BY id").fetchall()
        manifest = archive.Manifest(
            archive.FORMAT,
            archive.this_release(),
            taken_at,
            migrations,
            listed,
            tables.sequences(snapshot),
            list(keys),
        )
        writer.finish(manifest)
    return Taken(manifest, warnings)


def _begin(snapshot: tables.Database, warnings: list[str]) -> dict[str, bytes] | None:
    """Starts the snapshot and reads the keys while nothing is signed. None if a workspace came between."""
    workspaces = dict(Workspace.objects.values_list("pk", "name"))
    with sealer.held_still(workspaces) as problems:
        tables.prepare(snapshot)
        if {id for (id,) in snapshot.execute("SELECT id FROM accounts_workspace")} != set(workspaces):
            return None
        keys, folder = {}, datadir.data_dir()
        try:
            for path in _kept_files(folder):
                if path.stat().st_size > LARGEST_KEY_FILE:
                    warnings.append(f"{path} is too large to be a key, and was left out.")
                else:
                    keys[str(path.relative_to(folder))] = path.read_bytes()
        except OSError as error:
            raise datadir.SetupError(f"Can't read {error.filename}: {error.strerror}.") from None
    warnings += [f"The audit log of {workspaces[id]} does not fit its keys. {why}" for id, why in problems]
    return keys


def _kept_files(folder: Path) -> Iterator[Path]:
    """All but what is known not to be needed, so that no kind of key can be forgotten."""
    for path in sorted(folder.iterdir()):
        name = path.name
        if name.startswith(".") or name in datadir.NOT_DATA or path.suffix in (".lock", ".log"):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and name != "demo" and not (path / "PG_VERSION").exists():
            yield from _kept_files(path)
