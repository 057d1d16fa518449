"""Diffs, and what the agent's machine reports."""

import re
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effects import analyse

PATH = "/srv/app/a"
NUMBERED = "".join(f"line {n}\n" for n in range(1, 31))


def changing(tool, input, **report):
    observed = {"file": {"path": PATH, "kind": "file", "bytes": 9} | report} if report else None
    return analyse(tool, {"file_path": "a"} | input, "/srv/app", observed=observed)


def editing(old, new, excerpts, around=None, **more):
    return changing(
        "Edit",
        {"old_string": old, "new_string": new} | more,
        excerpts=[{"line": line, "text": text} for line, text in excerpts.items()],
        around=sha256((around or old).encode()).hexdigest(),
    )


def patched(text, diff):
    """Strictly: every line number and every line of context must be right."""
    old, new, at = re.findall(r"[^\n]*\n|[^\n]+", text), [], 0
    for start, length, new_start, new_length, body in re.findall(
        r"(?m)^@@ -(\d+),(\d+) \+(\d+),(\d+) @@\n((?:[-+ \\][^\n]*\n)*)", diff or ""
    ):
        rows = re.findall(r"(?m)^([-+ ])([^\n]*)(\n)(\\ No newline.*)?", body)
        rows = [(sign, line + ("" if bare else end)) for sign, line, end, bare in rows]
        before, after = ([line for sign, line in rows if sign != other] for other in "+-")
        first = int(start) - bool(before)
        new += old[at:first]
        assert (old[first : first + int(length)], len(after)) == (before, int(new_length))
        assert len(new) == int(new_start) - bool(after)
        new, at = new + after, first + int(length)
    return "".join(new + old[at:])


LINES = st.lists(st.sampled_from(["", "}", "-- a", "@@", "b\r", "c\x0cd", *map(str, range(25))]), max_size=70)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(LINES, LINES, LINES, LINES)
def test_a_diff_turns_the_old_content_into_the_new(start, old, new, end):
    before, after = "\n".join(start + old + end + new), "\n".join(start + new + end)
    assert patched(before, changing("Write", {"content": after}, text=before).diff) == after


def test_a_large_file_with_scattered_changes_gets_a_small_diff():
    before = "".join(f"row {n}\n}}\n" for n in range(20_000))
    after = before.replace("000\n", "000\nmore\n")
    analysis = changing("Write", {"content": after}, text=before)
    assert analysis.summary == f"Writes {PATH} over the present file (19 lines added)."
    assert patched(before, analysis.diff) == after


def test_a_long_diff_says_that_it_is_cut_and_the_parameters_stay_whole():
    content = "a line of text\n" * 70_000
    analysis = changing("Write", {"content": content}, kind="missing")
    assert analysis.parameters["content"] == content
    assert len(analysis.diff) < 402_000
    assert analysis.diff.startswith("--- /dev/null\n")
    assert "cut here" in analysis.diff.splitlines()[-1]
    assert "too long" in analysis.warnings[0]


def test_replace_all_shows_every_place_with_its_line_numbers():
    lines = NUMBERED.splitlines(keepends=True)
    analysis = editing("0\n", "0\nx\n", {7: "".join(lines[6:13]), 17: "".join(lines[16:])}, replace_all=True)
    assert patched(NUMBERED, analysis.diff) == NUMBERED.replace("0\n", "0\nx\n")
    assert analysis.summary == f"Edits {PATH} in 3 places (3 lines added)."


@pytest.mark.parametrize(
    ("analysis", "reported"),
    [
        (lambda: changing("Edit", {"old_string": "a", "new_string": "b"}), ""),
        (lambda: changing("Write", {"content": "b"}, withheld="binary"), "not UTF-8"),
        (
            lambda: changing("Write", {"content": "b"}, path="/srv/app/other", text="a"),
            "Nothing was reported",
        ),
        (lambda: editing("a", "b", {}), "may fail"),
        (lambda: editing("a", "b", {1: "a a\n"}), "2 times"),
        (lambda: editing("a", "b", {1: "a x\n"}, around="x", replace_all=True), ""),
        (lambda: editing("a", "b" * 100_000, {1: "a" * 100_000}, replace_all=True), ""),
    ],
)
def test_a_diff_that_cannot_be_placed_says_so(analysis, reported):
    analysis = analysis()
    assert "not known @@" in analysis.diff.splitlines()[2]
    assert reported in " ".join(analysis.reported)


def test_a_diff_masks_secrets_and_still_shows_that_one_changed():
    key = "-----BEGIN PRIVATE KEY-----\n" + "QUJDa1b2" * 8 + "\n" + "{}" * 8 + "\n-----END PRIVATE KEY-----\n"
    before, after = (f"{key.replace('{}', part)}last\n" for part in ("T0xEc3d4", "TkVXe5f6"))
    analysis = changing("Write", {"content": after}, text=before)
    assert "1 line added, 1 removed" in analysis.summary
    assert not re.search("QUJD|T0xE|TkVX", analysis.diff)


def test_a_secret_file_lends_no_lines_to_a_diff():
    analysis = changing("Write", {"content": "b"}, real="/srv/app/.env", text="HIDDEN=1\n")
    assert analysis.touches_secrets
    assert "HIDDEN" not in analysis.diff


@pytest.mark.parametrize(
    ("cell", "mode", "rows"),
    [
        ("c1", "replace", ["@@ cell c1 @@", "-old", "+new"]),
        ("c1", "delete", ["@@ cell c1 @@", "-old"]),
        ("c1", "insert", ["@@ a new cell @@", "+new"]),
        ("c2", "replace", ["@@ cell c2; what it holds now is not known @@", "+new"]),
    ],
)
def test_a_notebook_edit_shows_its_cell(cell, mode, rows):
    input = {"notebook_path": PATH, "cell_id": cell, "new_source": "new", "edit_mode": mode}
    observed = {"file": {"path": PATH, "kind": "file", "cell": {"id": "c1", "text": "old"}}}
    assert analyse("NotebookEdit", input, observed=observed).diff.splitlines()[2:] == rows


@pytest.mark.parametrize(
    ("report", "sentence"),
    [
        ({"kind": "missing"}, "does not exist."),
        ({"kind": "file", "bytes": 1500, "real": "/etc/a"}, "leads to /etc/a, which is a file of 1.5 kB."),
        ({"kind": "folder", "complete": True}, "is an empty folder."),
        ({"kind": "folder", "files": 2, "links": 1, "complete": True}, "holds 2 files (0 bytes) and 1 link."),
        ({"kind": "folder", "folders": 9000}, "holds at least 9,000 folders. The count was cut short."),
    ],
)
def test_a_report_is_shown_only_for_what_the_command_deletes(report, sentence):
    observed = {"deletes": [{"path": PATH} | report]}
    assert analyse("Bash", {"command": "rm -r a"}, "/srv/app", observed=observed).reported == [
        f"{PATH} {sentence}"
    ]
    edited = analyse("Bash", {"command": "rm -r b"}, "/srv/app", observed=observed)
    assert edited.reported == ["Nothing was reported on /srv/app/b."]


def test_an_edit_that_joins_two_lines_shows_it_without_the_file():
    assert "+b\n\\ No line end" in changing("Edit", {"old_string": "a\n", "new_string": "b"}).diff
    assert "\\" not in changing("Edit", {"old_string": "a", "new_string": "b"}).diff
