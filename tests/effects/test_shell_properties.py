import random
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import effects
from effects.shell import FAILED
from effects.shell.files import TOUCHES
from effects.shell.invocation import HANDLERS, ROLES
from effects.shell.knowledge import every_program
from effects.shell.running import TAKE_THE_REST

NOT_READS = ["rm -rf build", "ls > out", "./deploy", "git push", "sed -i s/a/b/ f", "make", "find . -delete"]
OTHERS = [
    "ls",
    "cat a",
    "true",
    "false",
    "exit",
    "cd /tmp",
    "x=1",
    "echo 'a'",
    "git status",
    "ls # note",
    *NOT_READS,
]
JOINS = [
    *(f"{{a}} {operator} {{b}}" for operator in ["&&", "||", ";", "|", "|&", "&", "\n"]),
    "if {a}\nthen {b}\nfi",
    "if true; then {a}\nelse {b}\nfi",
    "while {a}\ndo {b}\ndone",
    "for x in $({a}\n); do {b}\ndone",
    "case $({a}\n) in *) {b}\n;; esac",
    "cat <({a}\n) > >({b}\n)",
    "cat <<END && {a}\n$({b}\n)\nEND",
]
WRAPS = [
    *[
        "{a}",
        "! {a}",
        "( {a}\n)",
        "{{ {a}\n}}",
        "echo $( {a}\n)",
        'echo "$( {a}\n)"',
        "x=$( {a}\n)",
        "f() {{ {a}\n}}",
    ],
    *[
        "echo ${{x:-$( {a}\n)}}",
        "[[ -n $( {a}\n) ]]",
        "echo $(( $( {a}\n) ))",
        "cat <<< $( {a}\n)",
        "ls < $( {a}\n)",
    ],
    *["eval {quoted}", "echo {quoted} | bash", "watch {quoted}", "ssh host {quoted}", "su -c {quoted}"],
    *(
        f"{wrapper} sh -c {{quoted}}"
        for wrapper in [
            "",
            "sudo",
            "env LANG=C",
            "timeout 5",
            "nice",
            "time",
            "command",
            "exec",
            "ls | xargs",
            "docker exec box",
        ]
    ),
    "find . -exec bash -c {quoted} \\;",
]


def analyse(command):
    analysis = effects.analyse("Bash", {"command": command}, "/srv/app")
    assert FAILED not in analysis.warnings, command
    return analysis


def wrapped(template, command):
    return template.format(a=command, quoted=shlex.quote(command))


def joined(template, first, second, swap):
    # On the same line, a comment would really hide what follows it.
    a, b = (
        f"{{ {each}\n}}" if "#" in each else each for each in ((second, first) if swap else (first, second))
    )
    return template.format(a=a, b=b)


containing_a_non_read = st.recursive(
    st.sampled_from(NOT_READS),
    lambda inner: (
        st.builds(wrapped, st.sampled_from(WRAPS), inner)
        | st.builds(joined, st.sampled_from(JOINS), inner, st.sampled_from(OTHERS), st.booleans())
    ),
    max_leaves=4,
)


@settings(max_examples=1500)
@given(containing_a_non_read)
def test_nothing_joined_to_a_non_read_is_a_read(command):
    assert analyse(command).risk != "read"


@settings(max_examples=1000)
@given(st.text() | st.text(" \n\t\\'\"`$(){}[]<>|&;#=-*~/.,!ax1E"))
def test_no_text_raises(command):
    assert analyse(command).summary


def test_every_entry_is_well_formed_and_survives_odd_arguments():
    chance = random.Random(1)
    odd = [
        "a",
        "''",
        "-",
        "--",
        "$x",
        '"$x"',
        "*",
        "{}",
        "a=b",
        "a:b",
        "-1",
        "@a",
        "<(ls)",
        "$(pwd)",
        "é",
        "-é",
        "/",
    ]
    for program in every_program():
        behaviours = [program.base, *program.variants]
        roles = {option.role or "text" for option in program.options.values()}
        roles |= {role.removesuffix("...") for each in behaviours for role in each.operands or ()}
        assert roles <= {"text", *TOUCHES, *ROLES, *TAKE_THE_REST}, program.name
        assert program.fields.get("handler", "cd") in HANDLERS, program.name
        assert {each.prints for each in behaviours} <= {
            None,
            "anything",
            "paths",
            "names",
            "number",
            "numbers",
            "lines",
            "input",
            "download",
        }
        name = program.name.replace("*", "x")
        for option in ["", *program.telling_options]:
            analyse(" ".join([name, option, *chance.choices(odd, k=chance.randrange(4))]))


@pytest.mark.parametrize(
    ("command", "risk"),
    [
        ("cat <<'END' > out\n" + "a line with $text in it\n" * 45_000 + "END", "write"),
        ("cat <<END\n" + "$a " * 300_000 + "\nEND", "opaque"),
        (" && ".join(f"rm f{n}" for n in range(10_000)), "destructive"),
        ("ls; " * 30_000 + "mystery", "opaque"),
        ("echo " + "$(echo " * 5000 + ")" * 5000, "opaque"),
        ("for a in 1 2 3 4 5; do " * 20 + "ls;" + " done;" * 20, "opaque"),
        ("a=xx; " + "a=$a$a; " * 100 + "sort $a", "opaque"),
        ("echo " + "{a,b}" * 100, "opaque"),
        ("sudo " * 5000 + "ls", "opaque"),
    ],
    ids=lambda value: value[:20],
)
def test_huge_and_deep_commands_are_handled_or_opaque(command, risk):
    assert analyse(command).risk == risk
