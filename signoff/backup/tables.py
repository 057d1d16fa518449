"""Rows out of one database and into another. Migrations make the schema, so Postgres's version is free."""

import select
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from psycopg import Connection
from psycopg.sql import SQL, Composed, Identifier

Database = Connection[Any]

# The same spelling on every server, and none of the time limits that a role may have.
_SETTINGS = """SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
SET LOCAL extra_float_digits = 3; SET LOCAL client_encoding = 'UTF8'; SET LOCAL row_security = off;
SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0;
SET LOCAL idle_in_transaction_session_timeout = 0"""
# The broker's schema is left out: it holds only wake-ups, which the scheduler sends again.
_HERE = "(SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
_TABLES = f"""SELECT relname::text, ARRAY(SELECT attname::text FROM pg_attribute
  WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum)
FROM pg_class class WHERE relnamespace = {_HERE} AND relkind = 'r' AND NOT EXISTS (
  SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = class.oid AND deptype = 'e')
ORDER BY 1"""
_SEQUENCES = """SELECT sequencename::text, last_value FROM pg_sequences
WHERE schemaname = current_schema() AND last_value IS NOT NULL
AND sequencename <> 'django_migrations_id_seq'"""
_FOREIGN_KEYS = f"""SELECT relname, conname, pg_get_constraintdef(key.oid)
FROM pg_constraint key JOIN pg_class class ON class.oid = conrelid
WHERE contype = 'f' AND relnamespace = {_HERE}"""
MIGRATIONS = "django_migrations"


def prepare(database: Database) -> None:
    """At the start of a transaction."""
    database.execute(_SETTINGS)


def listed(database: Database) -> dict[str, list[str]]:
    """The tables, each with its columns."""
    return dict(database.execute(_TABLES).fetchall())


def sequences(database: Database) -> dict[str, int]:
    return dict(database.execute(_SEQUENCES).fetchall())


def keep_unaltered(database: Database, tables: Iterable[str]) -> None:
    """Holds up a migration, and no ordinary write."""
    database.execute(SQL("LOCK {} IN ACCESS SHARE MODE").format(_names(tables)))


def copy_out(database: Database, table: str, columns: list[str], file: IO[bytes]) -> None:
    statement = SQL("COPY {} ({}) TO STDOUT").format(Identifier(table), _names(columns))
    with database.cursor().copy(statement) as copy:
        for row in copy:
            file.write(row)


def copy_in(database: Database, table: str, columns: list[str], chunks: Iterable[bytes]) -> None:
    statement = SQL("COPY {} ({}) FROM STDIN").format(Identifier(table), _names(columns))
    with database.cursor().copy(statement) as copy:
        for chunk in chunks:
            copy.write(chunk)
            while database.pgconn.flush():  # Or libpq would gather all that the server is not ready for.
                select.select([], [database.fileno()], [], 1)


def set_sequences(database: Database, values: dict[str, int]) -> None:
    for name, value in values.items():
        database.execute("SELECT setval(to_regclass(quote_ident(%s)), %s)", [name, value])


@contextmanager
def loading(database: Database, tables: list[str]) -> Iterator[None]:
    """Empties them of what migrations put there. Rows then load in any order, and set off no trigger."""

    def alter(table: str, change: str, *names: str) -> None:
        database.execute(SQL(f"ALTER TABLE {{}} {change}").format(*map(Identifier, (table, *names))))

    database.execute("SET CONSTRAINTS ALL IMMEDIATE")  # A table with checks outstanding can't be altered.
    foreign_keys = database.execute(_FOREIGN_KEYS).fetchall()
    for table, name, _ in foreign_keys:
        alter(table, "DROP CONSTRAINT {}", name)
    for table in tables:
        alter(table, "DISABLE TRIGGER USER")
    database.execute(SQL("TRUNCATE {}").format(_names(tables)))
    yield
    database.execute(SQL("ANALYZE {}").format(_names(tables)))
    for table in tables:
        alter(table, "ENABLE TRIGGER USER")
    for table, name, definition in foreign_keys:
        alter(table, f"ADD CONSTRAINT {{}} {definition}", name)


def _names(names: Iterable[str]) -> Composed:
    return SQL(", ").join(map(Identifier, names))
