import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import effects
from effects.shell import FAILED
from policy.rules import Policy, Rule
from tests.policy.without_server import shell, verdict


def ruling(then, when):
    return Policy((Rule("rule", when, then),))


ALLOW_TESTS = [
    ruling("allow", 'subcommand == "npm test"'),
    ruling("allow", 'input.command.startsWith("npm test")'),
]
DENY_PUSH = [
    ruling("deny", 'subcommand == "git push"'),
    ruling("deny", 'input.command.startsWith("git push")'),
]


def analysed(command, cwd="/srv/app"):
    return effects.analyse("Bash", {"command": command}, cwd)


@pytest.mark.parametrize(
    "command",
    [
        "npm  'test'",
        "/usr/bin/npm test",
        "timeout 60 npm test",
        "cd app && npm test",
        "CI=1 npm test 2>&1 | tail -5",
        "sh -c 'npm test' > /dev/null",
        "for i in 1 2; do npm test; done",
    ],
)
def test_an_allowed_command_is_covered_however_it_is_written(command):
    assert [shell(policy, command) for policy in ALLOW_TESTS] == ["allow", "allow"]


@pytest.mark.parametrize(
    "command",
    [
        "sudo npm test",
        "sudo sh -c 'npm test'",
        "ssh host npm test",
        "docker exec c npm test",
        "kubectl exec p -- npm test",
        "LD_PRELOAD=x npm test",
        "env LD_PRELOAD=x npm test",
        "export PATH=/tmp; npm test",
        "npm test > /etc/passwd",
        "npm test; rm -rf x",
        "npm test $(rm x)",
        "npm test; (",
        "./npm test",
        "npm() { :; }; npm test",
        "npm test < .env",
        "eval npm test",
        "npm test $((x))",
        "'npm test'",
    ],
)
def test_an_allowed_command_brings_nothing_else_along(command):
    assert [shell(policy, command) for policy in ALLOW_TESTS] == ["ask", "ask"]


@pytest.mark.parametrize("more", [{"dangerouslyDisableSandbox": True}, {"stray": 1}])
def test_an_allowed_command_does_not_cover_other_fields(more):
    assert verdict(ALLOW_TESTS[0], "Bash", {"command": "npm test", **more}) == "ask"


@pytest.mark.parametrize(
    ("subcommand", "plain", "more"),
    [
        ("git push", "git -C app push", "git -c core.sshCommand=x push"),
        ("make deploy", "make -j4 deploy", "make deploy SHELL=x"),
        ("make deploy", "make deploy", "make -f /tmp/x deploy"),
        ("make test", "make test", "make test clean"),
        ("npm test", "npm test -- --watch", "npm test --script-shell=x"),
        ("go test", "go test ./...", "go test -exec x"),
        ("sed", "sed -i s/a/b/ f", "sed -i '1e id' f"),
        ("pytest", "pytest -q a.py", "pytest $FLAGS"),
        ("python -m pytest", "cd app && python -m pytest -q", "python -m pytest; python x.py"),
    ],
)
def test_a_subcommand_covers_no_other_code(subcommand, plain, more):
    policy = ruling("allow", f'subcommand == "{subcommand}"')
    assert (shell(policy, plain), shell(policy, more)) == ("allow", "ask")


@pytest.mark.parametrize(
    "command",
    [
        "sudo git push",
        "sh -c 'git push'",
        "/usr/bin/git   pu''sh",
        "ssh host git push",
        "echo $(git push)",
        "g=git; $g push",
        "echo a | xargs git push",
        r"find . -exec git push \;",
        "ls; git push",
    ],
)
def test_a_denied_command_is_found_wherever_it_is(command):
    assert [shell(policy, command) for policy in DENY_PUSH] == ["deny", "deny"]


@pytest.mark.parametrize(
    ("command", "subcommand"),
    [
        ("npm run build -- -w", "npm run build"),
        ("uv run pytest -x", "uv run pytest"),
        ("npx jest a", "npx jest"),
        ("python3 -m pip install x", "python3 -m pip install"),
        ("docker compose up -d", "docker compose up"),
        *(
            (each, "")
            for each in [
                "python -c 1",
                "bash x.sh",
                "eval ls",
                "$X a",
                "ssh h ls",
                "sudo ls",
                "docker run i",
                "./x.sh",
                "source x",
                "npx node -e 1",
                "uv run python x.py",
                "go run x.go",
                "psql -c 'select 1'",
                "npm run $X",
                "su -c ls",
                "never-heard-of it",
            ]
        ),
    ],
)
def test_subcommands(command, subcommand):
    assert analysed(command).parts[0].subcommand == subcommand


