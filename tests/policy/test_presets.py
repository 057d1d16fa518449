import pytest

import effects
from policy import loading
from tests.policy.without_server import shell, verdict

STRICT, CODING, EVERYTHING = (
    loading.load(loading.presets()[name]) for name in ("strict", "coding", "ask-everything")
)


def write(path, **more):
    return verdict(CODING, "Write", {"file_path": path, "content": "a"}, **more)


def test_what_sets_the_presets_apart():
    verdicts = [
        [shell(policy, each) for each in ("ls", "touch a", "rm a")] for policy in (EVERYTHING, STRICT, CODING)
    ]
    assert verdicts == [["ask", "ask", "ask"], ["allow", "ask", "ask"], ["allow", "allow", "ask"]]


@pytest.mark.parametrize(
    "command",
    [
        "mkdir -p src/a && touch src/a/b.py",
        "cat > a.py <<'END'\nprint(1)\nEND",
        "echo a >> .gitignore",
        "ls | tee files.txt",
        "sed -i 's/a/b/' src/*.py",
        "sed -i '' 's/a/b/' a.py",
        "cp a.py b.py",
        "cd src && mv a.py ../b.py",
        "cat CLAUDE.md > notes.txt",
    ],
)
def test_coding_lets_ordinary_changes_pass(command):
    assert shell(CODING, command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "touch ../a",
        "touch /srv/app2/a",
        "touch $X",
        "cd src; touch ../a",
        "mv /tmp/a a",
        "mv a /tmp",
        "echo a > .env",
        "cp .env a",
        "ln -s /etc up",
        "ln a b",
        "cp -s a b",
        "cp ?s a b",
        "chmod +x a",
        "tar xf a.tar",
        "sudo touch a",
        "sudo sh -c 'echo > a'",
        "ssh host touch /srv/app/a",
        "docker exec c touch /srv/app/a",
        "npm test",
        "npm install",
        "git commit -m a",
        "python a.py > b",
        "sed -i.md s/a/b/ CLAUDE",
        "sed -i .md s/a/b/ CLAUDE",
        "sed -i 'w /tmp/a' a",
        "mv .claude old",
        "mv a .git",
        "cp docs/CLAUDE.md .",
    ],
)
def test_coding_asks_about_the_rest(command):
    assert shell(CODING, command) == "ask"


@pytest.mark.parametrize(
    "path",
    [
        ".git/hooks/pre-commit",
        ".git/info/attributes",
        "sub/.git",
        ".GIT/config",
        ".claude/settings.json",
        "docs/claude.md",
        "AGENTS.md",
        ".mcp.json",
        ".husky/pre-push",
        ".github/workflows/ci.yml",
        ".gitlab-ci.yml",
        ".envrc",
        ".vscode/tasks.json",
        ".cursor/rules/a",
        "src/../.git/config",
        ".git./config",
        "GIT~1/config",
        "bare/HEAD",
        ".env",
        "../a",
    ],
)
def test_coding_guards_settings_and_secrets(path):
    assert (write(path), shell(CODING, f"echo a > {path}")) == ("ask", "ask")


@pytest.mark.parametrize(
    ("command", "configures"),
    [
        ("cp -r /tmp/x/.claude .", True),
        ("cp -r /tmp/x/. .", True),
        ("cp -rT /tmp/x .", True),
        ("cp -t .husky a", True),
        ("sed -i s/a/b/ *.md", True),
        ("touch .g*/config", True),
        ("touch [[:upper:]]LAUDE.md", True),
        ("rm -rf .", True),
        ("git config core.hooksPath a", True),
        ("find . -name '*.sh' -delete", True),
        ("cat .git/config", False),
        ("cp a .", False),
        ("touch */a.txt", False),
        ("touch digit/a", False),
    ],
)
def test_what_may_reach_a_setting_is_marked(command, configures):
    found = effects.analyse("Bash", {"command": command}, "/srv/app").effects
    assert any(effect.configures for effect in found) == configures


@pytest.mark.parametrize(
    "cwd",
    [None, ".", "/", "~", "/root", "/home/ann/", "/Users/ann", "/home", "C:\\Users\\ann", "/srv/app/.git"],
)
def test_coding_needs_a_real_working_folder(cwd):
    assert write("a.py", cwd=cwd) == "ask"


@pytest.mark.parametrize(
    "cwd", ["/home/ann/app", "/app", "C:\\Users\\ann\\app", "/srv/app/.claude/worktrees/fix"]
)
def test_coding_writes_and_edits_in_a_project(cwd):
    assert write("a.py", cwd=cwd) == "allow"
    assert (
        verdict(CODING, "Edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"}, cwd) == "allow"
    )


@pytest.mark.parametrize(
    ("real", "then"), [("/srv/app/b", "allow"), ("/srv/b", "ask"), ("/srv/app/.git/config", "ask")]
)
def test_coding_follows_a_reported_link(real, then):
    assert write("a", observed={"file": {"path": "/srv/app/a", "real": real, "kind": "file"}}) == then
