"""The roles that many programs share, beyond those in `files.TOUCHES`."""

import re
from dataclasses import replace

from effects.analysis import TAKES_FROM
from effects.shell import files
from effects.shell.invocation import Invocation, handler, role
from effects.shell.words import NUMBERS, Stream, Word

_NUMBER_VARIABLE = "_n"


@role("path")
def path(call: Invocation, word: Word) -> None:
    """A path that the program's own sentence speaks of, as {path}."""
    call.paths.append(("path", word))


@role("source")
def source(call: Invocation, word: Word) -> None:
    """A path whose content goes somewhere else, as the program's own sentence says."""
    call.paths.append(("source", word))
    files.touch(call.walker, call.scope, "read", word, files.Touch("read", TAKES_FROM + "{}", "tree"))


@role("dir")
def folder(call: Invocation, word: Word) -> None:
    """The folder that this one program works in."""
    call.scope = call.scope.subshell()
    call.scope.enter(word)


@role("plain")
def plain(call: Invocation, word: Word) -> None:
    """A name or a date for a script that may hand it to a shell, or to another program as an option."""
    if not re.fullmatch(r"\w[\w ./@~^:,-]*", word.code() or "") or " -" in word.text:
        call.unexplained.append(word)


@role("bare")
def bare(call: Invocation, word: Word) -> None:
    """Text that can't pass for an option or a file of options, however the program sorts its arguments."""
    if not word.is_tame or word.text.lstrip().startswith(("-", "@")):
        call.unexplained.append(word)


@role("program")
def program(call: Invocation, word: Word) -> None:
    """It names a program to run, or settings that can."""
    call.findings.add("run", ("Runs code named by ", call.scope.where), word.text, known=word.exact)


@role("code")
def code(call: Invocation, word: Word) -> None:
    """Code in a language that we don't read."""
    says = f"Runs {call.names[0]} code: ", call.scope.where
    call.findings.add("run", says, word.text.strip(), known=word.exact)
    if word.downloaded:
        call.findings.warn(files.FROM_THE_NETWORK)


@role("shell")
def shell(call: Invocation, word: Word) -> None:
    """A command line for a new shell."""
    run_shell_code(call, word, [], bash=call.names[0] in ("bash", "zsh"))


def run_shell_code(call: Invocation, word: Word, arguments: list[Word], *, bash: bool) -> None:
    scope = call.scope.child_process()
    scope.assign(_NUMBER_VARIABLE, replace(NUMBERS, several=word.several))
    for n, argument in enumerate(arguments[:10]):
        if argument.splits or any(earlier.many for earlier in arguments[:n]):
            break
        scope.assign(str(n), argument)
    if len(arguments) == 2 and "1" in scope.variables and not arguments[0].many:
        scope.assign("@", arguments[1])
    text = word.program(f"${{{_NUMBER_VARIABLE}}}")
    # A second line of numbers would start a command, such as 7z, or end a heredoc.
    if word.several and re.search(r"\0[^\s;]|<<", word.outline or ""):
        text = None
    if text is None:
        call.findings.unknown(("Runs a command that is put together as it runs: ", scope.where), word.text)
        if word.downloaded:
            call.findings.warn(files.FROM_THE_NETWORK)
        if word.fixed == 0:
            return
    # What is certain of it may well be worse than opaque.
    call.output = call.walker.script(word.text if text is None else text, scope, call.stdin, bash=bash)


def run_input(call: Invocation, language: str, stream: Stream) -> None:
    is_exact = len(stream) == 1 and stream[0].exact
    what = f"{language} code: {stream[0].text.strip()}" if is_exact else f"{language} code from its input"
    call.findings.add("run", ("Runs ", call.scope.where), what, known=is_exact)
    if any(line.downloaded for line in stream):
        call.findings.warn(files.FROM_THE_NETWORK)


@handler("interpreter")
def interpreter(call: Invocation) -> None:
    """Runs its options' code or, failing that, the script that is its first operand, or its input."""
    if any(option.role in ("code", "program", "script") for option in call.options):
        return
    if call.operands and call.operands[0].text != "-":
        arguments = "".join(f" {word.text}" for word in call.operands[1:])
        kind = files.Touch("run", f"Runs {{}}{arguments} with {call.names[0]}")
        files.touch(call.walker, call.scope, "script", call.operands[0], kind)
        if not call.operands[0].text:
            call.unexplained.append(call.operands[0])
    else:
        run_input(call, call.names[0], call.stdin)


@handler("shell")
def new_shell(call: Invocation) -> None:
    is_bash = call.names[0] in ("bash", "zsh")
    if call.has("-c") and call.operands:
        run_shell_code(call, call.operands[0], call.operands[1:], bash=is_bash)
        if call.names[0] not in ("bash", "sh", "dash"):
            call.findings.unknown(
                "Runs {} code, which Signoff can only read as if it were bash", call.names[0]
            )
    elif call.operands and call.operands[0].text != "-" and not call.has("-s"):
        interpreter(call)
    else:
        run_input(call, "shell", call.stdin)
        if len(call.stdin) == 1 and call.stdin[0].exact:
            script, call.stdin = call.stdin[0], ()
            run_shell_code(call, script, [], bash=is_bash)
