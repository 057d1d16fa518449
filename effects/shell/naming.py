"""A command in normal form, and what kind of command it is, for rules and remembered approvals."""

import re

from effects.parts import Draft
from effects.shell.invocation import Invocation
from effects.shell.knowledge import find_program
from effects.shell.words import Certainty, Word

_BARE = re.compile(r"[\w@%+=:,./~^-]+", re.ASCII)
_BARE_GLOB = re.compile(r"[\w@%+=:,./~^*?\[\]-]+", re.ASCII)
_NAME = re.compile(r"@?\w[\w:@/.-]*", re.ASCII)
_FILE = re.compile(r"\.(go|[cm]?[jt]sx?|py|rb|sh)$|://")

# They run a command as it is, here and as the same user. Any other wrapper answers for what it runs.
_TRANSPARENT = set(
    """
timeout nice ionice stdbuf time command builtin exec env nohup setsid caffeinate chronic unbuffer flock watch
xargs find fd sh bash dash docker-compose
""".split()
)
# Their operands or input are code.
_TAKE_CODE = set(
    """
interpreter shell python eval sudo new_container pod_command awk psql mysql sqlite mongo redis tmux
""".split()
)
_RUN_TEXT = {"source", ".", "trap", "alias"}
_CODE_ROLES = {"program", "code", "script", "shell"}
_CODE_OPTIONS = re.compile(
    r"--?(script-shell|shell|node-options|userconfig|globalconfig|call|package|from|with|registry|exec|toolexec"
    r"|vettool|ldflags|overlay|eval|require|import|loader|config|init-script)(=|$)"
)
# Each operand is a target to build.
_BUILDERS = {"make", "gmake", "just", "task", "rake", "gradle", "mvn", "ninja"}
_BUILDERS_OPTION = re.compile(r"-[jskqB]\d*|--(jobs(=\d+)?|silent|quiet|keep-going)")
# As a program or its last subcommand: the first operand says what is run.
_LAUNCHERS = {"npx", "pnpx", "bunx", "uvx", "run", "run-script", "exec", "x", "dlx", "tool", "create", "init"}
_OPEN_ENDED = {"ssh", "shell", "sh", "eval", "repl", "console", "runner", "debug", "explore", "send-command"}
# Programs without subcommands that run code, but the project's own and for one purpose.
_CHECKERS = set(
    """
pytest py.test tox nox nosetests behave mypy pyright pylint flake8 jest vitest mocha ava eslint prettier tsc
stylelint biome vite webpack rollup esbuild rspec rubocop phpunit ctest golangci-lint staticcheck
""".split()
)


def quoted(word: Word) -> str:
    """Single quotes for what is certain, and double quotes for what is filled in as it runs."""
    text = word.text
    if word.fixed is None:
        if _BARE.fullmatch(text) and not word.quoted_tilde:
            return text
        return "'" + text.replace("'", "'\\''") + "'"
    if word.glob and word.certainty != Certainty.ANYTHING and _BARE_GLOB.fullmatch(text):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def normal_form(words: list[Word]) -> str:
    line = " ".join(
        [word.text if word.text.isalpha() and word.fixed is None else quoted(word) for word in words]
    )
    return line if words[0].fixed is None else f"(unknown program) {line}"


def is_transparent(call: Invocation) -> bool:
    return call.names[0] in _TRANSPARENT


def is_module(call: Invocation) -> bool:
    """As in `python -m pytest`."""
    is_python = call.program.fields.get("handler") == "python"
    return is_python and call.has("-m") and not call.has("-c", "-i") and bool(call.operands)


def names_inner(call: Invocation) -> bool:
    """Whether its subcommand includes that of the command that it runs, as in "uv run pytest"."""
    return is_module(call) or (len(call.names) > 1 and call.names[-1] in _LAUNCHERS)


def subcommand(call: Invocation, inner: list[Draft]) -> str:
    """`inner` are the commands that this one runs."""
    program, names = call.program, " ".join(call.names)
    handler = program.fields.get("handler")
    if handler == "python" and is_module(call):
        module = call.operands[0].text
        kind = inner[0].subcommand if inner else module * (module == "unittest")
        return kind and " ".join([names, "-m", module, *kind.split()[1:]])
    if handler in _TAKE_CODE or "where" in program.fields or names in _RUN_TEXT:
        return ""
    if inner:
        if names_inner(call):
            return inner[0].subcommand and f"{names} {inner[0].subcommand}"
        return names if len(call.names) > 1 or names == "find" else ""
    is_group = bool(program.subcommands) and not program.base.operands and bool(call.operands)
    if not (call.program.runs_code or (is_group and not program.base.does)):
        return names
    if names in _BUILDERS:
        targets = [word for word in call.operands if "=" not in word.text and not word.text.isdecimal()]
        return _with(names, targets)
    if call.names[-1] in _LAUNCHERS or is_group:
        launched = find_program(call.operands[0].text.partition("@")[0]) if call.operands else None
        if launched and launched.fields.get("handler") in _TAKE_CODE:
            return ""
        return _with(names, call.operands[:1])
    return names if names in _CHECKERS or (" " in names and call.names[-1] not in _OPEN_ENDED) else ""


def goes_beyond(call: Invocation, draft: Draft) -> bool:
    """Whether its arguments may run more than its subcommand says, as in `git -c core.pager=… log`."""
    if "run" not in [each.verb for each in draft.found]:
        return False
    if not (
        call.program.runs_code or is_module(call) or (call.program.subcommands and not call.program.base.does)
    ):
        return True
    is_builder = call.names[0] in _BUILDERS
    return any(option.role in _CODE_ROLES for option in call.options) or any(
        word.may_be_option
        or _CODE_OPTIONS.match(word.text)
        or (
            is_builder
            and ("=" in word.text or word.text[:1] == "-")
            and not _BUILDERS_OPTION.fullmatch(word.text)
        )
        or (word.text in ("-c", "-p") and call.names[-1] in _LAUNCHERS)
        for word in call.words[1:]
    )


def _with(names: str, operands: list[Word]) -> str:
    if all(word.exact and _NAME.fullmatch(word.text) and not _FILE.search(word.text) for word in operands):
        return " ".join([names, *(word.text for word in operands)])
    return ""
