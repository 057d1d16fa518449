"""What one command prints and another is given, and searches that would print a folder's secrets."""

import pytest

import effects

PASS = r"""
for i in $(seq 1 5); do sed -n "${i}p" a; done
for ((i=0;i<5;i++)); do echo $i; done
a=(x y); echo "${a[@]}" {a..e}; let n=1+2; mapfile -t b < f
n=$(grep -n foo a.py | head -1 | cut -d: -f1); sed -n "$n,$((n+20))p" a.py
n=$(wc -l a | awk '{print $1}'); echo $((n / $(stat -c %s a)))
for c in $(git rev-list -5 HEAD); do git show --stat $c; done
git log --oneline | cut -d' ' -f1 | xargs -n1 git show
seq 3 | xargs -I{} sh -c 'echo {}'
cat $(ls -t *.log | head -1) /proc/$(pgrep x)/status
find . -user $(whoami)
git commit -h; git add -n .
grep -rn 'a || b' .
grep -rn PasswordResetForm .
grep -rl password .
grep -r password --include='*.py' .
rg -t go secret
rg '\s+$'
git diff | rg -v test
""".strip().splitlines()

NOT_READS = r"""
uniq $(seq 2)
for x in "$(seq 2)"; do uniq $x; done
echo $(seq 2) | while read x; do uniq $x; done
n=$(seq 2); sh -c "uniq $n"
n=$(seq 2); sh -c ": #$n; rm x"
n=$(seq 6 7); sh -c "echo ${n}z a b"
n=$(seq 2); sed "a $n w out" f
n=$(pgrep zz); awk "BEGIN{sys${n}tem(\"x\")}"
sed -n "$(grep -n a f g | cut -d: -f1)p" f
sed -n "$(grep -nH a f | cut -d: -f1)p" f
sed -n "$(grep -n -A1 a f | cut -d: -f1)p" f
sed -n "$(grep -n a f | cut -d: -f2)p" f
sed -n "$(grep -n a f | cut -d' ' -f1)p" f
sed -n "$(grep -n a f | { read -n2 z; cut -d: -f1; })p" f
sed -n "$(grep -n a f | tail -c9 | cut -d: -f1)p" f
sed -n "$(grep -n a f | cut -d: -f1 - g)p" f
sed -n "$(grep -n a f | grep -o x | cut -d: -f1)p" f
sed -n "$(grep -n a *.py | cut -d: -f1)p" f
sed -n "$(grep -rn a d | cut -d: -f1)p" f
sed -n "$(grep -n a f | cut -d: -f1 < g)p" f
git show $(git log --oneline)
git show $(git log --format=%h -p)
git show $(git log --format='%h %s')
git show $(git rev-list --objects HEAD)
git show $(git log --oneline --graph | cut -d' ' -f1)
git log $(git for-each-ref --format='%(refname:short)')
a=($(rm x))
a=([$(cat f)]=1)
PATH=(.); ls
a=(-o x); sort "${a[@]}"
a=(x); a+=(-ox); sort ${a[1]}
for ((i=0;i<n;i++)); do :; done
for ((i=0;i<1;i++)); do rm x; done
for ((i=0;i<2;i++)); do i=$(cat f); done
for ((PATH=0;0;)); do :; done; ls
x=$(cat f); ((x=1/0)); echo $((x))
x=$(cat f); let y=x
let 'a[$(rm x)]=1'
mapfile PATH < f; ls
declare -f -x ls
for f in $(ls); do sort ${f%.x}; done
find . -name $(whoami) -name -delete
echo $(( $(stat -c %n f) ))
sort $(dirname $'a\t-ox/b')
git rerere forget f
git merge-tree a b
git obliterate -h
git request-pull a https://example.com/x
git standup '$(x)'
git interpret-trailers --in-place f
git replace a b
identify '|x'
exiftool -a=1 f
ffprobe http://example.com/a
openssl x509 -in a -out b
gpg --list-keys --import x
iptables -L -F
nft list 'ruleset; flush ruleset'
ssh-keygen -R h -l
chage -l -M 1 x
uniq {1..20}
sort $(pgrep -h)
git submodule foreach sort '#' -o x
git add -n --no-dry-run .
git submodule foreach rm x
trap x EXIT
""".strip().splitlines()

ASK = r"""
n=$(pgrep zz); cat .e${n}nv
cat /proc/$(pgrep -f a/b)/environ
c=$(git rev-list -1 HEAD); git show $c:.env
ls | xargs sort
cat $(ls -a)
cat $(ls *.pem)
cat $(ls ~/.ssh/*)
grep -r '' .
grep -rh ^ .
grep -r = .
grep -rv zzz .
grep -rE '.*' src
grep -r 'foo\|.' .
rg -uu '[A-Z]+='
rg -i 'api[_-]?key'
rg -tjson secret
grep -r --exclude=x --include='*.py' password .
git grep -i password
ag .
find . -type f | xargs grep -i password
grep -r 'BEGIN RSA' .
""".strip().splitlines()


def outcome(tool, **fields):
    analysis = effects.analyse(tool, fields, "/srv/app")
    if analysis.risk != "read":
        return "not a read"
    return "ask" if analysis.touches_secrets or analysis.doubtful else "pass"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (command, expected)
        for expected, commands in [("pass", PASS), ("not a read", NOT_READS), ("ask", ASK)]
        for command in commands
    ],
)
def test_commands(command, expected):
    assert outcome("Bash", command=command) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"pattern": "."}, "ask"),
        ({"pattern": "password", "glob": "*.{py,yml}"}, "ask"),
        ({"pattern": "password", "glob": "*.{ts,tsx}"}, "pass"),
        ({"pattern": "password", "type": "py"}, "pass"),
        ({"pattern": "password", "output_mode": "files_with_matches"}, "pass"),
        ({"pattern": ".", "path": "main.go"}, "pass"),
        ({"pattern": "def (a|b)"}, "pass"),
    ],
)
def test_the_grep_tool(fields, expected):
    assert outcome("Grep", **{"output_mode": "content", **fields}) == expected
