"""The scanners for sed's and awk's scripts, on seeded random scripts."""

import random
import shlex
import subprocess

import effects

SED_PIECES = [
    *r"s/a/b/ s/ / / [ ] [^ [:alpha:] \ \/ ; ; { } ! , 1 $ p g e w r a i b : # y/a/b/ s| | x /x/ q".split(),
    *(" ", "\n", "w x", "\\\n"),
]
AWK_NOISE = [
    'x = "/";',
    "x = a / 2;",
    'x = /[/"]/;',
    '# " /\n',
    'x = "\\"";',
    "print (a > 1);",
    "x = a[1] / b / c\n",
]
AWK_ACTIONS = ['system("x")', 'print a, \n b > "x"', 'print "a" | "x"', 'printf("a") >> x', '"x" | getline']


def risk(program, script):
    return effects.analyse("Bash", {"command": f"{program} {shlex.quote(script)}"}, "/srv/app").risk


def test_a_script_that_gnu_sed_finds_an_action_in_is_no_plain_filter():
    """With --sandbox, sed refuses a script that reads, writes or runs, before it does any of that."""
    chance, refused = random.Random(1), 0
    for _ in range(1500):
        script = "".join(chance.choices(SED_PIECES, k=chance.randint(1, 7)))
        found = effects.analyse("Bash", {"command": f"sed -e {shlex.quote(script)}"}, "/srv/app")
        checked = subprocess.run(
            ["sed", "--sandbox", "-e", script], input=b"", capture_output=True, env={"PATH": "/usr/bin:/bin"}
        )
        if b"sandbox" in checked.stderr:
            refused += 1
            assert found.effects, script
    assert refused > 50


def test_strings_patterns_and_comments_hide_no_awk_action():
    chance = random.Random(1)
    for _ in range(300):
        before, after = (" ".join(chance.choices(AWK_NOISE, k=3)) for _ in range(2))
        assert risk("awk", f"{{ {before} {after} }}") == "read"
        assert risk("awk", f"{{ {before} {chance.choice(AWK_ACTIONS)}; {after} }}") != "read"
