"""Paths as text. Nothing here looks at a disk, so symlinks are not followed."""

import posixpath
import re
from functools import lru_cache

_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_DISK = re.compile(r"/dev/(sd|hd|vd|xvd|nvme|r?disk|mapper|mmcblk|dm-|md\d|loop)")
_TOO_WIDE = re.compile(
    r"~[^/]*|((/mnt)?/[a-z]|[a-z]:)?/?|(/var|/private/var)?/root|((/mnt)?/[a-z]|[a-z]:|/var|/usr|/export)?/(home|users)(/[^/]+)?",
    re.IGNORECASE,
)


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or bool(_WINDOWS.match(path))


@lru_cache(64)
def is_project(folder: str) -> bool:
    """Whether being inside it says anything: it is known, and neither the root nor a home folder."""
    return is_absolute(folder) and not _TOO_WIDE.fullmatch(folder)


def is_disk(path: str) -> bool:
    return bool(_DISK.match(path))


def resolve(path: str, cwd: str) -> str:
    """Absolute if `cwd` is. A leading `~` stays, since we don't know whose home it is."""
    if _WINDOWS.match(path) or _WINDOWS.match(cwd):
        path = path.replace("\\", "/")
    if not path.startswith(("/", "~")) and not _WINDOWS.match(path):
        path = f"{cwd}/{path}"
    if path.startswith("~") or _WINDOWS.match(path):
        anchor, _, rest = path.partition("/")
        rest = posixpath.normpath(rest.lstrip("/"))
        return f"{anchor}/{rest}" if rest != "." else anchor if path[0] == "~" else f"{anchor}/"
    path = posixpath.normpath(path)
    if path.startswith("~"):
        return f"./{path}"  # a file that is really named so
    return path[1:] if path.startswith("//") else path


def is_inside(path: str, folder: str) -> bool:
    if folder == ".":
        # Without a working folder, only what climbs out of it is known to be outside.
        return path != ".." and not path.startswith("../")
    return path == folder or (
        path.startswith(f"{folder.rstrip('/')}/") and "/../" not in f"{path[len(folder) :]}/"
    )
