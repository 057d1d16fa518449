"""The shell's own syntax and builtins, with as few programs as possible."""

import pytest

import effects
from policy.verdicts import by_default


def analyse(command, cwd="/srv/app"):
    return effects.analyse("Bash", {"command": command}, cwd, private_folders=["/data/signoff"])


def changes(command):
    return [f"{each.verb} {each.target}" for each in analyse(command).effects if each.verb != "read"]


@pytest.mark.parametrize(
    "command",
    [
        "ls; cat a | sort && pwd || true &",
        "ls >/dev/null 2>&1",
        "ls \\\n  -l # and a comment",
        'for f in *.py; do cat "$f" | sort; done',
        "i=0; while [ $i -lt 3 ]; do i=$((i+1)); done",
        'if [ -f "$f" ]; then cat a; elif [[ $a == b* ]]; then ls; else cat b; fi',
        "case $1 in a|b) ls;; *) pwd;; esac",
        "cat <(ls) - <<< text",
        "cat <<'END'\n$(rm x) `rm y`\nEND",
        "echo 'rm -rf / > x; $(rm y)' \\; rm",
        "LC_ALL=C PAGER=cat timeout 5 env nice /usr/bin/sort a",
        "bash -lc 'cd lib && ls'",
        "find . -name '*.py' | sort | xargs cat",
        "find . -type f -exec sh -c 'for f do cat \"$f\"; done' sh {} +",
        'find . -name "*.md" | while IFS= read -r f; do sort "$f"; done',
        "set -euo pipefail; cat src/* .env.example",
        "rm --help",
    ],
)
def test_plain_reads_pass(command):
    analysis = analyse(command)
    assert (analysis.risk, by_default(analysis).then) == ("read", "allow"), analysis


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd /srv/app && rm -rf ../data", ["delete /srv/data"]),
        ("cd a && cd b && rm c", ["delete /srv/app/a/b/c"]),
        ("cd a || rm c", ["delete /srv/app/c"]),
        ("(cd a); cd b | ls; cd c & rm d", ["delete /srv/app/d"]),
        ("cd a && ls > b", ["write /srv/app/a/b"]),
        ("cd $X && rm c", ["delete (an unknown folder)/c"]),
        ("if true; then cd a; fi; rm c", ["delete (an unknown folder)/c"]),
        ("env -C /tmp rm c; rm d", ["delete /tmp/c", "delete /srv/app/d"]),
        (
            'rm ~/a "~"/b $HOME/c $(pwd)/d',
            ["delete ~/a", "delete /srv/app/~/b", "delete ~/c", "delete /srv/app/d"],
        ),
        ("rm {a,b}.log", ["delete /srv/app/a.log", "delete /srv/app/b.log"]),
        ('for n in a b; do rm "$n"; done', ["delete /srv/app/a", "delete /srv/app/b"]),
        ('d=/tmp; rm "$d/a" $UNSET/b', ["delete /tmp/a", "delete $UNSET/b"]),
        ("d=a; true && d=b; rm $d", ["delete $d"]),
        ("r\\m a; 'r'm b; $'\\x72m' c; r\\\nm d", [f"delete /srv/app/{name}" for name in "abcd"]),
        ("echo $(rm a) `rm b` <(rm c) ${x:-`rm d`}", [f"delete /srv/app/{name}" for name in "abcd"]),
        ("cat <<END >>a\n`rm b`\nEND", ["delete /srv/app/b", "write /srv/app/a"]),
        ("sort >/dev/null -o a", ["write /srv/app/a"]),
        ("sudo -u www timeout 5 sh -c 'cd /tmp && rm a'", ["delete /tmp/a"]),
        ("x=-delete; find /tmp -name '*.pyc' $x", ["delete /tmp/**/*.pyc"]),
        ("find . -name a -o -name b -delete", ["delete /srv/app/**"]),
        ("find . -name '*.o' | xargs -I{} rm {}", ["delete /srv/app/**/*.o"]),
        ("ls > /dev/tcp/example.com/80", ["send example.com:80"]),
        ("cp disk.iso /dev/sda", ["overwrite /dev/sda"]),
        ('mv "$a" b', ["write /srv/app/b"]),
        ("ls > /dev/sda", ["overwrite /dev/sda"]),
    ],
)
def test_effects_are_followed_to_their_targets(command, expected):
    assert changes(command) == expected


