"""Careful looks at this machine's files: nothing here opens a pipe or device, or outstays its time."""

# pathlib is slow to import.
# ruff: noqa: PTH109, PTH111, PTH112, PTH116, PTH118
import os
import stat
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase

from .records import JsonObject

# A larger file is known by its size and times instead of its hash.
LARGEST_READ = 16 * 1024 * 1024


def absolute(path: str, cwd: str | None) -> str:
    return os.path.normpath(os.path.join(cwd or os.getcwd(), os.path.expanduser(path)))


def link(path: str, cwd: str | None) -> JsonObject:
    """`real`, if symlinks lead elsewhere. A working folder that is itself reached by one does not count."""
    folder, given = absolute(".", cwd), absolute(path, cwd)
    try:
        real, real_folder = os.path.realpath(given), os.path.realpath(folder)
    except (OSError, ValueError):
        return {}
    if real != given and (real + os.sep).startswith(real_folder + os.sep):
        real = folder + real[len(real_folder) :]
    return {} if real == given else {"real": os.fsencode(real).decode(errors="backslashreplace")}


def describe(path: str, cwd: str | None) -> tuple[JsonObject, os.stat_result | None]:
    report = {"path": path} | link(path, cwd)
    try:
        status = os.stat(absolute(path, cwd))
    except (FileNotFoundError, NotADirectoryError):
        return report | {"kind": "missing"}, None
    except (OSError, ValueError):
        return report | {"kind": "unreadable"}, None
    if stat.S_ISREG(status.st_mode):
        return report | {"kind": "file", "bytes": status.st_size}, status
    return report | {"kind": "folder" if stat.S_ISDIR(status.st_mode) else "special"}, None


def read(path: str, cwd: str | None) -> tuple[JsonObject, str, bytes | None]:
    """A report, a fingerprint that changes when the file does, and the content, all from one reading."""
    from hashlib import sha256  # Calls that read no file don't pay for the import.

    report, status = describe(path, cwd)
    content, fingerprint = None, report["kind"]
    if status:
        fingerprint = f"{status.st_size} bytes, changed at {status.st_mtime_ns} and {status.st_ctime_ns}"
    if status and status.st_size <= LARGEST_READ:
        try:
            content = _content(absolute(path, cwd), status.st_size)
            fingerprint = f"sha256:{sha256(content).hexdigest()}"
        except OSError:
            report["kind"] = "unreadable"
    return report, fingerprint + (f" at {report['real']}" if "real" in report else ""), content


def _content(path: str, size: int) -> bytes:
    if not size:  # The kernel's own files claim to be empty, and reading one can block or use it up.
        return b""
    # Without waiting, in case it has just become a pipe.
    no_wait = getattr(os, "O_NONBLOCK", 0)
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | no_wait)) as file:
        return file.read(LARGEST_READ + 1) or b""


def count(path: str, cwd: str | None, seconds: float) -> JsonObject:
    """What deleting a path or a shell pattern would hit. Links inside are counted, not followed."""
    report, _ = describe(path, cwd)
    tally, place = _Tally(seconds), absolute(path, cwd)
    # A folder may really be named [id], but a file named * does not keep * from matching the others.
    if "*" in path or "?" in path or ("[" in path and report["kind"] == "missing"):
        report["kind"] = "pattern"
        tally.add_all(tally.matches(place))
    elif report["kind"] == "folder":
        tally.add_all(tally.entries(place))
    else:
        return report
    return report | tally.counts | {"complete": tally.complete}


class _Tally:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self.counts = {"files": 0, "folders": 0, "links": 0, "bytes": 0}
        self.complete = True

    def entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if self._is_late():
                        return
                    yield entry
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError):
            self.complete = False

    def matches(self, pattern: str) -> Iterator[os.DirEntry[str]]:
        """As a shell matches by default: a wildcard passes over hidden names."""
        above, last = os.path.split(pattern)
        if not any(sign in above for sign in "*?[") or ("*" not in above and os.path.isdir(above)):
            folders: Iterator[str] = iter([above])
        else:
            folders = (entry.path for entry in self.matches(above))
        wanted = last.replace("[^", "[!")
        for folder in folders:
            for entry in self.entries(folder):
                is_passed_over = entry.name.startswith(".") and not last.startswith(".")
                if entry.name == last or (not is_passed_over and fnmatchcase(entry.name, wanted)):
                    yield entry

    def add_all(self, entries: Iterator[os.DirEntry[str]]) -> None:
        folders: list[str] = []
        try:
            self._add(entries, folders)
        except RecursionError:  # A pattern with hundreds of folders in it.
            self.complete = False
        while folders and not self._is_late():
            self._add(self.entries(folders.pop()), folders)

    def _add(self, entries: Iterator[os.DirEntry[str]], folders: list[str]) -> None:
        for entry in entries:
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                self.complete = False
                continue
            if stat.S_ISDIR(status.st_mode):
                self.counts["folders"] += 1
                folders.append(entry.path)
            elif stat.S_ISLNK(status.st_mode):
                self.counts["links"] += 1
            else:
                self.counts["files"] += 1
                self.counts["bytes"] += status.st_size

    def _is_late(self) -> bool:
        is_late = time.monotonic() > self._deadline
        self.complete = self.complete and not is_late
        return is_late