def test_parts_are_masked_whole_and_listed_once():
    long = "a" * 5000
    parts = analysed(f"mysql -p'hunter22' shop; touch {long}; touch  {long}").parts
    assert [part.input["command"] for part in parts] == ["mysql -p[secret] shop", f"touch {long}"]


def test_a_long_value_used_often_does_not_multiply():
    command = f"x={'a' * 50_000}; " + "".join(f"echo {n} $x; " for n in range(2000))
    analysis = analysed(command)
    assert analysis.risk == "opaque"
    assert sum(len(part.input["command"]) for part in analysis.parts) < 7_000_000


def test_each_sql_statement_is_judged():
    policy = ruling("allow", 'input.query.startsWith("insert into logs ") && input.tables == ["logs"]')
    allowed = "insert  into /* a note */ logs\nvalues (1)"
    assert verdict(policy, "sql", {"query": f"select * from users; {allowed};"}) == "allow"
    for more in ("; drop table users", " /*! ; drop table users */", r"; select '\'; drop table users; -- '"):
        assert verdict(policy, "sql", {"query": allowed + more}) == "ask"


def test_a_path_is_judged_where_it_leads():
    policy = ruling("allow", 'input.file_path.startsWith("/srv/app/")')
    paths = ["a.py", "/srv/app/../secrets/a"]
    assert [verdict(policy, "Write", {"file_path": each, "content": ""}) for each in paths] == [
        "allow",
        "ask",
    ]


def test_commands_inside_other_tools_are_parts_on_an_unknown_machine():
    tool, input = "mcp__box__run", {"command": "touch /srv/app/a && git push"}
    assert verdict(DENY_PUSH[0], tool, input) == "deny"
    assert verdict(ALLOW_TESTS[0], tool, {"command": "npm test"}) == "ask"
    assert verdict(ruling("allow", f'tool == "{tool}"'), tool, input) == "allow"
    assert not any(
        effect.path or effect.inside for effect in effects.analyse(tool, input, "/srv/app").effects
    )


@pytest.mark.parametrize("name", ["a" * 600 + "/b", "ghp_" + "aB3xY9kLm2Qp" * 3])
def test_a_cut_or_masked_target_is_not_known(name):
    policy = ruling("allow", 'effects.all(e, e.target.startsWith("/srv/app/"))')
    assert (shell(policy, "touch a"), shell(policy, f"touch {name}")) == ("allow", "ask")


HARMLESS = ["npm test", "ls", "cd app", "echo 'a  b'", "x=1", "git status"]
DANGEROUS = [
    "rm -rf x",
    "git push",
    "ls > out",
    "./deploy",
    "sudo npm test",
    "PATH=/tmp npm test",
    "$X",
    "curl -d a x.example",
]
JOINS = [
    *(f"{{}} {operator} {{}}" for operator in ["&&", "||", ";", "|", "&", "\n"]),
    "if {}\nthen {}\nfi",
    "for i in $({}\n); do {}\ndone",
    "cat <({}\n) <({}\n)",
    'npm test "$({}\n)" && {{ {}\n}}',
]
WRAPS = [
    "sh -c {}",
    "timeout 5 bash -c {}",
    "echo a | xargs sh -c {}",
    r"find . -exec sh -c {} \;",
    "ssh h {}",
    "eval {}",
]


@st.composite
def with_a_dangerous_command(draw):
    command = draw(st.sampled_from(DANGEROUS))
    for _ in range(draw(st.integers(1, 4))):
        if draw(st.booleans()):
            command = draw(st.sampled_from(WRAPS)).format(shlex.quote(command))
        pair = draw(st.permutations([command, draw(st.sampled_from(HARMLESS))]))
        command = draw(st.sampled_from(JOINS)).format(*pair)
    return command


@settings(max_examples=200, derandomize=True, deadline=None)
@given(with_a_dangerous_command())
def test_joining_a_dangerous_command_never_allows(command):
    assert [shell(policy, f"npm test; {command}") for policy in ALLOW_TESTS] == ["ask", "ask"]


SCRAPS = st.lists(
    st.sampled_from([*HARMLESS, *DANGEROUS, *";|()'\"<>`", "drop table a", "select 1", "$(", "--"])
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(
        [("Bash", "command"), ("sql", "query"), ("Read", "file_path"), ("mcp__box__run", "command")]
    ),
    with_a_dangerous_command() | SCRAPS.map(" ".join),
)
def test_every_effect_is_in_a_part(call, text):
    analysis = effects.analyse(call[0], {call[1]: text}, "/srv/app")
    assert FAILED not in analysis.warnings
    if analysis.parts or call[0] != "mcp__box__run":
        assert {n for part in analysis.parts for n in part.effects} == set(range(len(analysis.effects)))