@pytest.mark.parametrize(
    "command",
    [
        "./ls",
        "/tmp/bin/cat a",
        "$PROGRAM a",
        "l? a",
        "mystery --help",
        "ls() { pwd; }; ls",
        "ls; (",
        "ls\r\n",
        "echo a\n\\rm b",
        "echo a\\\n#b; mystery",
        "LD_PRELOAD=a.so ls",
        "PATH=. ; ls",
        "for PATH in .; do ls; done",
        "read PATH < a; ls",
        "export BASH_ENV=a",
        "sort $FLAGS a",
        'sort "$(cat flags)" a',
        "sort --out=b a",
        "sort --compress-program=./a b",
        "cat flags | xargs sort",
        "x=a; while true; do find . $x; x=$(cat flags); done",
        "x=a; if x=$(cat flags); false; then x=a; else find . $x; fi",
        "find . -exec sh -c 'cat {}' \\;",
        "x='a[$(mystery)]'; echo $((x))",
        "x=$(cat a); [[ $x -eq 1 ]]",
        "printf -v 'a[$(mystery)]' b",
        "test -v 'a[$(mystery)]'",
        "echo ${x@P}",
        "echo ls | sh",
        "eval ls",
        "sh -c 'ls &>/dev/null mystery'",
        "ls 3<a >&3",
    ],
)
def test_what_cannot_be_seen_into_is_opaque(command):
    assert analyse(command).risk == "opaque"


@pytest.mark.parametrize(
    "command",
    [
        "cat .env",
        "cat config/.ENV.local",
        "cat .e*",
        "cat .[e]nv",
        "cat *.pem",
        "cat id_*",
        "f=.env; cat $f",
        "cat < ~/.aws/credentials",
        "cd ~/.ssh && cat config",
        "cat /home/*/.docker/config.json",
        "cat ~/../../etc/shadow",
        "cat /etc/sha*",
        "cat /proc/self/environ",
        "cat /proc/self/root/etc/shadow",
        "cat /data/signoff/postgres/base/1",
        "cat /data/*/postgres.log",
        "cd /nowhere/a/b/c; cat ../../etc/shadow",
        "find ~ -type f | xargs cat",
        "find . -name .env -exec cat {} +",
        "find . \\( -name a -o -name '*.key' \\) | xargs cat",
        'cat "$(cat list)"',
        "sudo cat /etc/app.conf",
        "env",
        "set",
        "echo $AWS_SECRET_ACCESS_KEY",
        "printenv GITHUB_TOKEN",
        "sort *",
        "git ls-files | xargs rg word",
    ],
)
def test_reads_that_may_show_secrets_or_do_more_ask(command):
    analysis = analyse(command)
    assert (analysis.risk, by_default(analysis).then) == ("read", "ask")
    assert analysis.warnings


def test_an_unchecked_cd_is_pointed_out():
    assert "/srv/app/* is hit instead of /srv/app/build/*" in analyse("cd build; rm -r *").warnings[0]
    assert analyse("cd build || exit 1; rm -r *").warnings == analyse("cd build && rm -r *").warnings == []


def test_a_path_outside_the_working_folder_is_pointed_out():
    assert analyse("rm ../application").warnings == ["Outside the working folder: /srv/application."]


def test_without_a_working_folder_paths_stay_relative():
    assert analyse("cd a && rm ../b", cwd=None).summary == "Deletes b. Can't be undone."


def test_an_unreadable_part_does_not_hide_the_rest():
    assert analyse("a=([1]=2); rm -r /srv").risk == "destructive"


def test_a_long_summary_counts_what_it_leaves_out():
    analysis = analyse("; ".join(f"rm f{n}" for n in range(500)))
    assert analysis.summary.endswith("and 497 more. Can't be undone.")
    assert len(analysis.effects) == 500


def test_scripts_and_deletes_are_named_for_the_client():
    analysis = analyse("bash ci/deploy.sh && ./run && rm -r out")
    assert (analysis.scripts, analysis.deletes) == (
        ["/srv/app/ci/deploy.sh", "/srv/app/run"],
        ["/srv/app/out"],
    )
