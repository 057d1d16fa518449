"""Telling erased content from lost content. Pure, so that the offline verifier shares it."""

import sqlite3
from collections.abc import Iterator

ERASED = "content.erased"

_UNEXPLAINED = """SELECT position FROM absent WHERE NOT EXISTS (SELECT 1 FROM erasure
WHERE run = absent.run AND call = absent.call AND position > absent.position) ORDER BY position"""


class Absences:
    """An erasure is logged long after what it erases, so both wait in a temporary file, not in memory."""

    def __init__(self) -> None:
        self.count = 0
        self._file = sqlite3.connect("")
        self._file.executescript(
            """CREATE TABLE absent (position INTEGER PRIMARY KEY, run, call);
            CREATE TABLE erasure (run, call, position, PRIMARY KEY (run, call, position)) WITHOUT ROWID"""
        )

    def absent(self, position: int, run: str | None, call: str | None) -> None:
        self.count += 1
        self._file.execute("INSERT INTO absent VALUES (?, ?, ?)", (position, run or "", call or ""))

    def erasure(self, position: int, run: str | None, call: str | None) -> None:
        if run:
            self._file.execute("INSERT INTO erasure VALUES (?, ?, ?)", (run, call or "", position))

    def unexplained(self) -> Iterator[int]:
        return (position for (position,) in self._file.execute(_UNEXPLAINED))

    def close(self) -> None:
        self._file.close()
