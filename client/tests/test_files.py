"""What the client reports of this machine's files, and how that binds an approval."""

import asyncio
import os

import pytest
from scripted_model import bash, use
from signoff_client import Cancelled, Gate, observing

NUMBERED = "".join(f"line {n}\n" for n in range(1, 31))


@pytest.fixture
def asked(gate, reviewer, tmp_path):
    """The call as a reviewer gets it."""

    def asked(tool, **input):
        reviewer.will("approve")
        with gate.call(tool, input, cwd=tmp_path):
            return reviewer.get_call(reviewer.seen[-1].id)

    return asked


def approving_after(reviewer, change, action="approve", **details):
    reviewer.will(lambda call: (change(), reviewer.choose(call, action, **details)))


def test_only_a_command_that_needs_a_person_costs_a_second_request(relay, token, reviewer, run_key, tmp_path):
    gate = Gate(relay.url, token, run=run_key, on_pending=reviewer.notice)
    for tool, input, submits in [
        ("Bash", {"command": "ls"}, 1),
        ("refund", {}, 1),
        ("Write", {"file_path": "a", "content": ""}, 1),
        ("Bash", {"command": "rm a"}, 2),
    ]:
        relay.requests.clear()
        if input != {"command": "ls"}:
            reviewer.will("approve")
        with gate.call(tool, input, cwd=tmp_path):
            assert relay.requests.count("POST /api/v1/calls") == submits


def test_an_edit_sends_only_the_lines_around_it(asked, tmp_path):
    (tmp_path / "a").write_text(NUMBERED + "filler\n" * 1_000_000)
    call = asked("Edit", file_path="a", old_string="line 20", new_string="twenty")
    assert call.diff.splitlines()[2:] == [
        "@@ -17,7 +17,7 @@",
        *(" line 17", " line 18", " line 19", "-line 20", "+twenty", " line 21", " line 22", " line 23"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        (".env", b"A=1\n", "may be secret"),
        ("a", b"-----BEGIN PRIVATE KEY-----\n", "may be secret"),
        ("a", b"\xff\xfe", "not UTF-8"),
        ("a", b"\x01" * 900_000, "too large"),
    ],
    ids=["env", "key", "binary", "large"],
)
def test_some_content_stays_on_the_machine(asked, tmp_path, name, content, why):
    (tmp_path / name).write_bytes(content)
    call = asked("Write", file_path=name, content="new")
    assert why in call.reported[-1]
    assert "not known" in call.diff


def test_a_report_never_makes_a_call_too_large(asked, tmp_path):
    (tmp_path / "a").write_text("old " * 200_000)
    assert "too large" in asked("Write", file_path="a", content="new " * 900_000).reported[-1]


@pytest.mark.parametrize(
    ("tool", "input"), [("Write", {"file_path": "a.sh", "content": ""}), ("Bash", {"command": "sh a.sh"})]
)
@pytest.mark.parametrize("change", ["rewritten", "created", "relinked", "piped"])
def test_a_changed_file_or_script_voids_the_approval(gate, reviewer, tmp_path, tool, input, change):
    file, twin = tmp_path / "a.sh", tmp_path / "twin"
    twin.write_text("echo 1")
    if change != "created":
        file.write_text("echo 1")

    def meddle():
        file.unlink(missing_ok=True)
        ways = {"relinked": lambda: file.symlink_to(twin), "piped": lambda: os.mkfifo(file)}
        ways.get(change, lambda: file.write_text("echo 2"))()

    approving_after(reviewer, meddle)
    with pytest.raises(Cancelled, match=r"Changed: .*a\.sh"), gate.call(tool, input, cwd=tmp_path):
        pytest.fail("The tool ran")


def test_an_edit_that_names_another_file_is_free_of_the_first(gate, reviewer, tmp_path):
    (tmp_path / "a").write_text("first file\n")
    edited = {"file_path": "b", "content": "new"}
    approving_after(reviewer, (tmp_path / "a").unlink, "edit", input=edited)
    with gate.call("Write", {"file_path": "a", "content": "new"}, cwd=tmp_path) as permit:
        assert permit.input == edited
    call = reviewer.get_call(permit.call.id)
    assert "first file" not in call.diff
    assert call.reported == [f"Nothing was reported on {tmp_path}/b, so a change would go unnoticed."]


def test_an_edit_that_respells_the_path_is_still_bound(gate, reviewer, tmp_path):
    edited = {"file_path": f"{tmp_path}/./a", "content": "other"}
    approving_after(reviewer, (tmp_path / "a").touch, "edit", input=edited)

    async def write():
        async with gate.call("Write", {"file_path": "a", "content": "new"}, cwd=tmp_path):
            pytest.fail("The tool ran")

    with pytest.raises(Cancelled):
        asyncio.run(write())


def test_deletes_are_counted_with_links_resolved_and_pipes_left_shut(asked, tmp_path, monkeypatch):
    (tmp_path / "data/sub").mkdir(parents=True)
    for name in ("data/sub/a", "data/.hidden", "data/b.log"):
        (tmp_path / name).write_text("12345")
    (tmp_path / "data/loop").symlink_to(tmp_path)
    (tmp_path / "link").symlink_to("data")
    os.mkfifo(tmp_path / "pipe")
    call = asked("Bash", command="sh pipe; rm -r link/ data/* none*/x")
    assert [sentence.replace(f"{tmp_path}/", "") for sentence in call.reported] == [
        "pipe is a device, pipe or socket.",
        "link leads to data, which holds 3 files (15 bytes), 1 folder and 1 link.",
        "data/* covers 2 files (10 bytes), 1 folder and 1 link.",
        "none*/x matches nothing.",
    ]
    monkeypatch.setattr(observing, "COUNTING_SECONDS", 0)
    assert asked("Bash", command="rm -r data").reported == [f"{tmp_path}/data could not be counted."]


def test_a_read_through_a_link_to_a_secret_asks(asked, tmp_path):
    (tmp_path / "notes").symlink_to(".env")
    assert asked("Read", file_path="notes").reported == [f"{tmp_path}/notes leads to {tmp_path}/.env."]


@pytest.mark.parametrize(
    ("content", "edit", "rows"),
    [
        (b"a\r\nb\r\nc\r\n", {"old_string": "a\nb", "new_string": "x"}, ["-a", "-b", "+x", " c"]),
        (
            b"a q\nb q c\nd\n",
            {"old_string": "q", "new_string": "", "replace_all": True},
            ["-a q", "-b q c", "+a b q c", " d"],
        ),
    ],
    ids=["line ends", "removal"],
)
def test_the_diff_is_what_claude_then_does(bench, reviewer, content, edit, rows):
    (bench.folder / "a").write_bytes(content)
    bench.script([use("Read", file_path="a")], [use("Edit", file_path="a", **edit)])
    parked = bench.run()
    assert reviewer.get_call(parked.waiting_for.id).diff.splitlines()[3:] == rows
    bench.resume(parked)
    assert bench.lines("a") == [row[1:] for row in rows if row[0] != "-"]


def test_claude_is_told_that_a_script_changed_and_may_ask_again(bench):
    script = bench.folder / "deploy.sh"
    script.write_text("echo reviewed >> log")
    chat = bench.script([bash("sh deploy.sh")], [bash("sh deploy.sh")])
    first = bench.run()
    script.write_text("echo swapped >> log")
    second = bench.resume(first)
    assert bench.lines() == []
    assert f"Changed: script {script}" in chat.heard()
    bench.resume(second)
    assert bench.lines() == ["swapped"]
