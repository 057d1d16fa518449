"""awk: its program can write, read and run things of its own, and see the environment."""

import re
from collections.abc import Iterator

from effects.shell.handlers.builtins import SHOWS_ENVIRONMENT
from effects.shell.handlers.printing import has_only, take_first_field
from effects.shell.handlers.sed import UnreadableScript
from effects.shell.invocation import Invocation, handler
from effects.shell.words import Word

_TOKEN = re.compile(
    r"""(?P<blank>[ \t\r]++|\#[^\n]*+|(?<!\w)\\\n|\\\n(?!\w))
    |"(?:[^"\\\n]|\\.)*+"
    |(?:0[xX][\da-fA-F]++|[\d.]++(?:[eE][-+]?\d++)?)(?!\w)
    |[A-Za-z_]\w*+
    |\|\||>>|[<>]=|\+\+|--|[-+*/%^!~?:=<>&|$,;(){}\[\]\n]""",
    re.VERBOSE | re.ASCII,
)
_PATTERN = re.compile(r"/(?:\\.|\[\^?+\]?+(?:\[:\w++:\]|\\.|\[(?![:.=])|[^\[\]\\\n])*+\]|[^/\\\[\n])*+/")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_FIRST_FIELD = re.compile(r"\{ *print +\$1[; ]*\}")
_HEADS = {"if", "while", "for", "switch"}
_KEYWORDS = _HEADS | {"print", "printf", "return", "exit", "else", "do", "case", "in", "delete"}
_END_OF_HEAD = ") "
# After these, awks disagree on whether / divides or starts a pattern.
_AMBIGUOUS = {"++", "--", "$", "length", "getline", "next", "nextfile", "break", "continue", _END_OF_HEAD}
_ENDS = {";", "}", "\n"}
# With these a program can choose further files to read, or reach any variable by name.
_INDIRECT = {"ARGV", "SYMTAB", "extension"}


def _is_value(token: str) -> bool:
    is_literal = token[0] in '"._' or token[0].isalnum() or (token[0] == "/" and len(token) > 1)
    return token in (")", "]") or (is_literal and token not in _KEYWORDS)


def _tokens(program: str) -> Iterator[str]:
    """A line break is kept only where it ends a statement."""
    at, last = 0, ";"
    opened_by: list[str] = []
    while at < len(program):
        is_slash = program[at] == "/"
        if is_slash and (
            last in _AMBIGUOUS or (program.startswith("/=", at) and last[0] in '"/).0123456789')
        ):
            raise UnreadableScript
        found = (_PATTERN if is_slash and not _is_value(last) else _TOKEN).match(program, at)
        if not found:
            raise UnreadableScript
        at, token = found.end(), found[0]
        if token == "(":
            opened_by.append(last)
        elif token == ")" and opened_by and opened_by.pop() in _HEADS:
            token = _END_OF_HEAD
        if found.lastgroup != "blank" and (token != "\n" or last not in (",", "&", "||", "?", ":")):
            yield (last := token)


def _follow(call: Invocation, program: str) -> None:
    tokens = [*_tokens(program), ";", ";"]
    depth, printing_at, getting = 0, None, False
    for n, token in enumerate(tokens):
        depth += (token in ("(", "[")) - (token in (")", "]", _END_OF_HEAD))
        if token in ("system", "|"):
            call.findings.unknown(("Runs commands from an awk program: ", call.scope.where), program)
            return
        if token in _INDIRECT:
            raise UnreadableScript
        if token == "ENVIRON":
            call.findings.secret(SHOWS_ENVIRONMENT)
        elif token in ("print", "printf"):
            printing_at = depth
        elif token == "getline":
            getting = True
        elif token in _ENDS and (token != "\n" or depth <= (printing_at or 0)):
            printing_at, getting = None, False
        elif token in (">", ">>") and printing_at is not None and depth <= printing_at:
            _use_file(call, "write" if token == ">" else "append", tokens[n + 1], tokens[n + 2])
        elif token == "<" and getting:
            _use_file(call, "read", tokens[n + 1], tokens[n + 2])


def _use_file(call: Invocation, how: str, name: str, following: str) -> None:
    if re.fullmatch(r'"(?!/inet)[^\\]+"', name) and following in (*_ENDS, ")", _END_OF_HEAD):
        call.touch(how, Word(name[1:-1], quoted_tilde=name.startswith('"~')))
    elif how == "read":
        # To gawk, a name can also be a network connection.
        call.findings.unknown(("Reads ", call.scope.where), "files that its awk program chooses")
    else:
        says = "Writes ", call.scope.where
        call.findings.add("write", says, "files that its awk program chooses", known=False, lasting=True)


@handler("awk")
def awk(call: Invocation) -> None:
    operands, programs = call.operands, call.values("-e", "--source")
    if not (programs or call.has("-f", "--file")):
        programs, operands = operands[:1], operands[1:]
    libraries = call.values("-i", "--include")
    call.unexplained += [word for word in libraries if word.code() != "inplace"]
    for word in operands:
        if word.text.startswith("/inet"):
            call.unexplained.append(word)
        elif word.splits or not _ASSIGNMENT.match(word.text[: word.fixed]):
            call.touch("edit" if libraries else "read", word)
    if (
        len(programs) == 1
        and not operands
        and has_only(call, "-F")
        and _FIRST_FIELD.fullmatch(programs[0].text)
    ):
        take_first_field(call, (call.value("-F") or Word(" ")).text)
    for word in programs:
        if (program := word.program()) is None:
            call.findings.unknown(
                ("Runs an awk program that is put together as it runs: ", call.scope.where), word.text
            )
            continue
        try:
            _follow(call, program)
        except UnreadableScript:
            call.findings.unknown(
                ("Runs an awk program that Signoff can't read: ", call.scope.where), word.text
            )
