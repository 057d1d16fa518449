"""Claude's built-in file tools. Any other tool is opaque."""

from collections.abc import Sequence
from typing import Any

from effects import paths
from effects.analysis import Analysis
from effects.findings import Findings
from effects.shell import analyse_shell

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


def analyse(
    tool: str,
    input: dict[str, Any],
    cwd: str | None = None,
    schema: Any = None,
    *,
    observed: Any = None,
    annotations: Any = None,
    private_folders: Sequence[str] = (),
) -> Analysis:
    findings = Findings(cwd, private_folders)
    path_field, verb, words, _ = _FILE_TOOLS.get(tool, ("", "", "", []))
    path = input.get(path_field, "." if path_field == "path" else None)
    if tool == "Bash" and isinstance(input.get("command"), str):
        analyse_shell(findings, input["command"])
    elif verb and isinstance(path, str):
        path = paths.resolve(path, findings.cwd)
        findings.add(verb, f"{words} {{}}", path)
        findings.check_path(verb, path, "tree")
    else:
        findings.unknown("Calls {}", tool)
    return findings.analysis(input)
