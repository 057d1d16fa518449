"""The Sample Shop in its scratch folder, and the script that the agents follow there."""

import shutil
import sqlite3
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from signoff.demo.tools import DATABASE, bash, write


def load(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


@contextmanager
def in_scratch_folder() -> Iterator[Path]:
    folder = _new_folder()
    try:
        _lay_out(folder)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _new_folder() -> Path:
    """Its name is in most summaries, so it is short. Whatever already has that name is left alone."""
    for number in count(1):
        folder = Path(tempfile.gettempdir()).resolve() / ("shop" if number == 1 else f"shop{number}")
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700)
            break
    return folder


def _lay_out(folder: Path) -> None:
    shop = load("shop")
    for name, content in shop["files"].items():
        write(folder, {"file_path": name, "content": content})
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        database.executescript(shop["database"])
    if shutil.which("git"):
        bash(folder, {"command": f"set -e\n{shop['history']}"})


def runs() -> list[dict[str, Any]]:
    return [run for run in load("scenario")["runs"] if "needs" not in run or shutil.which(run["needs"])]
