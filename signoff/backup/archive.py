"""A backup is a ZIP file: a manifest, the data folder's keys, and each table in COPY's text format."""

import importlib.metadata
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import IO, Annotated

import msgspec

from signoff.datadir import SetupError

FORMAT = 1
MANIFEST = "signoff-backup.json"
CHUNK = 1024 * 1024
LARGEST_MANIFEST = 64 * 1024 * 1024
# What zipfile raises depends on which byte is wrong.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class Stamp(msgspec.Struct):
    """The fields that every release can read."""

    format: int
    release: str


class Manifest(Stamp):
    taken_at: Annotated[datetime, msgspec.Meta(tz=True)]
    migrations: list[tuple[str, str]]
    # Each with its columns.
    tables: dict[str, list[str]]
    sequences: dict[str, int]
    files: list[str]


def this_release() -> str:
    return importlib.metadata.version("signoff")


def too_new(release: str) -> SetupError:
    return SetupError(
        f"This backup is from a newer Signoff (release {release[:40]!a}; this is {this_release()}). "
        "Restore it with the one that made it, or a later one."
    )


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add_file(self, name: str, content: bytes) -> None:
        self._archive.writestr(f"files/{name}", content)

    def add_table(self, name: str) -> IO[bytes]:
        member = self._archive.open(f"tables/{name}", "w", force_zip64=True)
        return io.BufferedWriter(member, CHUNK)

    def finish(self, manifest: Manifest) -> None:
        """Last of all, so that what a failed backup left in a pipe is no backup."""
        self._archive.writestr(MANIFEST, msgspec.json.encode(manifest))


@contextmanager
def writer(file: IO[bytes]) -> Iterator[Writer]:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        yield Writer(archive)


class Backup:
    """One that has been read through once, and found whole."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        with archive.open(MANIFEST) as member:
            text = member.read(LARGEST_MANIFEST)
        stamp = msgspec.json.decode(text, type=Stamp)
        if stamp.format > FORMAT or _numbers(stamp.release) > _numbers(this_release()):
            raise too_new(stamp.release)
        self.manifest = msgspec.json.decode(text, type=Manifest)
        for path in map(PurePosixPath, self.manifest.files):
            if path.is_absolute() or ".." in path.parts or not path.parts:
                raise ValueError("a file's name leads out of the data folder")
        for chunks in (*map(self.file, self.manifest.files), *map(self.table, self.manifest.tables)):
            for _ in chunks:  # A member's checksum is compared when its end is reached.
                pass

    def file(self, name: str) -> Iterator[bytes]:
        return self._chunks(f"files/{name}")

    def table(self, name: str) -> Iterator[bytes]:
        return self._chunks(f"tables/{name}")

    def _chunks(self, name: str) -> Iterator[bytes]:
        with self._archive.open(name) as member:
            while chunk := member.read(CHUNK):
                yield chunk


@contextmanager
def opened(path: Path) -> Iterator[Backup]:
    with ExitStack() as stack:
        if path.exists() and not path.is_file():
            raise SetupError(f"{path} is not an ordinary file, which a backup must be: it is read twice.")
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise SetupError(f"Can't read {path}: {error.strerror}.") from None
        try:
            backup = Backup(stack.enter_context(zipfile.ZipFile(file)))
        except _DAMAGE as error:
            raise SetupError(
                f"{path} is damaged, cut off or not a Signoff backup ({str(error)[:200]!a}). "
                "Nothing was changed."
            ) from None
        yield backup


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", release)[:3]]
