"""The data folder: where the generated keys and the embedded database live. No Django here."""

import hmac
import os
import re
import secrets
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

DATABASE_NAME = DATABASE_USER = "signoff"
# A socket's whole path must fit in 103 bytes on macOS, and Postgres adds "/.s.PGSQL.5432".
LONGEST_SOCKET_DIR = 88
LAST_ADDRESS = "address"
# What a data folder may hold and still be empty.
NOT_DATA = ("socket", "lost+found", LAST_ADDRESS)
RESTORE_MARKER = "restore.unfinished"
# True only in the process of `signoff restore`, the one that may use a folder which has the marker.
restoring = False


class SetupError(Exception):
    """Signoff can't start as it is set up. The message is one line for whoever runs it."""


def data_dir_path() -> Path:
    given = os.environ.get("SIGNOFF_DATA_DIR", "").strip()
    return (Path(given).expanduser() if given else user_data_path("signoff")).resolve()


def data_dir() -> Path:
    """The data folder, made if it is missing and closed to other users."""
    folder = private_folder(data_dir_path())
    if not restoring and (folder / RESTORE_MARKER).exists():
        raise SetupError(
            f"A restore into {folder} is under way or was interrupted, so its data can't be used. "
            "Wait for it, or run `signoff restore` again."
        )
    return folder


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = own_status(path).st_mode
        if mode & stat.S_ISVTX:
            raise SetupError(f"{path} is shared with other users. Give Signoff a folder of its own.")
        if mode & 0o077:
            path.chmod(0o700)
    except FileExistsError:
        raise SetupError(f"Can't keep data in {path}: it is not a folder.") from None
    except OSError as error:
        raise SetupError(f"Can't keep data in {path}: {error.strerror}.") from None
    return path


def own_status(path: Path) -> os.stat_result:
    """Refuses what another user made, links included, since they could have planted it."""
    status = path.lstat()
    if status.st_uid != os.geteuid():
        raise SetupError(
            f"{path} belongs to another user (uid {status.st_uid}). "
            "Run Signoff as that user, or set SIGNOFF_DATA_DIR to a folder of your own."
        )
    return status


def secret_key() -> str:
    path = data_dir() / "secret_key"
    if not path.exists():
        # A link appears whole and never replaces a file, so racing processes agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".new-key-") as draft:
            draft.write(secrets.token_urlsafe(48) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    own_status(path)
    key = path.read_text().strip()
    if not key:
        raise SetupError(f"{path} is empty. Restore it from a backup, or delete it to get a new key.")
    return key


def socket_dir() -> Path:
    """Where the embedded server listens. Its parent is always private, which is what keeps others out."""
    folder = data_dir()
    inside = folder / "socket"
    # libpq reads a comma as "next host", and Postgres gives quotes and spaces a meaning too.
    if len(bytes(inside)) <= LONGEST_SOCKET_DIR and re.fullmatch(r"[\w./@+-]+", str(inside)):
        return inside
    # Not TMPDIR, which can be long and can differ between two shells of one user.
    name = hmac.new(secret_key().encode(), b"socket:" + bytes(folder), "sha256").hexdigest()[:24]
    return private_folder(Path("/tmp") / f"signoff-{name}") / "socket"


def outside_database_url() -> str:
    return os.environ.get("SIGNOFF_DATABASE_URL", "").strip()


def database_url() -> str:
    """A URL or keyword string for libpq. It is known before the embedded server runs."""
    import psycopg.conninfo  # Slow to import, and not every command needs it.

    if url := outside_database_url():
        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # Its message would quote the password.
            example = "postgresql://user:password@host/signoff"
            raise SetupError(
                f"SIGNOFF_DATABASE_URL must look like {example}, with %20 for a space."
            ) from None
        return url
    host = str(socket_dir())
    return psycopg.conninfo.make_conninfo(host=host, port=5432, dbname=DATABASE_NAME, user=DATABASE_USER)
