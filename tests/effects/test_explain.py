import json

from harness.server import Server


def explain(tmp_path, text):
    result = Server(tmp_path / "unused").run("explain", stdin=text)
    assert not (tmp_path / "unused").exists()
    return result, [json.loads(line) for line in result.stdout.splitlines()]


def test_a_line_comes_out_for_each_call_without_a_server(tmp_path):
    calls = [
        {"tool": "Bash", "input": {"command": "rm -r ../data"}, "cwd": "/srv/app", "label": "ignored"},
        {"tool": "Bash", "input": {"command": "ls"}},
        {"tool": "Read", "input": {"file_path": f"{tmp_path}/unused/postgres.log"}},
    ]
    result, lines = explain(tmp_path, "\ufeff" + "\r\n\r\n".join(map(json.dumps, calls)))
    assert result.returncode == 0
    assert [(line["risk"], line["verdict"]) for line in lines] == [
        ("destructive", "ask"),
        ("read", "allow"),
        ("read", "ask"),
    ]
    assert lines[0].keys() == {"risk", "verdict", "summary", "parameters", "effects", "warnings"}
    assert (lines[0]["effects"][0]["verb"], lines[0]["effects"][0]["target"]) == ("delete", "/srv/data")


def test_a_bad_line_is_named_and_the_others_keep_their_places(tmp_path):
    result, lines = explain(
        tmp_path, '{\n{"tool": "Bash", "input": "ls"}\n{"tool": "Bash", "input": {"command": "ls"}}'
    )
    assert result.returncode == 1
    assert "Line 2: input" in result.stderr
    assert [line["verdict"] for line in lines] == ["ask", "ask", "allow"]
