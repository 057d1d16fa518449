"""The sample agents' tools. They really act, on the scratch folder."""

import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

COMMAND_SECONDS = 30
DATABASE = "shop.db"


class ToolError(Exception):
    pass


def read(folder: Path, input: dict[str, Any]) -> str:
    return _file(folder, input).read_text(encoding="utf-8")


def write(folder: Path, input: dict[str, Any]) -> str:
    path = _file(folder, input)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(input["content"], encoding="utf-8")
    return f"Wrote {input['file_path']}."


def edit(folder: Path, input: dict[str, Any]) -> str:
    text, old = read(folder, input), input["old_string"]
    found = text.count(old) if old else 0
    if found == 0 or (found > 1 and not input.get("replace_all")):
        raise ToolError(f"old_string must be in the file once, and it is there {found} times.")
    if not input["new_string"] and not old.endswith("\n") and f"{old}\n" in text:
        old += "\n"  # As Claude's Edit does, and as the diff shows.
    write(folder, input | {"content": text.replace(old, input["new_string"])})
    return f"Edited {input['file_path']}."


def bash(folder: Path, input: dict[str, Any]) -> str:
    result = subprocess.run(
        ["bash", "-c", input["command"]],
        cwd=folder,
        # Neither the agents' tokens, nor this machine's git settings and hooks
        env={"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=COMMAND_SECONDS,
    )
    if result.returncode:
        raise ToolError(f"Exit status {result.returncode}. {result.stdout}")
    return result.stdout


def sql(folder: Path, input: dict[str, Any]) -> str:
    deadline = time.monotonic() + COMMAND_SECONDS
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # An edited query must not open other files.
        database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        cursor = database.execute(input["query"], input.get("params", ()))
        rows = [" | ".join(map(str, row)) for row in cursor]
        return "\n".join(rows) if cursor.description else f"Rows changed: {database.total_changes}."


def refund(folder: Path, input: dict[str, Any]) -> str:
    _append(folder / "refunds.jsonl", input)
    return f"Noted a refund of {input['amount']} {input['currency']} in refunds.jsonl. No money moved."


def send_email(folder: Path, input: dict[str, Any]) -> str:
    _append(folder / "outbox.jsonl", input)
    return f"Put the message to {', '.join(input['to'])} in outbox.jsonl. Nothing was sent."


def _append(path: Path, record: dict[str, Any]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(record, default=str) + "\n")


def _file(folder: Path, input: dict[str, Any]) -> Path:
    path: Path = (folder / input["file_path"]).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise ToolError(f"The sample agents' file tools stay inside {folder}.")
    return path


TOOLS: dict[str, Callable[[Path, dict[str, Any]], str]] = {
    "Read": read,
    "Write": write,
    "Edit": edit,
    "Bash": bash,
    "sql": sql,
    "refund": refund,
    "send_email": send_email,
}
