"""Applies what is known about a program to one use of it."""

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from effects.analysis import SEVERITY
from effects.parts import Draft
from effects.shell import files, naming
from effects.shell.arguments import sort_arguments
from effects.shell.invocation import HANDLERS, ROLES, Invocation
from effects.shell.knowledge import Alternative, Behaviour, find_program
from effects.shell.scope import Scope
from effects.shell.sentences import fill, say
from effects.shell.words import NUMBERS, UNKNOWN_OUTPUT, Certainty, Stream, Word, picked_from, spaced, unknown

if TYPE_CHECKING:
    from effects.shell.walker import Walker

SYSTEM_FOLDERS = {
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/opt/homebrew/bin",
}
# These take all the operands that are left, together.
TAKE_THE_REST = {"command", "command_line"}
MOST_LINES = 20


def run_program(walker: "Walker", words: list[Word], scope: Scope, stdin: Stream, draft: Draft) -> Stream:
    findings, first = walker.findings, words[0]
    folder, slash, name = first.text.rpartition("/")
    program = find_program(name) if first.exact else None
    if program is None or (slash and folder not in SYSTEM_FOLDERS):
        _run_unknown(walker, words, scope)
        if program:
            findings.warn(f"{first.text} is not where {name} is usually found, so it could be anything.")
        return UNKNOWN_OUTPUT

    if slash:
        draft.text = naming.normal_form([Word(name), *words[1:]])
    # Only the shell's own builtin can change the shell.
    call = Invocation(walker, scope.subshell() if slash else scope, stdin, program, words, [name])
    since = len(findings.found)
    sort_arguments(call)
    if len(words) == len(call.names) + 1 and words[-1].exact and words[-1].text in call.program.about:
        findings.add("read", "Shows the help or version of {}", " ".join(call.names))
        return UNKNOWN_OUTPUT
    _apply(call)
    if call.unexplained and findings.worst(since) < SEVERITY["opaque"]:
        findings.unknown(("Runs ", scope.where), call.line)
        findings.warn(
            f"Signoff does not know what {call.unexplained[0].text} makes {' '.join(call.names)} do."
        )
    _complete(call, draft, since)
    return UNKNOWN_OUTPUT if call.unexplained else call.output


def _complete(call: Invocation, draft: Draft, since: int) -> None:
    """Names the part, and sees to it that an allowance for its name covers no more than the name says."""
    findings, inner = call.findings, call.walker.inner
    draft.subcommand = naming.subcommand(call, inner)
    is_wrapper = bool(inner) and not naming.is_transparent(call)
    if is_wrapper:
        draft.found = findings.found[since:]
    if inner and naming.is_module(call):
        inner[0].found = []  # the same command by another name, which only rules that deny or ask need
    hides_inner = is_wrapper and not naming.names_inner(call)
    if draft.subcommand and (hides_inner or naming.goes_beyond(call, draft)):
        # Rules that deny the subcommand still see it, but allowing it is not enough.
        findings.drafts.append(Draft("command", draft.text, "", draft.found))


def _run_unknown(walker: "Walker", words: list[Word], scope: Scope) -> None:
    first = words[0]
    if first.exact and "/" in first.text:
        arguments = "".join(f" {word.text}" for word in words[1:])
        files.touch(walker, scope, "script", first, files.Touch("run", f"Runs {{}}{arguments}"))
        return
    walker.findings.add("run", ("Runs ", scope.where), spaced(words).text, known=first.exact)
    if first.downloaded:
        walker.findings.warn(files.FROM_THE_NETWORK)


def _apply(call: Invocation) -> None:
    program, fields = call.program, call.program.fields
    matching = [variant for variant in program.variants if _holds(call, variant)]
    layers = [*matching, program.base]
    does = [each for variant in matching for each in variant.does] or program.base.does
    roles = next((layer.operands for layer in layers if layer.operands is not None), None)
    if not (does or roles is not None or "handler" in fields):
        # A group of subcommands, and none that we know.
        call.findings.add("run", ("Runs ", call.scope.where), call.line)
        return

    if "where" in fields:
        call.scope = Scope(".", where=f" {fill(call, fields['where'])[0]}{call.scope.where}")
    for option in call.options:
        if option.role and option.value is not None:
            _play(call, option.role, option.value)
    if roles is None:
        # Operands that nobody has described are harmless only where they can't make things worse.
        roles = ("text...",) if "handler" in fields or any(each.verb != "read" for each in does) else ()
    _play_operands(call, roles, next((layer.default for layer in layers if layer.default is not None), None))
    for sentence in (*does, *(each for variant in matching for each in variant.also)):
        say(call, sentence)
    for layer in layers:
        if layer.secret:
            call.findings.secret(fill(call, layer.secret)[0])
        if layer.warn:
            call.findings.warn(fill(call, layer.warn)[0])
    if prints := next((layer.prints for layer in layers if layer.prints), None):
        call.output = _printed(call, prints)
    if "handler" in fields:
        HANDLERS[fields["handler"]](call)


