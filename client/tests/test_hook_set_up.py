"""`hook install`, `hook uninstall` and `doctor`."""

import json
from pathlib import Path

import pytest
from signoff_client.claude_code.checking import SetUp
from signoff_client.cli import main

THEIRS = {
    "model": "süß",
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint it's"}]}]},
    "permissions": {"allow": []},
}


@pytest.fixture
def file(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    (bench.folder / ".claude").mkdir()
    return bench.folder / ".claude" / "settings.local.json"


@pytest.mark.parametrize(
    ("indent", "line_end", "encoding"), [(2, "\n", "utf-8"), ("\t", "\r\n", "utf-8-sig"), (4, "\n", "utf-8")]
)
def test_installing_twice_and_uninstalling_gives_the_same_bytes(file, bench, indent, line_end, encoding):
    before = f"{json.dumps(THEIRS, indent=indent, ensure_ascii=False)}\n".replace("\n", line_end)
    real = bench.elsewhere / "dotfile"
    real.write_bytes(before.encode(encoding))
    real.chmod(0o640)
    file.symlink_to(real)
    assert main(["hook", "install", "--notify-only"]) == main(["hook", "install"]) == 0
    installed = real.read_bytes()
    assert main(["hook", "install"]) == 0
    assert real.read_bytes() == installed
    assert b"notify-only" not in installed
    assert bench.env["SIGNOFF_TOKEN"].encode() not in installed
    theirs, ours = json.loads(installed)["hooks"]["PreToolUse"]
    assert [theirs] == THEIRS["hooks"]["PreToolUse"]
    assert ours["hooks"][0]["onFailure"] == "block"
    assert main(["hook", "uninstall"]) == 0
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (before.encode(encoding), 0o640)
    assert file.is_symlink()


@pytest.mark.parametrize("saved", [b"", b" \r\n", '{"hooks": null}'.encode("utf-16")])
def test_empty_and_utf_16_files_are_taken(file, saved):
    file.write_bytes(saved)
    assert main(["hook", "install"]) == 0
    assert "PreToolUse" in json.loads(file.read_text())["hooks"]


@pytest.mark.parametrize(
    "saved", [b'{"a": 1,}', b"[]", b'{"hooks": {"Stop": 1}}', b'{"a":1,"a":2}', b"{\xff}"]
)
def test_a_broken_file_is_refused_untouched(file, capsys, saved):
    file.write_bytes(saved)
    assert main(["hook", "install"]) == main(["hook", "uninstall"]) == 2
    assert file.name in capsys.readouterr().err
    assert file.read_bytes() == saved


def test_the_saved_token_is_private_and_reading_it_needs_a_person(file, bench, gate, reviewer):
    assert main(["hook", "install", "--user"]) == 0
    assert (bench.home / ".claude/settings.json").exists()
    [saved] = bench.home.glob(".config/signoff/*/*")
    assert saved.stat().st_mode & 0o777 == 0o600
    reviewer.will("approve")
    with gate.call("Read", {"file_path": str(saved)}, cwd=bench.home) as permit:
        assert permit.call.verdict == "ask"


def faults():
    return [words for result, words in SetUp(None).findings() if result == "FAIL"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"timeout": "3630"}, "without quotes"),
        ({"timeout": 30}, "at least 3630"),
        ({"async": True}, "async"),
        ({"onFailure": None}, "onFailure"),
        ({"if": "Bash(git *)"}, "other calls"),
        ({"command": "signoff-agent hook"}, "exit 2"),
        ({"command": "/moved/signoff-agent hook || exit 2"}, "does not exist"),
    ],
)
def test_doctor_names_each_way_to_weaken_the_hook(file, change, named):
    main(["hook", "install"])
    assert faults() == []
    settings = json.loads(file.read_text())
    settings["hooks"]["PreToolUse"][0]["hooks"][0].update(change)
    file.write_text(json.dumps(settings))
    [fault] = faults()
    assert named in fault


def test_doctor_looks_beyond_the_hooks_own_entry(file, bench, monkeypatch, capsys):
    main(["hook", "install"])
    main(["hook", "install", "--user", "--wait", "5"])
    Path(".claude/settings.json").write_text(json.dumps(THEIRS | {"disableAllHooks": True}))
    settings = json.loads(file.read_text())
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash"
    file.write_text(json.dumps(settings))
    old = bench.home / "claude"
    old.write_text("#!/bin/sh\necho '2.1.235 (Claude Code)'")
    old.chmod(0o700)
    monkeypatch.setitem(bench.env, "PATH", str(bench.home))
    monkeypatch.setattr("os.environ", bench.env | {"CLAUDE_CODE_SIMPLE": "1"})
    said = " ".join(words for _, words in SetUp(None).findings())
    for named in (
        "disableAllHooks",
        "CLAUDE_CODE_SIMPLE",
        "differ",
        "matcher",
        "2.1.235 runs",
        "Another Pre",
    ):
        assert named in said


def test_doctor_fails_on_a_wrong_url_token_or_version(bench, relay, reviewer_token):
    def doctor(**env):
        process = bench.spawn("doctor", **env)
        out = process.communicate(timeout=60)[0]
        assert process.returncode == 1
        [line] = [line for line in out.splitlines() if line.startswith("FAIL")]
        return " ".join(line.split())

    assert doctor(SIGNOFF_TOKEN="wrong").startswith("FAIL Token")
    assert "person's token" in doctor(SIGNOFF_TOKEN=reviewer_token)
    old = {"info": {"title": "Signoff", "version": "0"}}
    body = {"content": {"application/json": {"schema": {"properties": {"run": {}}}}}}
    old["paths"] = {"/api/v1/calls": {"post": {"requestBody": body}}}
    relay.fake_reply("openapi.json", 200, json.dumps(old).encode())
    assert doctor(SIGNOFF_URL=relay.url).startswith("FAIL Version The server (0) does not know")
    relay.down = True
    assert doctor(SIGNOFF_URL=relay.url).startswith("FAIL URL Can't reach")
