"""Random text that is analysed as a read must do nothing when a real shell runs it.

The text is made here from fragments. They hold no path, and their only program is `zap`, which leaves a mark
in a scratch folder.
"""

import os
import random
import shlex
import shutil
import subprocess

import pytest

import effects

FRAGMENTS = [
    *[
        "echo",
        "echo",
        ":",
        "true",
        "zap",
        "zap",
        "x",
        "a",
        "E",
        "1",
        "2",
        "-v",
        "-n",
        "read",
        "printf",
        "test",
        "eval",
    ],
    *[" "] * 14,
    *[
        "\n",
        "\n",
        "\n",
        "\t",
        "\r",
        "\\\n",
        "\\",
        "\\",
        "\\ ",
        ";",
        ";",
        "&",
        "&&",
        "||",
        "|",
        "|&",
        "#",
        "!",
        "é",
    ],
    *[
        "'",
        "'",
        '"',
        '"',
        "`",
        "`",
        "$(",
        "$(",
        "(",
        ")",
        ")",
        "${x",
        "${x:-",
        "${x#",
        "${x%",
        "{",
        "}",
        "}",
        ",",
        "$",
    ],
    *[
        "$x",
        "x=",
        "$'",
        '$"',
        "$((",
        "((",
        "))",
        "[",
        "]",
        "[[",
        "]]",
        "-eq",
        "=",
        "==",
        "=~",
        "*",
        "?",
        "$[",
        "%n",
    ],
    *[
        "<<E",
        "<<E",
        "<<'E'",
        "<<-E",
        "\nE",
        "\nE\n",
        "\n\tE\n",
        "<<<",
        "<(",
        ">(",
        ">",
        "<",
        ">&",
        "&>",
        "2>&1",
        "<&-",
    ],
    *[
        "if",
        "then",
        "fi",
        "for",
        "in",
        "do",
        "done",
        "case",
        "esac",
        ";;",
        "time",
        "a[$(zap)]",
        "'a[$(zap)]'",
        "$(zap)",
    ],
]
TEMPLATES = [
    "echo _ _",
    "echo _; echo _",
    "echo _\necho _",
    'echo "_" _',
    "echo '_' _",
    "echo $(echo _) _",
    'echo "$(echo _)" _',
    "echo `echo _` _",
    "echo ${x:-_} _",
    'echo "${x:-_}" _',
    "x=_; echo $((x)) _",
    "x=_; [ $x ] && [[ _ ]]",
    "echo _ # _\n_",
    ": <<E _\n_\nE\n_",
    ": <<'E'\n_\nE\n_",
    "echo $(: <<E\n_\nE\n) _",
    "for a in _; do echo _; done",
    "case _ in _) echo _;; esac",
    "if echo _; then echo _; fi",
    "{ echo _; } _",
    "(echo _) _",
    "echo <<<_ _",
]


def random_command(chance):
    def filler():
        return "".join(chance.choices(FRAGMENTS, k=chance.choice([0, 1, 1, 2, 3, 4])))

    pieces = chance.choice(TEMPLATES).split("_")
    return "".join(piece + filler() for piece in pieces[:-1]) + pieces[-1]


def reads(seed, count, wrap):
    chance = random.Random(seed)
    while count:
        command = random_command(chance)
        is_worth_running = "zap" in command or ">" in command
        if is_worth_running and effects.analyse("Bash", {"command": wrap(command)}, "/work").risk == "read":
            count -= 1
            yield command


@pytest.fixture
def leaves_a_mark(tmp_path):
    folder, programs = tmp_path / "work", tmp_path / "bin"
    folder.mkdir()
    programs.mkdir()
    (programs / "zap").write_text(f"#!/bin/sh\n: > '{folder}/zapped'\n")
    (programs / "zap").chmod(0o755)

    def run(shell, command):
        environment = {"PATH": str(programs), "HOME": str(folder), "LC_ALL": "C.UTF-8"}
        subprocess.run(
            [shutil.which(shell), "-c", command],
            cwd=folder,
            env=environment,
            input=b"",
            capture_output=True,
            timeout=20,
        )
        marks = list(folder.iterdir())
        for mark in marks:
            mark.unlink()
        return bool(marks)

    return run


@pytest.mark.parametrize(
    ("shell", "wrap"),
    [("bash", str), ("sh", lambda command: f"sh -c {shlex.quote(command)}")],
    ids=["bash", "sh"],
)
def test_what_is_called_a_read_does_nothing(leaves_a_mark, shell, wrap):
    assert leaves_a_mark(shell, "echo `zap`")
    count = int(os.environ.get("SHELL_SAMPLES", 500))
    assert [command for command in reads(count, count, wrap) if leaves_a_mark(shell, command)] == []