def _holds(call: Invocation, variant: Behaviour) -> bool:
    return all(negated != any(_matches(call, each) for each in group) for negated, group in variant.condition)


def _matches(call: Invocation, test: Alternative) -> bool:
    subject, pattern = test
    if subject == "args":
        return len(call.operands) > int(pattern or 0) or any(word.many for word in call.operands)
    if subject == "dashes":
        return call.before_dashes is not None
    if subject.startswith("-"):
        if not pattern:
            return call.has(subject)
        words = call.values(subject)
    else:
        words = call.operands if subject == "arg" else call.operands[int(subject) - 1 : int(subject)]
    if not call.program.only_reads:
        call.unexplained += [word for word in words if word.code() is None and not word.picked]
    return any(fnmatchcase(word.text.lower(), pattern.lower()) for word in words)


def _play(call: Invocation, role: str, word: Word) -> None:
    if role in files.TOUCHES:
        call.touch(role, word)
    elif role != "text":
        ROLES[role](call, word)


def _play_operands(call: Invocation, roles: tuple[str, ...], default: str | None) -> None:
    """`read... write`: the last operand is written, and all before it are read."""
    operands = call.operands
    if roles and roles[-1] in TAKE_THE_REST:
        fixed = len(roles) - 1
        call.unexplained += [word for word in operands[:fixed] if word.many]
        for role, word in zip(roles[:fixed], operands, strict=False):
            _play(call, role, word)
        if rest := operands[fixed:]:
            call.run(rest) if roles[-1] == "command" else ROLES["shell"](call, spaced(rest))
        return
    spread = next((n for n, role in enumerate(roles) if role.endswith("...")), None)
    names = [role.removesuffix("...") for role in roles]
    if spread is not None:
        if default is not None and len(operands) == spread:
            operands.append(Word(default))
        names[spread : spread + 1] = [names[spread]] * max(
            len(operands) - len(roles) + 1, len(operands) > spread
        )
    call.unexplained += operands[len(names) :]
    for n, (role, word) in enumerate(zip(names, operands, strict=False)):
        _play(call, role, word)
        if word.many and (spread is None or n < spread):  # it may fill the later places too
            for later in dict.fromkeys(each.removesuffix("...") for each in roles[n + 1 :]):
                _play(call, later, word)
            if spread is None:
                call.unexplained.append(word)


def _may_print_usage(call: Invocation) -> bool:
    unlisted = [option.name for option in call.options if option.name not in call.program.options]
    return any(
        name in ("-h", "-V") or "--help".startswith(name) or "--version".startswith(name) for name in unlisted
    )


def _printed(call: Invocation, prints: str) -> Stream:
    if prints == "download":
        return (unknown("a download", downloaded=True),)
    if _may_print_usage(call):  # which is full of options
        return UNKNOWN_OUTPUT
    if prints in ("input", "lines"):
        is_whole = prints == "input" and not call.options
        if call.paths or not (is_whole or all(not line.exact and not line.has_blanks for line in call.stdin)):
            return UNKNOWN_OUTPUT
        cuts_lines = call.has("-z", "--null-data", "--zero-terminated", "-b", "-T", "--initial-tab")
        return UNKNOWN_OUTPUT if cuts_lines and any(line.first_field for line in call.stdin) else call.stdin
    if prints == "number":
        return (unknown("a number", Certainty.NUMBER),)
    if prints == "numbers":
        return UNKNOWN_OUTPUT if any(word.may_be_option for word in call.words) else (NUMBERS,)
    # Programs echo their arguments, so a wild one makes the output wild.
    if prints == "anything" or not all(
        word.is_tame and not re.search(r"\s-", word.text) for word in call.operands if not word.glob
    ):
        return UNKNOWN_OUTPUT
    if (
        prints == "paths"
        and 0 < len(call.paths) <= MOST_LINES
        and all(word.is_placed for _, word in call.paths)
    ):
        below = [word.text + "/**" * (role == "search") for role, word in call.paths]
        is_named = any(word.text.startswith(".") for word in call.words)  # if not, names may come without ./
        return tuple(picked_from(text if is_named else text.removeprefix("./")) for text in below)
    return (unknown("its input", Certainty.NAME),) if prints == "names" or call.paths else UNKNOWN_OUTPUT
