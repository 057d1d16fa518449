"""Write, Edit and NotebookEdit, each with its diff."""

from hashlib import sha256

from effects import paths
from effects.findings import LONGEST_TARGET, shown
from effects.tools import reports
from effects.tools.diffs import Diff, lines_of
from effects.tools.fields import as_object
from effects.tools.looking import locate
from effects.tools.reports import Report, counted
from effects.tools.use import Use

# Replacing a short text everywhere with a long one can make gigabytes out of a small call.
LONGEST_RESULT = 8_000_000
MOST_EXCERPTS = 10_000

_WITHHELD = {
    "large": "Its content is too large to compare.",
    "binary": "Its content is not UTF-8 text.",
    "secret": "Its content may be secret, so it stayed on the machine.",
}


def write(use: Use) -> None:
    path, report = _target(use, "file_path")
    content, diff = use.values["content"], Diff()
    is_new, before = report.get("kind") == "missing", reports.text(report, "text")
    if is_new or before is not None:
        diff.compare(before or "", content)
    else:
        diff.compare_unplaced("the new content; what it replaces is not known", "", content)
    length = counted(len(lines_of(content)), "line") if content else "empty"
    if is_new:
        says = f" ({length}), reported as a new file"
    elif before is not None:
        says = f" over the present file ({_tally(diff)})"
    else:
        says = f" ({length}) over {'the present file' if report.get('kind') == 'file' else 'anything there'}"
    if paths.is_disk(path):
        use.findings.add("overwrite", "Overwrites {}", path, path=True)
    else:
        use.findings.add("write", ("Writes ", says), path, lasting=not is_new, path=True)
    _show(use, diff, path, is_new=is_new)


def edit(use: Use) -> None:
    path, report = _target(use, "file_path")
    # Claude's Edit matches either kind of line end, and keeps the file's own.
    old, new = (use.values[name].replace("\r\n", "\n") for name in ("old_string", "new_string"))
    everywhere, diff = bool(use.get("replace_all")), Diff()
    if use.get("replace_all") is False:
        del use.values["replace_all"]
    is_new = not old and report.get("kind") == "missing"
    if is_new:
        diff.compare("", new)
        says = f" ({_tally(diff)}), reported as a new file"
    elif places := _replace(use, diff, report, old, new, everywhere):
        says = f"{f' in {places:,} places' if places > 1 else ''} ({_tally(diff)})"
    else:
        where = "wherever the old text occurs" if everywhere else "somewhere in the file"
        diff.compare_unplaced(f"{where}; the text around it is not known", old, new)
        says = f" {where}" if everywhere else f" ({_tally(diff)})"
    use.findings.add("write", ("Edits ", says), path, path=True)
    _show(use, diff, path, is_new=is_new)


def edit_notebook(use: Use) -> None:
    path, report = _target(use, "notebook_path")
    mode, cell, diff = use.get("edit_mode") or "replace", use.get("cell_id") or "", Diff()
    present = as_object(report.get("cell"))
    before = reports.text(present, "text") if present.get("id") == cell else None
    after = "" if mode == "delete" else use.values["new_source"]
    name = f"cell {shown(cell, 80)}" if cell else "a cell"
    if mode == "insert":
        says = f"Adds a cell after {name} of " if cell else "Adds a cell at the start of "
        diff.compare_unplaced("a new cell", "", after)
    else:
        says = f"{'Removes' if mode == 'delete' else 'Replaces'} {name} of "
        unknown = "; what it holds now is not known" if before is None else ""
        diff.compare_unplaced(name + unknown, before or "", after)
    use.findings.add("write", (says, ""), path, lasting=mode != "insert", path=True)
    _show(use, diff, path)


def _target(use: Use, name: str) -> tuple[str, Report]:
    path = locate(use, name)
    use.findings.check_path("write", path, "name")
    report = reports.file_report(use, path, "write", "name")
    if report is None and use.observed:
        use.reported.append(f"Nothing was reported on {path}, so a change would go unnoticed.")
    report = report or {}
    if why := _WITHHELD.get(reports.text(report, "withheld") or ""):
        use.reported.append(why)
    # A diff would show lines of the file that the call itself does not.
    if use.findings.touches_secrets:
        return path, {"kind": report.get("kind")}
    return path, report


def _replace(use: Use, diff: Diff, report: Report, old: str, new: str, everywhere: bool) -> int:
    """Makes the edit in the reported excerpts. Returns in how many places, or 0 if that can't be told."""
    given = report.get("excerpts")
    if not old or not isinstance(given, list) or len(given) > MOST_EXCERPTS:
        return 0
    excerpts = [
        (reports.number(each, "line"), reports.text(each, "text") or "") for each in map(as_object, given)
    ]
    # They were picked for one old text. If a reviewer has changed it, it may also occur outside them.
    has_all = report.get("around") == sha256(old.encode(errors="replace")).hexdigest()
    places = sum(text.count(old) for _, text in excerpts)
    if not places and has_all:
        use.reported.append("The old text is not in it exactly as written, so the edit may fail.")
    elif places > 1 and not everywhere:
        use.reported.append(f"The old text is in it {places:,} times, so the edit should fail.")
        return 0
    if not places or (everywhere and not has_all) or places * len(new) > LONGEST_RESULT:
        return 0
    # Where text is only removed, Claude's Edit takes the line end after it too, and leaves other places.
    if not new and not old.endswith("\n") and (ending := sum(text.count(f"{old}\n") for _, text in excerpts)):
        old, places = f"{old}\n", ending
    for line, text in excerpts:
        diff.compare(text, text.replace(old, new), max(line, 1))
    return places


def _tally(diff: Diff) -> str:
    if diff.added and diff.removed:
        return f"{counted(diff.added, 'line')} added, {diff.removed:,} removed"
    if diff.added or diff.removed:
        return f"{counted(diff.added or diff.removed, 'line')} {'added' if diff.added else 'removed'}"
    return "no change"


def _show(use: Use, diff: Diff, path: str, *, is_new: bool = False) -> None:
    name = shown(path, LONGEST_TARGET)
    use.diff, is_cut = diff.text("/dev/null" if is_new else name, name)
    if is_cut:
        use.findings.warn("The diff is too long to show in full. The parameters hold all of the new text.")
