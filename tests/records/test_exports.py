"""The history as CSV, JSON Lines and a bundle."""

import codecs
import csv
import io
import json
import os
import pty
import subprocess
import unicodedata
from contextlib import ExitStack

import psutil
import pytest
from harness.api import ok
from harness.server import SIGNOFF, Server, wait_until
from hypothesis import example, given
from hypothesis import strategies as st

from approvals.exports import exporting, process, reading
from approvals.exports.cells import cell
from approvals.history.filters import Filters
from audit.models import Event
from signoff.commands.export import FILTERS, writing

SECRET = "ghp_" + "aB3d" * 9
EXACT = b'{"id":9007199254740993,"amount":0.10,"huge":1E+400,"text":"\\u0000"}'


@pytest.fixture
def auditor(team, pages):
    return pages(team.person("auditor"))


def rows_in(data):
    assert data.startswith(codecs.BOM_UTF8) and data.endswith(b"\r\n")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def exports(team):
    return list(Event.objects.filter(workspace_id=team.id, kind="history.exported").order_by("id"))


def test_csv_says_who_decided_how_and_why(team, new_team, agent, reviewer, auditor):
    new_team().agent().submit("make foreign")
    first = agent.submit(
        f"deploy --token {SECRET}", goal="出荷する، שלום", call_id="12345678901234567890", model="m"
    )
    ok(agent.claim(ok(reviewer.decide(first, "edit", input={"command": "make check"}, reason="Safer"))))
    ok(agent.post(f"calls/{first['id']}/outcome", status="failed", output='one,\r\n"two"'))
    ok(reviewer.decide(agent.submit(reason="=1+1"), "deny", reason="@SUM(A1)", alternative="Wait"))
    agent.submit(tool="Read", input={"file_path": "README.md"})
    agent.read(agent.submit(expires_in=0.01), wait=30)

    response = auditor.get("/history/export?format=CSV")
    assert response.headers["content-disposition"].startswith(f'attachment; filename="signoff-{team.name}-')
    rows = rows_in(response.content)
    assert [
        [row[name] for name in ("status", "cause", "decided_by", "decision", "channel")] for row in rows
    ] == [
        ["failed", "", reviewer.name, "edit", "api"],
        ["denied", "person", reviewer.name, "deny", "api"],
        ["approved", "", "policy", "allow", ""],
        ["expired", "undecided", "", "", ""],
    ]
    expected = {"id": first["id"], "call_id": "'12345678901234567890", "goal": "出荷する، שלום", "model": "m"}
    expected |= {"input": '{"command":"make check"}', "output": 'one,\n"two"', "policy": first["why"]}
    expected |= {"decision_reason": "Safer", "submitted_utc": first["created_at"][:19].replace("T", " ")}
    assert rows[0].items() >= expected.items()
    assert "[secret-" in rows[0]["original_input"] and SECRET not in response.text
    assert (rows[1]["agent_reason"], rows[1]["decision_reason"]) == ("'=1+1", "'@SUM(A1)\nInstead: Wait")
    assert all(None not in row and None not in row.values() for row in rows)


def test_json_lines_hold_each_calls_events_and_exact_numbers(agent, reviewer, auditor):
    body = b'{"run":"r","call_id":"1","tool":"pay","reason":"%s","input":%s}' % (SECRET.encode(), EXACT)
    call = reviewer.approve(ok(agent.http.post("calls", content=body)))
    agent.submit(run="r", call_id="2")
    data = auditor.get("/history/export?format=jsonl").content
    first, second = map(json.loads, data.splitlines())
    assert data.count(b'"input":' + EXACT) == 2 and SECRET.encode() not in data
    assert (first["id"], first["decision"]["by"], first["run"]["name"]) == (call["id"], reviewer.name, "r")
    assert [(each["kind"], each["actor"]["name"], each["erased"]) for each in first["events"]] == [
        ("call.submitted", agent.name, False),
        ("call.approved", reviewer.name, False),
    ]
    assert len(second["events"]) == 1


def test_the_command_takes_filters_and_logs_them(server, team, agent, reviewer, tmp_path):
    agent.submit("make other")
    wanted = reviewer.approve(agent.submit("rm -r build"))
    command = ("audit", "export", "--workspace", team.name, "--status=Approved", "--status=denied")
    [line] = server.cli(*command, "--format=jsonl", "--output=-", "--search=build").splitlines()
    assert json.loads(line)["id"] == wanted["id"]
    assert exports(team)[0].content.body == {"filters": {"q": "build", "status": "approved,denied"}}

    screen, terminal = pty.openpty()
    arguments = [SIGNOFF, *command, "--format=bundle", "--output", tmp_path / "b"]
    subprocess.run(arguments, env=server.environment(), stderr=terminal, check=True)
    assert b"100%" in os.read(screen, 10_000)
    for descriptor in (screen, terminal):
        os.close(descriptor)
    assert server.cli("audit", "verify", tmp_path / "b").startswith("Intact: 2 entries of the log's")
    assert "Can't write" in server.run(*command, "--format=csv", "--output", tmp_path / "no/b").stderr
    assert (os.listdir(tmp_path), len(exports(team))) == (["b"], 2)  # noqa: PTH208
    assert set(FILTERS) == set(Filters.model_fields)


