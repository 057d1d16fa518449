"""Claude's built-in file tools. Any other tool is opaque."""

import posixpath
import re
from typing import Any

from effects.analysis import Analysis, Effect
from effects.text import one_line

_SECRET = re.compile(
    r"(^|/)(\.env(\.[^/]*)?|\.ssh|\.aws|\.gnupg|\.kube|\.netrc|\.pgpass|\.npmrc|\.pypirc|\.git-credentials|"
    r"id_[a-z0-9]+|[^/]*(secret|credential)[^/]*|[^/]*\.(pem|key|p12)|shadow|environ|signoff)(/|$)",
    re.IGNORECASE,
)
# tool: (the field with the path, verb, words, the other required fields)
_FILE_TOOLS = {
    "Read": ("file_path", "read", "Reads", []),
    "Glob": ("path", "read", "Lists files in", ["pattern"]),
    "Grep": ("path", "read", "Searches", ["pattern"]),
    "Write": ("file_path", "write", "Writes", ["content"]),
    "Edit": ("file_path", "write", "Edits", ["old_string", "new_string"]),
    "NotebookEdit": ("notebook_path", "write", "Edits", ["new_source"]),
}


def schema_of(tool: str) -> dict[str, Any] | None:
    if tool == "Bash":
        required = ["command"]
    elif tool in _FILE_TOOLS:
        path_field, _, _, others = _FILE_TOOLS[tool]
        required = others if path_field == "path" else [path_field, *others]
    else:
        return None
    return {
        "type": "object",
        "required": required,
        "properties": {name: {"type": "string"} for name in required},
    }


def analyse(tool: str, input: dict[str, Any], cwd: str | None = None, schema: Any = None) -> Analysis:
    path_field, verb, words, _ = _FILE_TOOLS.get(tool, ("", "", "", []))
    path = input.get(path_field, "." if path_field == "path" else None)
    if not verb or not isinstance(path, str):
        command = input.get("command")
        summary = f"Runs {command}" if tool == "Bash" and isinstance(command, str) else f"Calls {tool}"
        return Analysis("opaque", one_line(summary, 200), input, [Effect("run", one_line(tool, 200))])
    path = posixpath.normpath(path if path.startswith("~") else posixpath.join(cwd or "", path))
    secret = bool(_SECRET.search(path) or (tool == "Grep" and _SECRET.search(str(input.get("glob")))))
    return Analysis(
        "read" if verb == "read" else "write",
        one_line(f"{words} {path}", 200),
        input | {path_field: path},
        [Effect(verb, path)],
        ["This path may hold secrets."] if secret else [],
        secret,
    )
