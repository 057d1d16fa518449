"""Paths that configure hooks, git, CI, the shell, an editor or an agent: what is put there runs later."""

import re
from fnmatch import fnmatchcase

LONGEST_PATH = 4096

# With all that is in them, at any depth.
_FOLDERS = frozenset(
    """
.git .githooks .husky .lefthook .hg .svn .jj
.github .gitea .forgejo .gitlab .circleci .buildkite .woodpecker .teamcity .tekton
.claude .claude-plugin .agents .codex .cursor .gemini .windsurf .continue .cline .clinerules .roo .kiro .junie
.amazonq .opencode .vscode .idea .zed .devcontainer
.config .ssh .direnv .cargo .yarn .mvn .bashrc.d
""".split()
)
_FILES = frozenset(
    """
.gitconfig .gitattributes .gitmodules .pre-commit-config.yaml .pre-commit-config.yml .huskyrc .lintstagedrc
.lintstagedrc.json lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml lefthook-local.yml .overcommit.yml
.gitlab-ci.yml .travis.yml .drone.yml .woodpecker.yml jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml
appveyor.yml .appveyor.yml cloudbuild.yaml buildspec.yml codeowners
claude.md claude.local.md .claude.json agents.md agents.override.md agent.md gemini.md .mcp.json mcp.json
.cursorrules .windsurfrules .roomodes .aider.conf.yml opencode.json opencode.jsonc .devcontainer.json
.envrc .mise.toml mise.toml .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .profile .zshrc
.zshenv .zprofile .zlogin .zlogout .kshrc .cshrc .inputrc .vimrc .exrc .nvim.lua .ripgreprc authorized_keys
.npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs
""".split()
)
_NAMES = _FOLDERS | _FILES
# The system's settings; an editor's workspace; Python's start-up files; a Windows short name, such as GIT~1.
_ALSO = re.compile(
    r"^(/private)?/etc(/|$)|^/var/spool/cron|/launch(agents|daemons)\b|\.code-workspace$"
    r"|site-packages/([^/]*\.pth|\w+customize\.py)$|\w~\d"
)
# Claude Code keeps whole checkouts there.
_WORKTREE = re.compile(r"/\.claude/worktrees/[^/]+(?=/)")
# macOS passes over these in a name.
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
# A repository needs no .git: git takes any folder with this file for one, and obeys its `config`.
_BARE_REPOSITORY = "/HEAD"


def configures(path: str, *, glob: bool = False, hidden_too: bool = False) -> bool:
    """With `glob`, whether it may. A shell's wildcards skip names that start with a dot, and find's don't."""
    if len(path) > LONGEST_PATH or path.endswith(_BARE_REPOSITORY):
        return True
    path = _WORKTREE.sub("", (path if path.isascii() else _IGNORED.sub("", path)).casefold())
    # Windows drops a name's last dots and spaces, and what follows a colon names a stream of the same file.
    *folders, last = [name.partition(":")[0].rstrip(". ") for name in path.replace("\\", "/").split("/")]
    if last in _NAMES or not _NAMES.isdisjoint(folders) or _ALSO.search(path):
        return True
    return glob and (
        _may_be(last, _NAMES, hidden_too) or any(_may_be(each, _FOLDERS, hidden_too) for each in folders)
    )


def _may_be(pattern: str, names: frozenset[str], hidden_too: bool) -> bool:
    start, bracket, _ = pattern.partition("[")  # shells know more kinds of bracket than fnmatch does
    if not (bracket or "*" in start or "?" in start):
        return False
    pattern = f"{start}*" if bracket else start
    may_be_hidden = hidden_too or pattern.startswith(".")
    return any(fnmatchcase(name, pattern) for name in names if may_be_hidden or name[0] != ".")