def test_an_interrupted_export_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "calls.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), writing(str(path)) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


def test_batches_lose_and_repeat_nothing(team, agent, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_CALLS", 3)
    monkeypatch.setattr(reading, "BATCH_BYTES", 5000)
    ids = [agent.submit(reason="x" * size)["id"] for size in (0, 0, 0, 6000, 0, 0)]
    pieces = list(exporting.pieces(team.operator, exporting.Export(format="csv", filters=Filters())))
    assert [piece.size for piece in pieces] == [0, 3, 1, 2]
    assert [row["id"] for row in rows_in(b"".join(piece.text for piece in pieces))] == ids


def test_refusals_are_pages_that_name_the_cause(team, reviewer, auditor, pages):
    assert pages().get("/history/export?format=csv").status_code == 302
    assert pages(reviewer).get("/history/export?format=csv").status_code == 403
    for query, cause in [("format=xls", "format"), ("", "format"), ("format=csv&risk=high", "risk")]:
        response = auditor.get(f"/history/export?{query}")
        assert (response.status_code, f"{cause}:" in response.text) == (422, True)
    assert exports(team) == []
    from_the_process = auditor.get("/history/export?format=bundle&checkpoint_size=9999")
    assert (from_the_process.status_code, "9,999" in from_the_process.text) == (422, True)


def test_stalled_downloads_hold_up_no_page(team, agent, auditor):
    for _ in range(8):
        agent.submit(tool="note", input={}, evidence={"text": "word " * 400_000})
    path = "/history/export?format=jsonl"
    with ExitStack() as stalled:
        for _ in range(2):
            assert stalled.enter_context(auditor.stream("GET", path)).status_code == 200
        assert len(exports(team)) == 2
        assert (auditor.get(path).status_code, auditor.get("/runs").status_code) == (429, 200)
    wait_until(lambda: auditor.get("/history/export?format=csv").status_code == 200, "a free place")


def test_a_download_whose_process_fails_does_not_end_as_if_whole(team, agent):
    agent.submit(evidence={"text": "word " * 200_000})
    download = process.written(team.operator, exporting.Export(format="jsonl", filters=Filters()))
    next(download)
    [writer] = [each for each in psutil.Process().children() if process.__name__ in each.cmdline()]
    writer.kill()
    with pytest.raises(subprocess.CalledProcessError):
        list(download)


HOSTILE = st.text(
    st.sampled_from("=+-@＝;,\"'\t\r\n \0\x1b\u00a0\u200b\u3000\ufeff1aあ") | st.characters(codec="utf-8")
)


@given(HOSTILE)
@example(" \t=1")
@example('x;"=1')
def test_no_cell_becomes_a_formula_under_any_separator(text):
    csv.writer(file := io.StringIO()).writerow(["first", cell(text)])
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=separator):
            for value in row:
                seen = [each for each in value if unicodedata.category(each)[0] not in "CZ"]
                assert not seen or unicodedata.normalize("NFKC", seen[0]) not in "=+-@"


@pytest.mark.parametrize(
    "text", ["123456789012", "007", "1E5", "1-2", "3/4", "1.10", "MARCH1", "true", "'a", "-1"]
)
def test_what_excel_would_convert_is_marked_as_text(text):
    assert cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["42", "0", "may", "toolu_01", "a-1 + b", "Привет, 世界 👩‍💻", "x" * 32_767])
def test_other_text_is_left_alone(text):
    assert cell(text) == text


@pytest.mark.parametrize("text", ["x" * 32_768, "😀" * 20_000, "a\n" * 300, "\0" * 9000, "=" + "x" * 32_766])
def test_a_long_cell_fits_and_says_so(text):
    shown = cell(text)
    assert len(shown.encode("utf-16-le")) <= 2 * 32_767 and shown.count("\n") <= 253
    assert f"[Shortened from {len(text):,} characters" in shown


def test_an_export_shows_among_the_events_and_a_mistyped_one_is_refused(server, team, auditor, tmp_path):
    assert auditor.get("/history/export?format=csv&agnet=x").status_code == 422
    assert auditor.get("/history/export?format=csv").is_success
    assert "exported the history" in auditor.get("/history/events?kind=exports").text
    twice = server.run("audit", "export", "--format=csv", "-o-", "--tool=Bash", "--tool=Write")
    assert "--tool takes one value" in twice.stderr
    elsewhere = Server(tmp_path / "typo").run("audit", "check")
    assert (elsewhere.returncode, (tmp_path / "typo").exists()) == (1, False)
