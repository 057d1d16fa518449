"""Python's -m, npm's options, and the names of packages."""

import re

from effects.shell.handlers.roles import interpreter
from effects.shell.invocation import Invocation, handler, role
from effects.shell.words import Certainty, Word, unknown

_MODULES_AS_PROGRAMS = {"pip", "pytest", "mypy", "ruff", "black", "isort", "flake8", "pylint", "tox", "twine"}
_PACKAGE = re.compile(r"(@[\w.-]+/)?\w[\w.-]*(@[\w.^~<>=* -]+)?")


@role("package")
def package(call: Invocation, word: Word) -> None:
    """A name in the usual registry. An address, a folder or a git repository is fetched, and may be built."""
    if not (word.exact and _PACKAGE.fullmatch(word.text)):
        call.unexplained.append(word)


@handler("npm")
def npm(call: Invocation) -> None:
    """npm takes a value given to a switch for an operand: `npm audit --json=fix` is `npm audit fix`."""
    values = [option.value for option in call.options if option.value and not option.role]
    call.unexplained += [word for word in values if word.text not in ("true", "false")]
    is_plain = not call.operands and all(option.name in ("-g", "--global") for option in call.options)
    if call.names[-1] in ("root", "prefix", "bin") and is_plain:
        call.output = (unknown("a folder", Certainty.NAME),)


@handler("python")
def python(call: Invocation) -> None:
    if not (call.has("-m") and call.operands) or call.has("-c"):
        interpreter(call)
        return
    module, *arguments = call.operands
    since = len(call.findings.found)
    if module.text in _MODULES_AS_PROGRAMS:
        call.run(call.operands)
    elif module.text == "json.tool" and len(arguments) < 2 and all(word.is_tame for word in arguments):
        for word in arguments:
            call.touch("read", word)
            call.unexplained += [word] if word.many else []  # a second file would be written
    elif module.text == "venv":
        call.run([Word("virtualenv"), *arguments])
    else:
        text = " ".join(word.text for word in call.operands)
        call.findings.add("run", ("Runs the Python module ", call.scope.where), text, known=module.exact)
        return
    if not call.has("-I", "-P"):
        say = call.findings.warn if call.findings.worst(since) else call.findings.doubt
        say(f"Python would run a module named {module.text} in the working folder instead.")
    if call.has("-i"):
        call.unexplained.append(Word("-i"))
