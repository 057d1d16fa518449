"""The sample agent's tools, with the names and inputs of Claude's. They really act."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

COMMAND_SECONDS = 30


class ToolError(Exception):
    pass


def read(folder: Path, input: dict[str, Any]) -> str:
    return _file(folder, input).read_text(encoding="utf-8")


def write(folder: Path, input: dict[str, Any]) -> str:
    path = _file(folder, input)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(input["content"], encoding="utf-8")
    return f"Wrote {path}."


def edit(folder: Path, input: dict[str, Any]) -> str:
    text, old = read(folder, input), input["old_string"]
    found = text.count(old) if old else 0
    if found == 0 or (found > 1 and not input.get("replace_all")):
        raise ToolError(f"old_string must be in the file once, and it is there {found} times.")
    if not input["new_string"] and not old.endswith("\n") and f"{old}\n" in text:
        old += "\n"  # As Claude's Edit does, and as the diff shows.
    write(folder, input | {"content": text.replace(old, input["new_string"])})
    return f"Edited {_file(folder, input)}."


def bash(folder: Path, input: dict[str, Any]) -> str:
    result = subprocess.run(
        ["bash", "-c", input["command"]],
        cwd=folder,
        env={"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder)},  # Not the agent's token
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=COMMAND_SECONDS,
    )
    if result.returncode:
        raise ToolError(f"Exit status {result.returncode}. {result.stdout}")
    return result.stdout


def _file(folder: Path, input: dict[str, Any]) -> Path:
    path: Path = (folder / input["file_path"]).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise ToolError(f"The sample agent's file tools stay inside {folder}.")
    return path


TOOLS: dict[str, Callable[[Path, dict[str, Any]], str]] = {
    "Read": read,
    "Write": write,
    "Edit": edit,
    "Bash": bash,
}
