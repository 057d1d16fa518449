"""What the agent's machine says of its files, put into words. docs/client.md gives the shape of `observed`.

A report counts only for the path that it names, so that a reviewer's edit never inherits another file's.
"""

from typing import Any

from effects import paths
from effects.findings import Exposes
from effects.tools.fields import as_object
from effects.tools.use import Use

MOST_REPORTS = 20
LONGEST_SENTENCE = 600

Report = dict[str, Any]

_KINDS = {
    "missing": "does not exist",
    "folder": "is a folder",
    "special": "is a device, pipe or socket",
    "unreadable": "could not be read",
}


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def number(report: Report, name: str) -> int:
    value = report.get(name)
    return value if type(value) is int and 0 <= value < 10**20 else 0


def text(report: Report, name: str) -> str | None:
    value = report.get(name)
    return value if isinstance(value, str) else None


def file_report(use: Use, path: str, verb: str, exposes: Exposes) -> Report | None:
    report = as_object(use.observed.get("file"))
    if _place(use, report, "path") != path:
        return None
    link = _link(use, report, path, verb, exposes)
    if verb != "read" and report.get("kind") != "file":
        use.reported.append(f"{path}{link} {_state(report)}.")
    elif link:
        use.reported.append(f"{path} leads to {_place(use, report, 'real')}.")
    return report


def describe_scripts_and_deletes(use: Use) -> None:
    if not use.observed:
        return
    findings = use.findings
    for name, verb, wanted in (("scripts", "run", findings.scripts), ("deletes", "delete", findings.deletes)):
        given = use.observed.get(name)
        given = given[:MOST_REPORTS] if isinstance(given, list) else []
        reports = {_place(use, report, "path"): report for report in map(as_object, given)}
        unreported = []
        for path in dict.fromkeys(wanted):
            if (report := reports.get(path)) is None:
                unreported.append(path)
                continue
            subject = path + _link(use, report, path, verb, "name")
            if verb == "delete":
                use.reported.append(f"{subject} {_contents(report)}.")
            elif report.get("kind") != "file":
                use.reported.append(f"{subject} {_state(report)}.")
            elif subject != path:
                use.reported.append(f"{path} leads to {_place(use, report, 'real')}.")
        if unreported:
            more = f" and {len(unreported) - 1:,} more" if unreported[1:] else ""
            unchecked = ", so a change would go unnoticed" if verb == "run" else ""
            use.reported.append(f"Nothing was reported on {unreported[0]}{more}{unchecked}.")


def _place(use: Use, report: Report, name: str) -> str | None:
    path = text(report, name)
    return paths.resolve(path, use.findings.cwd) if path else None


def _link(use: Use, report: Report, path: str, verb: str, exposes: Exposes) -> str:
    """Where a link leads gets the same checks as the path itself."""
    real = _place(use, report, "real")
    if real is None or real == path:
        return ""
    use.findings.check_path(verb, real, exposes)
    if real != f"/private{path}":  # where macOS keeps /tmp and /var
        use.findings.links[path] = real
    return f" leads to {real}, which"


def _state(report: Report) -> str:
    if report.get("kind") == "file":
        return f"is a file of {_size(number(report, 'bytes'))}"
    return _KINDS.get(text(report, "kind") or "", "is of an unknown kind")


def _contents(report: Report) -> str:
    kind = report.get("kind")
    if kind not in ("folder", "pattern"):
        return _state(report)
    counts = [(number(report, f"{thing}s"), thing) for thing in ("file", "folder", "link")]
    parts = [counted(*count) for count in counts if count[0]]
    if number(report, "files"):
        parts[0] += f" ({_size(number(report, 'bytes'))})"
    listed = " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
    verb = "holds" if kind == "folder" else "covers"
    if report.get("complete") is not True:
        return f"{verb} at least {listed}. The count was cut short" if listed else "could not be counted"
    return f"{verb} {listed}" if listed else "is an empty folder" if kind == "folder" else "matches nothing"


def _size(bytes: int) -> str:
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB"), (3, "kB")):
        if bytes >= 10**power:
            return f"{bytes / 10**power:,.1f} {unit}"
    return counted(bytes, "byte")
