"""The builtins that change the shell itself, or whose output we follow."""

import re
from dataclasses import replace

from effects.masking import is_secret_name
from effects.shell import expanding
from effects.shell.handlers.roles import run_shell_code
from effects.shell.invocation import Invocation, handler, role
from effects.shell.syntax import Text
from effects.shell.words import UNKNOWN_OUTPUT, Word, joined, spaced, unknown

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SHELL_OPTIONS = re.compile(r"[-+][euxvo]+|pipefail|errexit|nounset|xtrace|verbose")
SHOWS_ENVIRONMENT = "Shows the environment, which may hold secrets."


@handler("cd")
def change_folder(call: Invocation) -> None:
    folder = call.operands[0] if call.operands else Word("~")
    is_plain = (
        call.names[0] != "popd" and len(call.operands) < 2 and not re.fullmatch(r"-|[-+]\d+", folder.text)
    )
    call.scope.enter(folder if is_plain and (call.operands or call.names[0] == "cd") else unknown("a folder"))
    # A shell that names no folder may stay there, and what its next command reads would look harmless.
    if call.findings.cwd == "." and call.findings.is_secret(entered := call.scope.cwd or folder.text):
        call.findings.secret(f"Enters {entered}, which may hold secrets.")
    call.output = () if is_plain and call.names[0] == "cd" else UNKNOWN_OUTPUT


@handler("pwd")
def print_folder(call: Invocation) -> None:
    call.output = (call.scope.value_of("PWD"),)


@handler("echo")
def echo(call: Invocation) -> None:
    words = call.operands
    # Shells differ in what they make of options and backslashes.
    if words and not (words[0].text.startswith("-") or any("\\" in word.text for word in words)):
        if len(words) == 1 and not words[0].exact and not (words[0].many and words[0].several):
            call.output = (words[0],)
        elif all(word.exact for word in words):
            call.output = (joined([spaced(words), Word("\n")]),)
    if any(word.downloaded for word in words):
        call.output = (unknown("a download", downloaded=True),)


@handler("printf")
def printf(call: Invocation) -> None:
    # -v and %n set a variable, whose name can hold a command.
    if call.operands:
        layout = call.operands[0]
        if (
            layout.code() is None
            or layout.text.startswith("-v")
            or re.search(r"%[^%a-zA-Z]*+[hlLjzt]*n", layout.text)
        ):
            call.unexplained.append(layout)


@handler("test")
def test(call: Invocation) -> None:
    """`-v NAME[…]` evaluates what is in the brackets, and an unknown word could be that -v."""
    words = call.operands[:-1] if call.names[0] == "[" else call.operands
    for n, word in enumerate(words):
        following = words[n + 1 : n + 2]
        may_be_v = word.text == "-v" or word.may_be_option
        if word.splits or (
            may_be_v
            and following
            and not _NAME.fullmatch(following[0].text.lstrip("-"))
            and following[0].text not in ("=", "==", "!=", ")")
        ):
            call.unexplained.append(word)


@role("variable")
def variable(call: Invocation, word: Word) -> None:
    """The name of a variable that gets a value we can't know."""
    _assign(call, word, unknown(f"${word.text}"))


def _assign(call: Invocation, name: Word, value: Word, *, exported: bool = False) -> None:
    if name.exact and _NAME.fullmatch(name.text):
        call.walker.assign(call.scope, name.text, value, exported=exported)
    else:
        call.unexplained.append(name)


@handler("read")
def read(call: Invocation) -> None:
    names = call.operands or [Word("REPLY")]
    whole_lines = all(option.name in ("-r", "-d") for option in call.options) and call.value("-d") in (
        None,
        Word(""),
    )
    line = call.stdin[0] if len(call.stdin) == 1 and whole_lines else unknown("")
    for name in names:
        if line.exact or not line.is_tame or (line.picked and len(names) > 1):
            _assign(call, name, unknown(f"${name.text}", downloaded=line.downloaded))
        else:
            one = replace(line, several=line.several and call.has("-d"))
            _assign(call, name, line if line.picked else one.standing_for(f"${name.text}"))


@handler("let")
def let(call: Invocation) -> None:
    for word in call.operands:
        if re.fullmatch(r"[\w +*/%<>=!()-]+", text := word.code() or "") and not word.many and word.program():
            expanding.evaluate(call.walker, call.scope, (Text(text, True),))
        else:
            call.unexplained.append(word)


def assign_word(call: Invocation, word: Word, *, exported: bool) -> None:
    """NAME=value, or a bare NAME."""
    name, equals, _ = word.text[: word.fixed].partition("=")
    if word.many or not (equals or word.exact):
        call.unexplained.append(word)
    else:
        value = word.after(len(name) + 1) if equals else unknown(f"${name}")
        _assign(call, Word(name), value, exported=exported)


@handler("declare")
def declare(call: Invocation) -> None:
    if (
        call.names[0] in ("declare", "typeset")
        and call.options
        and all(each.name in ("-f", "-F") for each in call.options)
    ):
        call.findings.add("read", "Shows {}", "the shell's functions")
        call.unexplained += [word for word in call.operands if not _NAME.fullmatch(word.code() or "")]
        return
    if call.has("-f", "-F"):
        call.unexplained.append(call.words[1])
    if not call.operands or call.has("-p"):
        call.findings.add("read", "Shows {}", "the shell's variables")
        call.findings.secret(SHOWS_ENVIRONMENT)
        return
    for word in call.operands:
        name = word.text.partition("=")[0]
        assign_word(call, word, exported=call.names[0] == "export" or call.has("-x"))
        if call.names[0] != "export":
            # `local` fails outside a function, a read-only variable keeps its value, and (…) is evaluated.
            call.unexplained.append(word)
            call.scope.forget([(name, unknown(f"${name}"))])


@handler("set")
def set_options(call: Invocation) -> None:
    if not call.operands:
        call.findings.add("read", "Shows {}", "the shell's variables")
        call.findings.secret(SHOWS_ENVIRONMENT)
    for n, word in enumerate(call.operands):
        is_option = word.text[:1] in ("-", "+") or (n and call.operands[n - 1].text.endswith("o"))
        if not (word.exact and is_option and _SHELL_OPTIONS.fullmatch(word.text)):
            call.unexplained.append(word)


@handler("eval")
def evaluate(call: Invocation) -> None:
    code = spaced(call.operands)
    if code.code() is not None:
        call.findings.add("run", "Evaluates {}", code.text)
    run_shell_code(call, code, [], bash=True)
    call.scope.enter(unknown("a folder"))


@handler("builtin")
def builtin(call: Invocation) -> None:
    """`command`, `builtin` and `time` run a builtin in this very shell."""
    if call.operands and not call.has("-v", "-V"):
        call.run(call.operands, call.scope)


@handler("printenv")
def printenv(call: Invocation) -> None:
    if not call.operands or any(not word.exact or is_secret_name(word.text) for word in call.operands):
        call.findings.secret(SHOWS_ENVIRONMENT)
