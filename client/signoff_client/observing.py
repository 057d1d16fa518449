"""What this machine tells the server about a call's files: `preconditions` to bind it, `observed` to show.

The client parses no command. For those, the server says where to look.
"""

import json
import re
import time
from typing import NamedTuple

from . import disk, exact_json
from .exchange import MAX_REQUEST_BYTES
from .records import Call, JsonObject, ToolCall

SHELL_TOOLS = ("Bash", "Monitor")
CHANGED_PATH = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
READ_PATH = {"Read": "file_path", "Grep": "path"}

MOST_PATHS = 20
COUNTING_SECONDS = 0.5
CONTEXT_LINES = 3
MOST_CONTENT_BYTES = 1024 * 1024

# The server masks what it shows, but the likeliest secrets should not travel at all.
SECRET_PATH = re.compile(
    r"(^|[/\\])\.(env|ssh|aws|gnupg|kube|netrc|npmrc|pypirc|pgpass)|\.(env|pem|key|tfvars|tfstate)$"
    r"|(^|[/\\._-])(secrets?|credentials?)([/\\]|$|\.(json|ya?ml|toml|ini|txt)$)",
    re.IGNORECASE,
)


class Sight(NamedTuple):
    preconditions: JsonObject
    observed: JsonObject


def needs_disk(request: ToolCall) -> bool:
    return request.tool in CHANGED_PATH or any((request.inspect or {}).values())


def look(request: ToolCall) -> Sight:
    if request.elsewhere:
        return Sight({}, {})
    if path := _path(request.input, CHANGED_PATH.get(request.tool)):
        report, fingerprint, content = disk.read(path, request.cwd)
        if report["kind"] == "file":
            report |= _for_a_diff(request, report, content)
        return Sight({f"file {path}": fingerprint}, {"file": report})
    if path := _path(request.input, READ_PATH.get(request.tool)):
        real = disk.link(path, request.cwd)
        return Sight({}, {"file": {"path": path} | real} if real else {})

    sight = Sight({}, {})
    scripts, deletes = ((request.inspect or {}).get(name, [])[:MOST_PATHS] for name in ("scripts", "deletes"))
    for script in scripts:
        report, sight.preconditions[f"script {script}"], _ = disk.read(script, request.cwd)
        sight.observed.setdefault("scripts", []).append(report)
    deadline = time.monotonic() + COUNTING_SECONDS
    for done, target in enumerate(deletes):
        share = (deadline - time.monotonic()) / (len(deletes) - done)
        sight.observed.setdefault("deletes", []).append(disk.count(target, request.cwd, share))
    return sight


def look_again(call: Call) -> JsonObject:
    """The present values of the preconditions that `look` gave this call, perhaps in another process."""
    facts = {}
    for name, earlier in (call.preconditions or {}).items():
        kind, _, path = name.partition(" ")
        if kind == "script" and call.tool in SHELL_TOOLS:
            facts[name] = disk.read(path, call.cwd)[1]
        elif kind == "file" and call.tool in CHANGED_PATH:
            # After an edit that names another file, this one no longer matters.
            target = _path(call.input, CHANGED_PATH[call.tool]) or path
            is_target = disk.absolute(target, call.cwd) == disk.absolute(path, call.cwd)
            facts[name] = disk.read(path, call.cwd)[1] if is_target else earlier
    return facts


def _path(input: JsonObject, field: str | None) -> str | None:
    """Trimmed, as Claude's tools trim it. None if no file can have that name."""
    path = input.get(field) if field and isinstance(input, dict) else None
    if not isinstance(path, str) or "\0" in path or len(path) > 4096:
        return None
    return path.replace("\ufeff", " ").strip()


def _for_a_diff(request: ToolCall, report: JsonObject, content: bytes | None) -> JsonObject:
    """No more of the file than the diff needs."""
    if content is None:
        return {"withheld": "large"}
    places = (disk.absolute(report["path"], request.cwd), report.get("real", ""))
    if any(map(SECRET_PATH.search, places)) or b"PRIVATE KEY-----" in content:
        return {"withheld": "secret"}
    try:
        text = content.decode()
        if request.tool == "Edit":
            part = _excerpts(text, request.input.get("old_string"))
        else:
            part = {"text": text} if request.tool == "Write" else _cell(text, request.input.get("cell_id"))
        size = len(json.dumps(part, ensure_ascii=False).encode())
    except UnicodeError:
        return {"withheld": "binary"}
    # The report must never be what makes a call too large to submit.
    rest = exact_json.dumps([request.input, request.goal, request.reason, request.schema, request.evidence])
    room = min(MOST_CONTENT_BYTES, MAX_REQUEST_BYTES - len(rest) - 64 * 1024)
    return part if size <= room else {"withheld": "large"}


def _excerpts(text: str, old: object) -> JsonObject:
    """The lines around every place where the old text occurs."""
    from hashlib import sha256

    if not isinstance(old, str) or not old:
        return {}
    text, old = text.replace("\r\n", "\n"), old.replace("\r\n", "\n")
    spans: list[list[int]] = []
    total, found = 0, text.find(old)
    while found >= 0 and total <= MOST_CONTENT_BYTES:
        start, end = found, found + len(old)
        # One line more than the context: the edit may join the next line to its own.
        for _ in range(CONTEXT_LINES + 2):
            end = text.find("\n", end) + 1 or len(text)
        for _ in range(CONTEXT_LINES + 1):
            start = text.rfind("\n", 0, max(start, 0))
        if spans and start + 1 <= spans[-1][1]:
            total += end - spans[-1][1]
            spans[-1][1] = end
        else:
            total += end - start - 1
            spans.append([start + 1, end])
        # Once for each line, however often the text occurs in it.
        line_end = text.find("\n", found) + 1 or len(text)
        found = text.find(old, max(found + 1, line_end - len(old) + 1))
    excerpts, line, at = [], 1, 0
    for start, end in spans:
        line, at = line + text.count("\n", at, start), start
        excerpts.append({"line": line, "text": text[start:end]})
    return {"excerpts": excerpts, "around": sha256(old.encode()).hexdigest()}


def _cell(notebook: str, id: object) -> JsonObject:
    """Claude names a cell by its id, or else as `cell-N` by its place."""
    try:
        cells = json.loads(notebook)["cells"]
        named = [cell for cell in cells if cell.get("id") == id]
        named += [cell for place, cell in enumerate(cells) if f"cell-{place}" == id]
        return {"cell": {"id": id, "text": "".join(named[0]["source"])}} if id else {}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
